"""Functions from logits to probabilities."""

import numpy as np

from topiclink.arrays import clip_values

# Beyond these, `np.exp` overflows or returns subnormal numbers, which are slow.
_MAX_SOFTMAX_LOGIT = 40
_MAX_SIGMOID_LOGIT = 60


def softmax(logits: np.ndarray) -> np.ndarray:
    """Return probabilities of the same shape and dtype as `logits`, which sum to 1 over the last axis."""
    shifted_logits = logits - logits.max(axis=-1, keepdims=True)
    odds = np.exp(np.maximum(shifted_logits, -_MAX_SOFTMAX_LOGIT))
    return odds / odds.sum(axis=-1, keepdims=True)


def grouped_softmax(
    logits: np.ndarray, group_indices: np.ndarray, group_count: int, multiplicities: np.ndarray | int = 1
) -> np.ndarray:
    """Apply a softmax to groups of different sizes, each of which also has an implicit "none" item with the logit 0.

    Args:
        logits: Shape (item_count,).
        group_indices: Shape (item_count,). The group of each item.
        group_count: The number of groups.
        multiplicities: Shape (item_count,). How many times each item counts in its group's total.

    Returns:
        Shape (item_count,). The probability of "none" is 1 minus the sum over a group.
    """
    odds = np.exp(clip_values(logits, -_MAX_SOFTMAX_LOGIT, _MAX_SOFTMAX_LOGIT), dtype=np.float64)
    return odds / (1 + np.bincount(group_indices, odds * multiplicities, group_count))[group_indices]


def sigmoid(logits: np.ndarray) -> np.ndarray:
    """Return the logistic function of each of `logits`."""
    return 1 / (1 + np.exp(-clip_values(logits, -_MAX_SIGMOID_LOGIT, _MAX_SIGMOID_LOGIT)))
