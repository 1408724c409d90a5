"""A random forest for records that each have a few of very many categories.

On such data, a binary tree degenerates to a chain of tests for absent categories, and takes quadratic time to grow.
Here a node has a branch for every category, and a record follows that of its most informative one. Labelled and
unlabelled records descend together, so no tree is stored and the time is linear in the number of memberships.
"""

import numpy as np
from scipy.sparse import csr_array

from topiclink.ml.sparse import count_row_entries, keep_row_maxima, normalize_rows
from topiclink.progress import track_progress

_MAX_DEPTH = 2
_PARENT_WEIGHT = 1.0  # A node's distribution is smoothed with its parent's, which counts as this many examples.
_NOISE_SIGMA = 1.0  # Log-normal noise on the split criterion makes the trees differ.


def predict_with_forest(memberships: csr_array, labels: csr_array, *, tree_count: int) -> csr_array:
    """Train on the labelled records, and predict for all.

    Args:
        memberships: Shape (record_count, category_count).
        labels: Shape (record_count, topic_count). An unlabelled record has an empty row.
        tree_count: The size of the forest.

    Returns:
        Probabilities of shape (record_count, topic_count).
    """
    rng = np.random.default_rng(0)
    labels = normalize_rows(labels)
    is_labelled = count_row_entries(labels) > 0
    labelled_categories = np.flatnonzero(memberships.T @ is_labelled)
    pairs = memberships[:, labelled_categories].tocoo()
    total = csr_array(labels.shape, dtype=np.float32)
    for _ in track_progress(range(tree_count), "Growing trees", tree_count):
        bootstrap_weights = rng.poisson(1, len(is_labelled)).astype(np.float32) * is_labelled
        sampled_labels = csr_array(labels.multiply(bootstrap_weights[:, None]))
        sampled_labels.eliminate_zeros()
        total += _predict_with_tree(pairs.row, pairs.col, sampled_labels, rng)
    return csr_array(total / tree_count)


def _predict_with_tree(
    record_indices: np.ndarray, category_indices: np.ndarray, labels: csr_array, rng: np.random.Generator
) -> csr_array:
    """The indices have the shape (membership_count,), and `labels` and the result (record_count, topic_count)."""
    record_count = labels.shape[0]
    probabilities = csr_array(labels.shape, dtype=np.float32)
    nodes = np.zeros(record_count, np.int64)  # Each record's current node, or -1 after it has reached a leaf.
    for _ in range(_MAX_DEPTH):
        if not len(record_indices):
            break
        # A branch is a pair of a node and a category.
        _, branches = np.unique(nodes[record_indices] << 32 | category_indices, return_inverse=True)
        ones = np.ones(len(record_indices), np.float32)
        record_branches = csr_array((ones, (record_indices, branches)), shape=(record_count, branches.max() + 1))
        topic_counts = csr_array(record_branches.T @ labels)
        example_counts = topic_counts.sum(axis=1)
        distributions = normalize_rows(topic_counts, smoothing=_PARENT_WEIGHT)
        gini_purities = distributions.power(2).sum(axis=1)
        branch_scores = gini_purities * rng.lognormal(0, _NOISE_SIGMA, len(example_counts))
        record_branches.data = branch_scores[record_branches.indices].astype(np.float32)
        record_branches.eliminate_zeros()
        selected = keep_row_maxima(record_branches).tocoo()
        selected.data[:] = 1

        nodes[:] = -1
        nodes[selected.row] = selected.col
        parent_fractions = np.ones(record_count, np.float32)
        parent_fractions[selected.row] = _PARENT_WEIGHT / (example_counts[selected.col] + _PARENT_WEIGHT)
        probabilities = csr_array(probabilities.multiply(parent_fractions[:, None])) + selected.tocsr() @ distributions

        is_remaining = (nodes[record_indices] != branches) & (example_counts[branches] > 0)
        record_indices = record_indices[is_remaining]
        category_indices = category_indices[is_remaining]
    return probabilities
