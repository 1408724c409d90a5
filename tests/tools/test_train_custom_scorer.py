"""Tests of the script that regenerates the scorer of custom entities, on the demo's wiki."""

from itertools import chain, islice
from random import Random

import numpy as np
import pytest

from tools.train_custom_scorer import build_datasets, create_simulator, generate_simulations, main, train_ensemble
from topiclink.kb.kb import KB
from topiclink.linker.scoring.custom_features.extraction import CUSTOM_FEATURES
from topiclink.ml.mlp import MLP
from topiclink.ml.ranking import RankingDataset


@pytest.fixture(scope="module")
def datasets(held_out_kb):
    """The datasets of one small simulation of each kind."""
    wiki = KB.open(held_out_kb)
    rng = Random(0)
    simulator, texts_by_page = create_simulator(wiki, rng)
    texts = list(islice(chain.from_iterable(texts_by_page), 60))
    simulations = [
        simulator.simulate_entity_list(texts, 20),
        simulator.simulate_vocabulary(texts, 50),
        simulator.simulate_authority_file(texts, 300, only_popular=True),
        simulator.simulate_missing_terms(50, query_count=10),
    ]
    return [dataset for simulation in simulations for dataset in build_datasets(wiki, simulation, rng)]


def test_written_network_loads(held_out_kb, tmp_path):
    output_path = tmp_path / "weights.json"
    main([str(held_out_kb), "--max-simulations", "1", "--output", str(output_path)])
    network = MLP.load(output_path, CUSTOM_FEATURES)
    assert all(np.isfinite(parameter).all() for parameter in network.parameters)


def test_all_simulations_have_unique_ids_and_labels_within_their_texts(held_out_kb):
    rng = Random(0)
    simulator, texts_by_page = create_simulator(KB.open(held_out_kb), rng)
    for simulation in generate_simulations(simulator, texts_by_page, rng):
        ids = {record.id for record in simulation.records}
        assert len(ids) == len(simulation.records)
        assert simulation.genuine_ids <= ids
        for text, original_case_text in zip(simulation.texts, simulation.original_case_texts, strict=True):
            assert text.labels == original_case_text.labels
            assert all(0 <= start < end <= len(text.text) for start, end in text.labels)


def test_the_trained_ensemble_scores_correct_candidates_higher(datasets):
    dataset = RankingDataset.concatenate(datasets)
    network = train_ensemble(datasets)
    logits = network(network.stack_features(dataset.features))
    assert 0 < dataset.labels.sum() < len(dataset.sizes)
    assert logits[dataset.labels].mean() > logits[~dataset.labels].mean() + 1
