"""Smoke test of the script that regenerates the weights of documents' topics."""

import numpy as np

from tools.train_topic_weights import main
from topiclink.linker import topics


def test_written_weights_load_and_have_the_pretrained_shapes(held_out_kb, tmp_path, monkeypatch):
    output_path = tmp_path / "topic_weights.json"
    main([str(held_out_kb), "--output", str(output_path)])

    pretrained_weights = topics._load_weights()
    monkeypatch.setattr(topics, "PRETRAINED_TOPIC_WEIGHTS_PATH", output_path)
    weights = topics._load_weights.__wrapped__()  # Bypasses the cache.
    assert weights.keys() == pretrained_weights.keys()
    for name, values in weights.items():
        assert values.shape == pretrained_weights[name].shape
        assert np.isfinite(values).all()
        assert values.any()
