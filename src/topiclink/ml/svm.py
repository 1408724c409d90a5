"""One-versus-rest linear support vector machines (SVMs), trained on batches that need not fit in memory together."""

from itertools import pairwise

import numpy as np
from scipy.sparse import csr_array

from topiclink.arrays import factorize_array

_BIAS_FEATURE = 0.1  # The bias is the weight of an implicit constant feature with this value.


class LinearSvmTrainer:
    """Dual coordinate descent on the squared hinge loss, as in LIBLINEAR, but for all classes in each pass.

    Attributes:
        weights: Shape (feature_count, class_count).
        bias: Shape (class_count,). It starts at -1, since most examples are negative for most classes.
    """

    def __init__(self, feature_count: int, class_count: int, cost: float) -> None:
        """`cost` is LIBLINEAR's C, the inverse strength of the regularization."""
        self.weights = np.zeros((feature_count, class_count), np.float32)
        self.bias = np.full(class_count, -1, np.float32)
        self._ridge = 1 / (2 * cost)
        self._duals_by_batch: dict[int, csr_array] = {}

    def fit_batch(self, batch_id: int, features: csr_array, targets: np.ndarray) -> None:
        """Make one pass over a batch, and update `weights` and `bias`.

        Args:
            batch_id: Identifies the batch, which must have the same examples in every epoch.
            features: Shape (example_count, feature_count).
            targets: Shape (example_count, class_count). 1 is positive, -1 negative and 0 ignored.
        """
        previous_duals = self._duals_by_batch.get(batch_id)
        duals = np.zeros_like(targets) if previous_duals is None else previous_duals.toarray()
        margins = features @ self.weights + self.bias
        steps = self._update_duals(duals, margins, _compute_gram_matrix(features), targets)
        self._duals_by_batch[batch_id] = csr_array(duals)
        self._apply_steps(features, steps)

    def _update_duals(
        self, duals: np.ndarray, margins: np.ndarray, gram_matrix: np.ndarray, targets: np.ndarray
    ) -> np.ndarray:
        """Optimize each example's `duals` in turn, in place, and return their changes multiplied by `targets`.

        `gram_matrix`, of shape (example_count, example_count), adds the effect of earlier steps to later `margins`.
        The other arrays have the shape (example_count, class_count).
        """
        ridge = self._ridge
        steps = np.zeros_like(margins)
        for row, signs in enumerate(targets):
            violations = signs * (signs - margins[row] - gram_matrix[row, :row] @ steps[:row])
            new_duals = np.maximum(0, duals[row] + (violations - ridge * duals[row]) / (gram_matrix[row, row] + ridge))
            steps[row] = (new_duals - duals[row]) * signs
            duals[row] = new_duals
        return steps

    def _apply_steps(self, features: csr_array, steps: np.ndarray) -> None:
        """Add `features.T @ steps` to the weights. Most steps are 0, so only the others are visited."""
        class_count = self.weights.shape[1]
        flat_weights = self.weights.ravel()
        row_starts = features.indices.astype(np.intp, copy=False) * class_count
        for (start, end), step in zip(pairwise(features.indptr.tolist()), steps, strict=True):
            (class_indices,) = step.nonzero()
            flat_indices = row_starts[start:end, None] + class_indices
            updates = np.outer(features.data[start:end], step[class_indices])
            np.add.at(flat_weights, flat_indices.ravel(), updates.ravel())
        self.bias += _BIAS_FEATURE**2 * steps.sum(axis=0)


def _compute_gram_matrix(features: csr_array) -> np.ndarray:
    """Return the dot products of all rows, including the bias feature, of shape (example_count, example_count)."""
    # Transposing takes time in proportion to the number of columns, so the empty ones are removed first.
    used_columns, columns = factorize_array(features.indices)
    compact = csr_array((features.data, columns, features.indptr), (features.shape[0], len(used_columns)))
    return (compact @ compact.T).toarray() + _BIAS_FEATURE**2
