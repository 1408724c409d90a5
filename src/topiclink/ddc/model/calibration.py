"""Calibration of a method's scores to probabilities, fitted on held-out records.

At each level, a softmax combines three inputs for each topic: its score, its parent's and the sum of its subtopics'.
A record may have several correct topics, so Platt scaling then turns each softmax output into the probability of being
one of them. Every parameter is a quadratic polynomial in the text's length, which keeps the probabilities calibrated
for a title as well as for an abstract.
"""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from topiclink.arrays import clip_values
from topiclink.ddc.model.taxonomy import Taxonomy
from topiclink.ml.activations import sigmoid, softmax
from topiclink.notation import LEVELS

_INPUT_COUNT = 3
_TERM_COUNT = 3  # The terms of a quadratic polynomial.
_SOFTMAX_PARAMETER_COUNT = _TERM_COUNT * _INPUT_COUNT
_PARAMETER_COUNT = _SOFTMAX_PARAMETER_COUNT + _TERM_COUNT * 2  # Platt scaling adds a slope and an offset.
_PLATT_TOP_K = 2  # Platt scaling is fitted on this many best topics of each text.
_NOISE_FLOORS = np.array([[1e-4], [1e-4], [0.05]], np.float32)  # One for each input, added before the logarithm.
# If one fold holds all examples of a topic, high scores correlate with errors. This bound keeps the weights of the
# score positive nevertheless.
_MIN_SCORE_WEIGHT = 0.02
_SOFTMAX_PENALTY = 0.1
_PLATT_PENALTY = 5
# Maps three Bézier control points to polynomial coefficients. On [-1, 1], the curve is never below the lowest point.
_BEZIER_MATRIX = np.array([[1, 2, 1], [-2, 0, 2], [1, -2, 1]]) / 4

# The logarithm of a text's feature count is mapped to [-1, 1], from about one word to an abstract.
_MIN_FEATURE_COUNT = 5
_MAX_FEATURE_COUNT = 400
_LOG_COUNT_CENTER = 3.8
_LOG_COUNT_RADIUS = 2.2


