"""Smoke test of the script that regenerates the network for subject headings."""

import numpy as np

from tests.support.headings import VOCABULARY, make_indexed_records, write_jsonl, write_records
from tests.support.kbs import build_kb
from tools.train_subject_scorer import main
from topiclink.subjects import model


def test_written_network_loads_and_has_the_pretrained_architecture(tmp_path, monkeypatch):
    build_kb(tmp_path, write_jsonl(tmp_path / "vocabulary.jsonl", VOCABULARY))
    records_path = write_records(tmp_path / "records.jsonl", make_indexed_records(60))
    labels_path = tmp_path / "crisscross.csv"
    labels_path.write_text("fromNotation;toNotation;type\n4046212-2;523.4;close\n4031445-5;641.5;close\n")
    output_path = tmp_path / "network.json"

    main([str(tmp_path / "kb"), str(labels_path), str(records_path), "--output", str(output_path)])

    pretrained_network = model.load_pretrained_network()
    monkeypatch.setattr(model, "PRETRAINED_NETWORK_PATH", output_path)
    network = model.load_pretrained_network()
    assert network.feature_names == pretrained_network.feature_names
    for parameter, pretrained_parameter in zip(network.parameters, pretrained_network.parameters, strict=True):
        assert parameter.shape == pretrained_parameter.shape
        assert np.isfinite(parameter).all()
        assert parameter.any()
