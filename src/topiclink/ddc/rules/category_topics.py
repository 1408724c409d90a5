"""Inference of divisions from categories, for all entities of a KB at once."""

from collections.abc import Iterable, Sequence

import numpy as np
from scipy.sparse import csr_array

from topiclink.ddc.corpus.category_graph import CategoryGraph
from topiclink.ddc.corpus.category_mapping import get_builtin_mapping_path, read_manual_mapping
from topiclink.ml.sparse import build_incidence_matrix, drop_below, keep_row_maxima, normalize_rows

DIVISIONS = [f"{number:02}" for number in range(100)]

# Inheritance is limited, since Wikipedia's categories drift: a few links below "Physics" are buildings and films.
_MAX_INHERITANCE_DEPTH = 4
_INHERITANCE_DECAY = 0.8
_MIN_CATEGORY_WEIGHT = 0.05
_SCORE_SMOOTHING = 0.2
_MIN_SCORE = 0.5


def infer_topics_from_categories(
    graph: CategoryGraph, categories: Iterable[Iterable[str]], known: Iterable[Sequence[str]], language: str = "en"
) -> list[tuple[str, float] | None]:
    """Let each entity's categories vote on its division.

    A category votes for the divisions of its labelled members and of the language's manual mapping, or else for
    those of its ancestors.

    Args:
        graph: The category graph.
        categories: Each entity's category names. They are read once.
        known: Each entity's known digit prefixes, mostly none. They are read once.
        language: Selects the manual mapping.

    Returns:
        For each entity, its best division with a score from 0.5 to 1, or None if the votes are split or weak.
    """
    index_by_category = dict(graph.index_by_name)
    column_by_topic = {division: column for column, division in enumerate(DIVISIONS)}
    memberships = build_incidence_matrix(categories, index_by_category)
    graph = graph.with_categories(index_by_category)
    known_divisions = ([prefix[:2] for prefix in prefixes if len(prefix) > 1] for prefixes in known)
    labels = normalize_rows(build_incidence_matrix(known_divisions, column_by_topic))

    # Smoothing discounts a large category with few labelled members, and squaring one whose members disagree.
    smoothing = 0.5 + np.sqrt(memberships.sum(axis=0)) / 10
    weights = normalize_rows(csr_array(memberships.T @ labels), smoothing=smoothing).power(2)
    if mapping_path := get_builtin_mapping_path(language):
        weights = weights.maximum(normalize_rows(read_manual_mapping(mapping_path, graph, column_by_topic, level=2)))
    weights = drop_below(weights, _MIN_CATEGORY_WEIGHT)
    weights = graph.inherit_weights(weights, max_depth=_MAX_INHERITANCE_DEPTH, decay=_INHERITANCE_DECAY)
    weights = drop_below(weights, _MIN_CATEGORY_WEIGHT)

    best_scores = keep_row_maxima(normalize_rows(memberships @ weights, smoothing=_SCORE_SMOOTHING))
    cells = drop_below(best_scores, _MIN_SCORE).tocoo()
    results: list[tuple[str, float] | None] = [None] * memberships.shape[0]
    for row, column, score in zip(cells.row.tolist(), cells.col.tolist(), cells.data.tolist(), strict=True):
        results[row] = DIVISIONS[column], score
    return results
