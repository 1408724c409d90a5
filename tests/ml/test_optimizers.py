import numpy as np
import pytest

from topiclink.ml.optimizers import AdamW, SparseAdagrad


def test_adamw_matches_the_reference_formula():
    rng = np.random.default_rng(0)
    parameters = [rng.normal(size=(3, 2)), rng.normal(size=2)]
    expected = np.concatenate(parameters, axis=None)
    optimizer = AdamW(parameters, weight_decay=0.1)
    mean = np.zeros_like(expected)
    variance = np.zeros_like(expected)
    for step, learning_rate in enumerate([0.1, 0.05, 0.01], 1):
        gradients = [rng.normal(size=parameter.shape) for parameter in parameters]
        optimizer.step(gradients, learning_rate)

        flat_gradients = np.concatenate(gradients, axis=None)
        mean = 0.9 * mean + 0.1 * flat_gradients
        variance = 0.99 * variance + 0.01 * flat_gradients**2
        expected *= 1 - learning_rate * 0.1
        expected -= learning_rate * mean / (np.sqrt(variance / (1 - 0.99**step)) + 1e-8)
        np.testing.assert_allclose(np.concatenate(parameters, axis=None), expected)


@pytest.mark.parametrize("row_wise", [False, True])
def test_sparse_adagrad_matches_dense_adagrad(row_wise):
    rng = np.random.default_rng(0)
    weights = rng.standard_normal((5, 3), np.float32)
    expected = weights.copy()
    optimizer = SparseAdagrad(weights, 0.5, row_wise=row_wise)
    accumulators = np.full(weights.shape, 0.1)
    for row_indices in ([0, 3], [3, 1, 4], [3]):
        gradients = np.zeros_like(weights)
        gradients[row_indices] = rng.normal(size=(len(row_indices), 3))
        optimizer.step(np.array(row_indices), gradients[row_indices])

        accumulators += (gradients**2).sum(1, keepdims=True) if row_wise else gradients**2
        expected -= 0.5 * gradients / np.sqrt(accumulators)
        np.testing.assert_allclose(weights, expected, atol=1e-6)
