"""Listwise learning to rank: an MLP is fitted to the cross-entropy of a softmax over each list and "none"."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
from threadpoolctl import threadpool_limits

from topiclink.arrays import counts_to_offsets, expand_ranges
from topiclink.ml.activations import grouped_softmax
from topiclink.ml.mlp import MLP, compute_activations, compute_gradients
from topiclink.ml.optimizers import AdamW

_BATCH_SIZE = 128
_MIN_STEPS = 200
_WARMUP_STEPS = 200
_LEARNING_RATE = 3e-3
_WEIGHT_DECAY = 0.1
_MIN_FEATURE_SCALE = 0.1
_HARD_LIST_ERROR = 0.03
_MIN_KEEP_PROBABILITY = 0.05


@dataclass(frozen=True)
class RankingDataset:
    """Lists of items, stored one after another. A list without a positive item has the answer "none".

    Attributes:
        sizes: Shape (list_count,). The number of items in each list.
        weights: Shape (list_count,). The weight of each list in the loss.
        features: Columns of shape (item_count,), by name.
        labels: Shape (item_count,). Whether each item is positive.
        base_logits: Shape (item_count,). They are added to the network's output.
    """

    sizes: np.ndarray
    weights: np.ndarray
    features: Mapping[str, np.ndarray]
    labels: np.ndarray
    base_logits: np.ndarray

    @classmethod
    def concatenate(cls, datasets: Sequence["RankingDataset"]) -> "RankingDataset":
        """Join `datasets`, with the features in half precision."""
        features = {
            name: np.concatenate([dataset.features[name] for dataset in datasets], dtype=np.float16)
            for name in datasets[0].features
        }
        arrays = {
            name: np.concatenate([getattr(dataset, name) for dataset in datasets])
            for name in ("sizes", "weights", "labels", "base_logits")
        }
        return cls(features=features, **arrays)


def initialize_mlp(
    dataset: RankingDataset, feature_names: Sequence[str], hidden_sizes: Sequence[int], seed: int = 0
) -> MLP:
    """Return a network with He initialisation and a small output layer, which standardises the `dataset`'s features."""
    rng = np.random.default_rng(seed)
    parameters = []
    for input_size, output_size in pairwise((len(feature_names), *hidden_sizes, 1)):
        deviation = (2 / input_size) ** 0.5 / (10 if output_size == 1 else 1)
        parameters += [rng.normal(0, deviation, (input_size, output_size)), np.zeros(output_size)]
    columns = [dataset.features[name] for name in feature_names]
    mean = np.array([np.mean(column, dtype=np.float64) for column in columns])
    scale = np.array([np.std(column, dtype=np.float64) for column in columns])
    return MLP(list(feature_names), mean, np.maximum(scale, _MIN_FEATURE_SCALE), parameters)


def fit_mlp(network: MLP, dataset: RankingDataset, epochs: int, seed: int = 0) -> MLP:
    """Return a copy of `network` that has been trained further on `dataset`."""
    parameters = [parameter.astype(np.float32) for parameter in network.parameters]
    optimizer = AdamW(parameters, _WEIGHT_DECAY)
    inputs = np.stack([dataset.features[name] for name in network.feature_names], axis=1)
    mean = network.mean.astype(np.float32)
    scale = network.scale.astype(np.float32)
    list_starts = counts_to_offsets(dataset.sizes)[:-1]
    batches = _sample_batches(len(dataset.sizes), epochs, np.random.default_rng(seed))
    for step, batch in enumerate(batches, 1):
        group_indices, item_indices = expand_ranges(list_starts[batch], dataset.sizes[batch])
        activations = compute_activations(parameters, (inputs[item_indices] - mean) / scale)
        logits = activations[-1][:, 0] + dataset.base_logits[item_indices]
        errors = grouped_softmax(logits, group_indices, len(batch)) - dataset.labels[item_indices]
        logit_gradients = (errors * dataset.weights[batch][group_indices] / len(batch)).astype(np.float32)
        # The warm-up keeps a few examples from undoing what the network has already learnt.
        learning_rate = _LEARNING_RATE * min(step / _WARMUP_STEPS, 1) * (1 - (step - 1) / len(batches))
        optimizer.step(compute_gradients(parameters, activations, logit_gradients[:, None]), learning_rate)
    return replace(network, parameters=[parameter.astype(np.float64) for parameter in parameters])


