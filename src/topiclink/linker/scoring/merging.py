"""Merges the scores of the two candidate sources into one list for each mention."""

from functools import partial

import numpy as np

from topiclink.linker.batches import MentionBatch, MentionScores
from topiclink.linker.scored import Scored

_NO_CANDIDATES = Scored(np.empty(0, np.int64), np.empty(0), calibrated=True)


def merge_scores(mentions: MentionBatch, custom_scores: MentionScores, wiki_scores: MentionScores) -> MentionScores:
    """Score exactly `mentions.spans`. Custom entities keep their probabilities, and wiki entities share the rest."""
    return [
        {span: _merge_candidates(custom.get(span), wiki.get(span, _NO_CANDIDATES)) for span in spans}
        for spans, custom, wiki in zip(mentions.spans, custom_scores, wiki_scores, strict=True)
    ]


def _merge_candidates(custom: Scored | None, wiki: Scored) -> Scored:
    """An entity that both sources have gets the sum of its probabilities, and the features of the custom scorer."""
    if custom is None:
        return wiki
    if not len(wiki.rows):
        return custom
    rows, first_indices, inverse = np.unique(np.append(custom.rows, wiki.rows), return_index=True, return_inverse=True)
    remaining_probability = max(1 - custom.sum_probabilities(), 0)
    scores = np.bincount(inverse, np.append(custom.scores, wiki.scores * remaining_probability))
    order = np.argsort(first_indices)
    source_indices = first_indices[order]
    multiplicities = np.append(custom.get_multiplicities(), wiki.get_multiplicities())[source_indices]
    return Scored(
        rows[order], scores[order], True, partial(_get_features, custom, wiki, source_indices), multiplicities
    )


def _get_features(custom: Scored, wiki: Scored, source_indices: np.ndarray, index: int) -> dict[str, float]:
    """`source_indices` (candidate_count,) index the concatenation of `custom` and `wiki`."""
    source_index = int(source_indices[index])
    if source_index < len(custom.rows):
        return custom.evidence(source_index) if custom.evidence else {}
    return wiki.evidence(source_index - len(custom.rows)) if wiki.evidence else {}
