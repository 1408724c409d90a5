import numpy as np

from topiclink.ml.embedding_bag import EmbeddingBag

# Row 1 occurs twice in one bag and also in others. Row 5 occurs in none.
BAGS = np.array([[[1, 1, 0], [4, 2, 1]], [[3, 0, 6], [6, 1, 2]]])


def test_forward_returns_the_scaled_sum_of_each_bag():
    weights = np.random.default_rng(0).standard_normal((7, 4), np.float32)
    sums, _ = EmbeddingBag(weights, learning_rate=1, scale=0.5).forward(BAGS)
    np.testing.assert_allclose(sums, 0.5 * weights[BAGS].sum(axis=2), atol=1e-6)


def test_backward_accumulates_the_gradients_of_repeated_rows():
    rng = np.random.default_rng(0)
    initial_weights = rng.standard_normal((7, 4), np.float32)
    embedding_bag = EmbeddingBag(initial_weights.copy(), learning_rate=0.3, scale=0.5)
    sums, backward = embedding_bag.forward(BAGS)
    sum_gradients = rng.standard_normal(sums.shape, np.float32)
    backward(sum_gradients)

    weight_gradients = np.zeros_like(initial_weights)
    np.add.at(weight_gradients, BAGS, 0.5 * sum_gradients[:, :, None])
    accumulators = 0.1 + (weight_gradients**2).sum(1, keepdims=True)
    expected = initial_weights - 0.3 * weight_gradients / np.sqrt(accumulators)
    np.testing.assert_allclose(embedding_bag.weights, expected, atol=1e-6)