def _sample_batches(list_count: int, epochs: int, rng: np.random.Generator) -> list[np.ndarray]:
    """Return the list indices of each step. A small dataset gets more epochs, up to two steps for each list."""
    batch_count = list_count // _BATCH_SIZE + 1
    epochs = max(epochs, min(2 * list_count, _MIN_STEPS) // batch_count)
    return [batch for _ in range(epochs) for batch in np.array_split(rng.permutation(list_count), batch_count)]


def train_mlp(
    initial_network: MLP | None,
    feature_names: Sequence[str],
    hidden_sizes: Sequence[int],
    datasets: Sequence[RankingDataset],
    epochs: int,
) -> MLP:
    """Fine-tune `initial_network` on `datasets`, or train a new network if it is None. One thread is used."""
    if initial_network and not any(len(dataset.labels) for dataset in datasets):
        return initial_network
    dataset = RankingDataset.concatenate(datasets)
    with threadpool_limits(1):
        return fit_mlp(initial_network or initialize_mlp(dataset, feature_names, hidden_sizes), dataset, epochs)


def subsample_easy_lists(dataset: RankingDataset, feature_names: Sequence[str]) -> RankingDataset:
    """Drop most of the lists that a small network gets right, and raise the weights of the kept ones to compensate."""
    network = fit_mlp(initialize_mlp(dataset, feature_names, (32,)), dataset, 1)
    list_count = len(dataset.sizes)
    chunks = np.array_split(np.arange(len(dataset.labels)), len(dataset.labels) // 100_000 + 1)
    chunk_features = ({name: dataset.features[name][chunk] for name in feature_names} for chunk in chunks)
    logits = np.concatenate([network(network.stack_features(features)) for features in chunk_features])
    group_indices = np.arange(list_count).repeat(dataset.sizes)
    probabilities = grouped_softmax(logits + dataset.base_logits, group_indices, list_count)
    list_errors = np.bincount(group_indices, abs(probabilities - dataset.labels))
    keep_probabilities = (list_errors / _HARD_LIST_ERROR).clip(_MIN_KEEP_PROBABILITY, 1)
    list_mask = np.random.default_rng(0).random(list_count) < keep_probabilities
    item_mask = list_mask[group_indices]
    return RankingDataset(
        sizes=dataset.sizes[list_mask],
        weights=(dataset.weights / keep_probabilities)[list_mask],
        features={name: column[item_mask] for name, column in dataset.features.items()},
        labels=dataset.labels[item_mask],
        base_logits=dataset.base_logits[item_mask],
    )


def merge_ensemble(networks: Sequence[MLP]) -> MLP:
    """Return one wider network whose logit is the mean of those of `networks`, which have the same architecture."""
    from scipy.linalg import block_diag

    input_weights, *inner_weights, output_weights = zip(*(mlp.parameters[::2] for mlp in networks), strict=True)
    *hidden_biases, output_biases = zip(*(mlp.parameters[1::2] for mlp in networks), strict=True)
    hidden_weights = [np.hstack(input_weights), *(block_diag(*blocks) for blocks in inner_weights)]
    parameters = []
    for weights, biases in zip(hidden_weights, hidden_biases, strict=True):
        parameters += [weights, np.concatenate(biases)]
    parameters += [np.vstack(output_weights) / len(networks), np.mean(output_biases, 0)]
    return replace(networks[0], parameters=parameters)