class Calibration:
    """`parameters`, of shape (3, `_PARAMETER_COUNT`), has a row for each level. `fit` sets it."""

    def __init__(self, taxonomy: Taxonomy, support: Mapping[str, int], parameters: np.ndarray | None = None) -> None:
        """`support` is the number of training examples by topic."""
        self._taxonomy = taxonomy
        counts = np.array([support[topic] for topic in taxonomy.topics], np.float32)
        # By topic, the fraction of its examples that belong to none of its subtopics.
        self._undivided_fractions = np.ones_like(counts)
        # By level, the parent of each topic of the next level, of shape (child_count, level_topic_count).
        self._child_matrices = {}
        # By level, the columns of the childless topics of shallower levels.
        self._shallow_leaves = {}
        non_leaf_columns = taxonomy.parent_columns[taxonomy.level_slices[1].stop :]
        for level in taxonomy.levels:
            columns = taxonomy.level_slices[level]
            child_columns = taxonomy.level_slices.get(level + 1, slice(0))
            self._child_matrices[level] = taxonomy.ancestor_matrix[child_columns, columns].astype(np.float32)
            self._shallow_leaves[level] = np.flatnonzero(~np.isin(np.arange(columns.start), non_leaf_columns))
            child_counts = counts[child_columns] @ self._child_matrices[level]
            self._undivided_fractions[columns] = (1 - child_counts / counts[columns]).clip(min=0)
        self.parameters = np.zeros((len(LEVELS), _PARAMETER_COUNT), np.float32) if parameters is None else parameters

    def predict_probabilities(
        self, scores: np.ndarray, feature_counts: np.ndarray, levels: Sequence[int] = LEVELS
    ) -> np.ndarray:
        """Calibrate the result of `Scorer.score_texts`.

        Returns:
            Shape (text_count, topic_count), with 0 for the topics outside `levels`.
        """
        probabilities = np.zeros_like(scores)
        length_terms = _compute_length_terms(feature_counts)
        for level, inputs in self._compute_inputs(scores, levels).items():
            parameters = self.parameters[level - 1]
            log_odds = _to_log_odds(_apply_softmax(inputs, length_terms, parameters[:_SOFTMAX_PARAMETER_COUNT]))
            slopes, offsets = _evaluate_polynomials(parameters[_SOFTMAX_PARAMETER_COUNT:], length_terms).T[..., None]
            probabilities[:, self._taxonomy.level_slices[level]] = sigmoid(slopes * log_odds + offsets)
        return probabilities

    def fit(self, scores: np.ndarray, feature_counts: np.ndarray, targets: np.ndarray) -> None:
        """Fit `parameters` to the results of `Scorer.score_texts` and `Taxonomy.encode_targets` for held-out texts."""
        length_terms = _compute_length_terms(feature_counts)
        for level, inputs in self._compute_inputs(scores).items():
            level_targets = targets[:, self._taxonomy.level_slices[level]]
            is_correct = np.column_stack([level_targets >= 0, (level_targets < 0).all(axis=1)])
            softmax_parameters = _fit_softmax(inputs, length_terms, is_correct)
            log_odds = _to_log_odds(_apply_softmax(inputs, length_terms, softmax_parameters))
            platt_parameters = _fit_platt_scaling(log_odds, length_terms, level_targets)
            self.parameters[level - 1] = np.concatenate([softmax_parameters, platt_parameters])

    def _compute_inputs(self, scores: np.ndarray, levels: Sequence[int] = LEVELS) -> dict[int, np.ndarray]:
        """Return the softmax's inputs by level, each of shape (text_count, `_INPUT_COUNT`, level_topic_count + 1).

        The last column represents all branches of the taxonomy that end above the level.
        """
        taxonomy = self._taxonomy
        inputs_by_level = {}
        subtree_scores = scores[:, :0]
        for level in reversed(taxonomy.levels):
            columns = taxonomy.level_slices[level]
            level_scores = scores[:, columns]
            child_sums = subtree_scores @ self._child_matrices[level]
            subtree_scores = self._undivided_fractions[columns] * level_scores + child_sums
            if level not in levels:
                continue
            parent_scores = scores.take(taxonomy.parent_columns[columns], 1)
            inputs = np.empty((len(scores), _INPUT_COUNT, level_scores.shape[1] + 1), scores.dtype)
            inputs[..., :-1] = np.array([level_scores, parent_scores, subtree_scores]).swapaxes(0, 1)
            inputs[..., -1] = scores.take(self._shallow_leaves[level], 1).sum(axis=1, keepdims=True)
            inputs_by_level[level] = np.log(inputs + _NOISE_FLOORS)
        return inputs_by_level


def _compute_length_terms(feature_counts: np.ndarray) -> np.ndarray:
    """Return the powers 0, 1 and 2 of each text's normalized length, of shape (text_count, `_TERM_COUNT`)."""
    log_counts = np.log(clip_values(feature_counts, _MIN_FEATURE_COUNT, _MAX_FEATURE_COUNT), dtype=np.float32)
    lengths = (log_counts - _LOG_COUNT_CENTER) / _LOG_COUNT_RADIUS
    return lengths[:, None] ** np.arange(_TERM_COUNT, dtype=np.float32)


def _evaluate_polynomials(coefficients: np.ndarray, length_terms: np.ndarray) -> np.ndarray:
    """Map `coefficients`, of shape (`_TERM_COUNT` * polynomial_count,), to values of (text_count, polynomial_count)."""
    return length_terms @ coefficients.astype(np.float32).reshape(_TERM_COUNT, -1)


def _apply_softmax(inputs: np.ndarray, length_terms: np.ndarray, coefficients: np.ndarray) -> np.ndarray:
    """Return probabilities of shape (text_count, level_topic_count + 1) for one level's `inputs`."""
    return softmax(np.einsum("nst,ns->nt", inputs, _evaluate_polynomials(coefficients, length_terms)))


