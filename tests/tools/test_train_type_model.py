"""Smoke tests of the script that regenerates a language's entity type model."""

import numpy as np
import pytest

from tests.support.kbs import build_entity_kb
from tools.train_type_model import main
from topiclink.linker.entity_types import model
from topiclink.linker.entity_types.model import TypeModel


def test_written_model_loads_and_has_the_pretrained_shapes(demo_kb, tmp_path, monkeypatch):
    main([str(demo_kb), "--output", str(tmp_path / "en")])

    # This call also caches the list of pretrained languages, before the patch.
    pretrained_model = TypeModel.load_pretrained("en")
    monkeypatch.setattr(model, "PRETRAINED_DIRECTORY", tmp_path)
    type_model = TypeModel.load_pretrained.__wrapped__(TypeModel, "en")  # Bypasses the cache.
    assert type_model.weights.shape == pretrained_model.weights.shape
    assert type_model.pooling.shape == pretrained_model.pooling.shape
    assert type_model.weights.any()
    assert np.isfinite(type_model.pooling).all()


def test_a_kb_without_enough_typed_entities_is_rejected(tmp_path):
    build_entity_kb(tmp_path, [("ada", "Ada Lovelace")])
    with pytest.raises(SystemExit, match="too few wiki entities"):
        main([str(tmp_path / "kb"), "--output", str(tmp_path / "en")])
    assert not (tmp_path / "en").exists()
