"""Optimizers, which update their parameters in place."""

from collections.abc import Sequence

import numpy as np

from topiclink.arrays import put_rows

_MEAN_UPDATE_RATE = 0.1  # 1 - beta1.
_VARIANCE_UPDATE_RATE = 0.01  # 1 - beta2.
_INITIAL_ACCUMULATOR = 0.1


class AdamW:
    """Adam with decoupled weight decay (Loshchilov and Hutter 2019). Only the variance is corrected for bias."""

    def __init__(self, parameters: Sequence[np.ndarray], weight_decay: float) -> None:
        self._parameters = parameters
        self._weight_decay = weight_decay
        self._means = [np.zeros_like(parameter) for parameter in parameters]
        self._variances = [np.zeros_like(parameter) for parameter in parameters]
        self._step_count = 0

    def step(self, gradients: Sequence[np.ndarray], learning_rate: float) -> None:
        """Apply `gradients`, which has an array for each parameter."""
        self._step_count += 1
        bias_correction = 1 - (1 - _VARIANCE_UPDATE_RATE) ** self._step_count
        states = zip(self._parameters, gradients, self._means, self._variances, strict=True)
        for parameter, gradient, mean, variance in states:
            mean += _MEAN_UPDATE_RATE * (gradient - mean)
            variance += _VARIANCE_UPDATE_RATE * (gradient**2 - variance)
            direction = mean / (np.sqrt(variance / bias_correction) + 1e-8)
            parameter -= learning_rate * (direction + self._weight_decay * parameter)


class SparseAdagrad:
    """Adagrad for a matrix of `weights` of which each step changes few rows.

    If it is `row_wise`, a row's weights share one accumulator, which saves memory in a wide matrix.
    """

    def __init__(self, weights: np.ndarray, learning_rate: float, *, row_wise: bool) -> None:
        self._weights = weights
        self._learning_rate = learning_rate
        self._row_wise = row_wise
        shape = (len(weights), 1) if row_wise else weights.shape
        self._accumulators = np.full(shape, _INITIAL_ACCUMULATOR, np.float32)

    def step(self, row_indices: np.ndarray, gradients: np.ndarray) -> None:
        """Apply `gradients`, of shape (len(row_indices), width), to the distinct `row_indices`."""
        squares = np.vecdot(gradients, gradients)[:, None] if self._row_wise else gradients**2
        accumulators = self._accumulators.take(row_indices, 0) + squares
        put_rows(self._accumulators, row_indices, accumulators)
        if self._row_wise:
            updates = gradients * (self._learning_rate / np.sqrt(accumulators))  # One division a row.
        else:
            updates = self._learning_rate * gradients / np.sqrt(accumulators)
        put_rows(self._weights, row_indices, np.subtract(self._weights.take(row_indices, 0), updates, out=updates))