def _to_log_odds(probabilities: np.ndarray) -> np.ndarray:
    """Drop the last column, which is no topic. The result is finite even for a probability of 1."""
    return np.log(probabilities[:, :-1] / (1.0001 - probabilities[:, :-1]))


def _fit_softmax(inputs: np.ndarray, length_terms: np.ndarray, is_correct: np.ndarray) -> np.ndarray:
    """Maximize the total probability of the columns marked in `is_correct`, of shape (text_count, column_count)."""

    def compute_loss(coefficients: np.ndarray) -> tuple[float, np.ndarray]:
        probabilities = _apply_softmax(inputs, length_terms, coefficients)
        likelihoods = (probabilities * is_correct).sum(axis=1, keepdims=True)
        errors = probabilities - probabilities * is_correct / likelihoods
        return -np.log(likelihoods).sum(dtype=float), np.einsum("nst,nt->ns", inputs, errors)

    return _fit_polynomials(compute_loss, length_terms, [_MIN_SCORE_WEIGHT, 0, 0], penalty=_SOFTMAX_PENALTY)


def _fit_platt_scaling(log_odds: np.ndarray, length_terms: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Fit a logistic regression. `log_odds` and `targets` have the shape (text_count, level_topic_count)."""
    top_columns = np.argsort(-log_odds, axis=1)[:, :_PLATT_TOP_K]
    log_odds = np.take_along_axis(log_odds, top_columns, 1)
    targets = np.take_along_axis(targets, top_columns, 1)
    is_positive = targets > 0
    is_labelled = targets != 0

    def compute_loss(coefficients: np.ndarray) -> tuple[float, np.ndarray]:
        slopes, offsets = np.hsplit(_evaluate_polynomials(coefficients, length_terms), 2)
        logits = slopes * log_odds + offsets
        errors = (sigmoid(logits) - is_positive) * is_labelled
        gradients = np.stack([(errors * log_odds).sum(axis=1), errors.sum(axis=1)], axis=1)
        losses = np.logaddexp(0, logits) - is_positive * logits
        return losses[is_labelled].sum(dtype=float), gradients

    return _fit_polynomials(compute_loss, length_terms, [_MIN_SCORE_WEIGHT, -np.inf], penalty=_PLATT_PENALTY)


def _fit_polynomials(
    compute_loss: Callable[[np.ndarray], tuple[float, np.ndarray]],
    length_terms: np.ndarray,
    lower_bounds: list[float],
    *,
    penalty: float,
) -> np.ndarray:
    """Return the coefficients, of shape (`_TERM_COUNT` * polynomial_count,), that minimize a loss.

    Args:
        compute_loss: Maps coefficients to the loss and to its gradients with respect to the polynomials' values, of
            shape (text_count, polynomial_count).
        length_terms: Shape (text_count, `_TERM_COUNT`).
        lower_bounds: The minimum value of each polynomial.
        penalty: The strength of an L2 penalty that pulls the first polynomial to 1 and the others to 0.
    """
    from scipy.optimize import minimize

    initial_points = np.tile(np.eye(len(lower_bounds))[0], _TERM_COUNT)
    normalizer = len(length_terms) + 1

    def to_coefficients(control_points: np.ndarray) -> np.ndarray:
        return (_BEZIER_MATRIX @ control_points.reshape(_TERM_COUNT, -1)).ravel()

    def compute_objective(control_points: np.ndarray) -> tuple[float, np.ndarray]:
        loss, value_gradients = compute_loss(to_coefficients(control_points))
        gradient = ((length_terms @ _BEZIER_MATRIX).T @ value_gradients).ravel()
        deviation = control_points - initial_points
        return (loss + penalty * deviation @ deviation / 2) / normalizer, (gradient + penalty * deviation) / normalizer

    bounds = [(lower_bound, np.inf) for lower_bound in lower_bounds * _TERM_COUNT]
    result = minimize(compute_objective, initial_points, jac=True, bounds=bounds, options={"gtol": 2e-4, "ftol": 1e-7})
    return to_coefficients(result.x)
