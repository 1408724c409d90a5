"""A multilayer perceptron (MLP) that maps named features to one logit, and its JSON file."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from topiclink.errors import StoreError

Features = dict[str, np.ndarray]
"""Feature columns by name, each of shape (item_count,)."""

FORMAT = 2
_CHUNK_SIZE = 512  # The activations of this many items stay in the processor's cache.


def parse_weights_file(text: str, path: Path) -> dict[str, Any]:
    """Parse `text`, the JSON content of the weights file at `path`, and refuse a newer format."""
    stored = json.loads(text)
    if stored["format"] > FORMAT:
        raise StoreError(f"The weights in {path} have format {stored['format']}, which is newer. Upgrade topiclink.")
    return stored


@dataclass(frozen=True)
class MLP:
    """Dense layers with ReLU between them, on standardised inputs.

    Attributes:
        feature_names: The order of the input columns.
        mean: Shape (feature_count,). It is subtracted from the inputs.
        scale: Shape (feature_count,). It divides the centred inputs.
        parameters: The weight matrix and the bias vector of each layer, alternating.
    """

    feature_names: list[str]
    mean: np.ndarray
    scale: np.ndarray
    parameters: list[np.ndarray]

    def stack_features(self, features: Mapping[str, np.ndarray]) -> np.ndarray:
        """Return the input matrix, of shape (item_count, feature_count)."""
        if len(features) > len(self.feature_names):
            unused = features.keys() - self.feature_names
            raise ValueError(f"The features {sorted(unused)} are not declared, so the network would ignore them.")
        columns = list(map(features.__getitem__, self.feature_names))
        return np.concatenate(columns, dtype=np.float32).reshape(len(columns), len(columns[0])).T

    @cached_property
    def _folded_parameters(self) -> list[np.ndarray]:
        """`parameters` with the standardisation folded into the first layer."""
        weights = self.parameters[0] / self.scale[:, None]
        return [weights, self.parameters[1] - self.mean @ weights, *self.parameters[2:]]

    def __call__(self, inputs: np.ndarray) -> np.ndarray:
        """Return the logits, of shape (item_count,), for `inputs` of shape (item_count, feature_count)."""
        # Double precision, then single: the rounding of a matrix product varies with the size of the batch.
        logits = np.empty(len(inputs), np.float32)
        for start in range(0, len(inputs), _CHUNK_SIZE):
            chunk = slice(start, start + _CHUNK_SIZE)
            logits[chunk] = compute_activations(self._folded_parameters, inputs[chunk].astype(np.float64))[-1][:, 0]
        return logits

    def to_dict(self) -> dict[str, Any]:
        arrays = (self.mean, self.scale, *self.parameters)
        rounded_arrays = [np.round(array.astype(np.float64), 4).tolist() for array in arrays]
        return {"features": self.feature_names, "arrays": rounded_arrays}

    @classmethod
    def from_dict(cls, stored: dict[str, Any], feature_names: Sequence[str], path: Path) -> "MLP":
        """Invert `to_dict`. The network, which was read from `path`, must have exactly `feature_names`."""
        if mismatched_names := set(feature_names) ^ set(stored["features"]):
            raise StoreError(
                f"The weights in {path} do not fit the features {', '.join(sorted(mismatched_names))}. "
                "Train them again: a KB's with `topiclink upgrade`, and pretrained ones with their Makefile target."
            )
        mean, scale, *parameters = map(np.array, stored["arrays"])
        return cls(stored["features"], mean, scale, parameters)

    def save(self, path: Path) -> None:
        path.write_text(json.dumps({"format": FORMAT, "network": self.to_dict()}, separators=(",", ":")) + "\n")

    @classmethod
    def load(cls, path: Path, feature_names: Sequence[str]) -> "MLP":
        return cls.from_dict(parse_weights_file(path.read_text(), path)["network"], feature_names, path)


def compute_activations(parameters: list[np.ndarray], inputs: np.ndarray) -> list[np.ndarray]:
    """Run the forward pass. Return `inputs` and the output of each layer, each of shape (item_count, width)."""
    activations = [inputs]
    for index in range(0, len(parameters), 2):
        outputs = activations[-1] @ parameters[index]
        outputs += parameters[index + 1]
        is_hidden_layer = index + 2 < len(parameters)
        activations.append(np.maximum(outputs, 0, out=outputs) if is_hidden_layer else outputs)
    return activations


def compute_gradients(
    parameters: list[np.ndarray], activations: list[np.ndarray], output_gradients: np.ndarray
) -> list[np.ndarray]:
    """Backpropagate `output_gradients`, of shape (item_count, 1). Return a gradient for each of `parameters`."""
    gradients: list[np.ndarray] = []
    for depth in reversed(range(len(activations) - 1)):
        gradients[:0] = [activations[depth].T @ output_gradients, output_gradients.sum(0)]
        if depth:
            output_gradients = (output_gradients @ parameters[2 * depth].T) * (activations[depth] > 0)
    return gradients
