import numpy as np
import pytest
from scipy import special

from topiclink.ml.activations import grouped_softmax, sigmoid, softmax


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("scale", [1, 1000])
def test_softmax_matches_scipy(dtype, scale):
    logits = np.random.default_rng(0).normal(0, scale, (2, 3, 5)).astype(dtype)
    with np.errstate(all="raise"):
        probabilities = softmax(logits)
    assert probabilities.dtype == dtype
    np.testing.assert_allclose(probabilities, special.softmax(logits, axis=-1), atol=1e-6)


def test_grouped_softmax_adds_a_zero_logit_to_each_group():
    logits = np.array([0.5, 3.0, -1.0, 2.0])
    group_indices = np.array([0, 2, 0, 0])  # Group 1 is empty.
    probabilities = grouped_softmax(logits, group_indices, 3)
    for group_index in range(3):
        is_member = group_indices == group_index
        np.testing.assert_allclose(probabilities[is_member], special.softmax([0, *logits[is_member]])[1:])


def test_grouped_softmax_counts_an_item_as_often_as_its_multiplicity():
    probabilities = grouped_softmax(np.array([1.0, 2.0]), np.zeros(2, int), 1, np.array([1, 3]))
    np.testing.assert_allclose(probabilities, special.softmax([0, 1, 2, 2, 2])[1:3])


def test_grouped_softmax_does_not_overflow():
    with np.errstate(all="raise"):
        probabilities = grouped_softmax(np.array([1e4, -1e4]), np.zeros(2, int), 1)
    np.testing.assert_allclose(probabilities, [1, 0], atol=1e-12)


def test_sigmoid_matches_scipy():
    logits = np.array([-1e4, -5, 0, 0.5, 5, 1e4], np.float32)
    with np.errstate(all="raise"):
        probabilities = sigmoid(logits)
    np.testing.assert_allclose(probabilities, special.expit(logits), atol=1e-6)
