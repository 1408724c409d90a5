"""Smoke test of the script that regenerates the mention detector and the ranker."""

import numpy as np

from tools.train_ranker import main
from topiclink.linker.detection.detector import PRETRAINED_DETECTOR_PATH, load_detector
from topiclink.linker.scoring.ranker_weights import PRETRAINED_RANKER_PATH, RankerWeights


def test_written_detector_and_ranker_load(held_out_kb, tmp_path):
    output_directory = tmp_path / "pretrained"
    main([str(held_out_kb), "--output", str(output_directory)])

    detector = load_detector(output_directory / PRETRAINED_DETECTOR_PATH.name)
    ranker_weights = RankerWeights.load(output_directory / PRETRAINED_RANKER_PATH.name)
    for network in (detector, ranker_weights.names, ranker_weights.context):
        assert all(np.isfinite(parameter).all() for parameter in network.parameters)


def test_default_output_directory_holds_both_pretrained_files():
    assert PRETRAINED_DETECTOR_PATH.parent == PRETRAINED_RANKER_PATH.parent
