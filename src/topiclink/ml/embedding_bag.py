"""A trainable table of embeddings that is read in sums of rows."""

from collections.abc import Callable

import numpy as np
from scipy.sparse import csr_array

from topiclink.arrays import get_run_start_mask, sort_with_order
from topiclink.ml.optimizers import SparseAdagrad


class EmbeddingBag:
    """`weights` has the shape (row_count, dimensions). Each sum of rows is multiplied by `scale`."""

    def __init__(self, weights: np.ndarray, learning_rate: float, scale: float = 1) -> None:
        self.weights = weights
        self._scale = scale
        self._optimizer = SparseAdagrad(weights, learning_rate, row_wise=True)

    def forward(self, bags: np.ndarray) -> tuple[np.ndarray, Callable[[np.ndarray], None]]:
        """Sum the rows of each bag.

        Args:
            bags: Row indices, of shape (..., bag_size).

        Returns:
            The sums, of shape (..., dimensions), and a function that takes their gradients and updates `weights`.
        """
        bag_size = bags.shape[-1]
        sorted_indices, order = sort_with_order(bags.ravel())
        (first_positions,) = get_run_start_mask(sorted_indices).nonzero()
        used_indices = sorted_indices[first_positions]
        scales = np.full(bags.size, self._scale, np.float32)
        membership = csr_array(
            (scales, order // bag_size, np.append(first_positions, bags.size)),
            shape=(len(used_indices), bags.size // bag_size),
        )

        def backward(gradients: np.ndarray) -> None:
            self._optimizer.step(used_indices, membership @ gradients.reshape(-1, self.weights.shape[1]))

        sums = membership.T @ self.weights.take(used_indices, 0)
        return sums.reshape(*bags.shape[:-1], -1), backward
