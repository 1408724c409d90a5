import numpy as np
import pytest
from threadpoolctl import threadpool_limits

from topiclink.ml.activations import grouped_softmax
from topiclink.ml.ranking import RankingDataset, fit_mlp, initialize_mlp, merge_ensemble, subsample_easy_lists

LIST_COUNT = 6000
GROUP_INDICES = np.repeat(np.arange(LIST_COUNT), 2)


def sample_dataset():
    """Return lists of two items whose logit is twice their one feature, and the items' true probabilities."""
    rng = np.random.default_rng(1)
    signal = rng.normal(size=2 * LIST_COUNT)
    probabilities = grouped_softmax(2 * signal, GROUP_INDICES, LIST_COUNT)
    upper_bounds = probabilities.reshape(-1, 2).cumsum(1)
    lower_bounds = upper_bounds - probabilities.reshape(-1, 2)
    draws = rng.random((LIST_COUNT, 1))
    dataset = RankingDataset(
        sizes=np.full(LIST_COUNT, 2),
        weights=np.ones(LIST_COUNT),
        features={"signal": signal},
        labels=((draws >= lower_bounds) & (draws < upper_bounds)).ravel(),
        base_logits=np.zeros(2 * LIST_COUNT),
    )
    return dataset, probabilities


def test_fit_mlp_recovers_the_true_probabilities():
    dataset, expected = sample_dataset()
    network = fit_mlp(initialize_mlp(dataset, ["signal"], [32]), dataset, epochs=10)
    probabilities = grouped_softmax(network(dataset.features["signal"][:, None]), GROUP_INDICES, LIST_COUNT)
    assert np.abs(probabilities - expected).mean() < 0.02


def test_subsampling_drops_easy_lists_and_preserves_hard_ones_and_the_total_weight():
    rng = np.random.default_rng(1)
    list_count = 100_000
    is_hard = rng.random(list_count) < 0.1
    dataset = RankingDataset(
        sizes=np.ones(list_count, int),
        weights=np.ones(list_count),
        features={"hard": is_hard * 1.0},
        labels=is_hard & (rng.random(list_count) < 0.5),
        base_logits=np.zeros(list_count),
    )
    with threadpool_limits(1):
        subsample = subsample_easy_lists(dataset, ["hard"])
    assert subsample.features["hard"].sum() == is_hard.sum()
    assert len(subsample.sizes) < list_count / 3
    assert subsample.weights.sum() == pytest.approx(list_count, rel=0.05)


@pytest.mark.parametrize("hidden_sizes", [[4], [5, 3]])
def test_merged_ensemble_returns_the_mean_logit(hidden_sizes):
    dataset, _ = sample_dataset()
    networks = [fit_mlp(initialize_mlp(dataset, ["signal"], hidden_sizes, seed), dataset, 1, seed) for seed in range(3)]
    inputs = np.linspace(-3, 3, 50)[:, None]
    expected = np.mean([network(inputs) for network in networks], axis=0)
    np.testing.assert_allclose(merge_ensemble(networks)(inputs), expected, atol=1e-5)
