"""The scored candidates of one mention, as a strategy returns them."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np


class Scored(NamedTuple):
    """A mention's candidates in any order; the first of equal scores wins.

    `calibrated` scores are probabilities, and `evidence` gives the features of the candidate at a position. Where a
    large group of homonyms was narrowed, `multiplicities` count the entities that each candidate represents, itself
    included, and its score is that of each of them. All arrays have shape (candidate_count,).
    """

    rows: np.ndarray
    scores: np.ndarray
    calibrated: bool = False
    evidence: Callable[[int], dict[str, float]] | None = None
    multiplicities: np.ndarray | None = None

    def get_multiplicities(self) -> np.ndarray:
        """Return an array of shape (candidate_count,), with 1 for a candidate that represents only itself."""
        return np.ones(len(self.rows)) if self.multiplicities is None else self.multiplicities

    def sum_probabilities(self) -> float:
        """Return the probability that the mention is not NIL."""
        return float((self.scores if self.multiplicities is None else self.scores * self.multiplicities).sum())

    def filter_candidates(self, keep_mask: np.ndarray) -> "Scored":
        """Keep the candidates in `keep_mask` (candidate_count,). The others' probability goes to them and to NIL."""
        scores = np.asarray(self.scores)
        multiplicities = self.get_multiplicities()[keep_mask]
        total = 1.0
        if self.calibrated:
            total = max(1 - scores[~keep_mask].sum(), (scores[keep_mask] * multiplicities).sum(), 1e-9)
        kept_indices = np.flatnonzero(keep_mask)
        get_features = self.evidence
        evidence = get_features and (lambda index: get_features(kept_indices[index]))
        rows = np.asarray(self.rows)[keep_mask]
        return Scored(rows, scores[keep_mask] / total, self.calibrated, evidence, multiplicities)
