"""Nearest-neighbour search over points that concatenate an entity's name vector, context vector and popularity."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, NamedTuple
from weakref import WeakValueDictionary

import numpy as np

from topiclink.engines.protocol import Hits
from topiclink.filters import EntityFilter
from topiclink.kb.overlay import Overlay, get_visible_mask

INDEX_FILE = "index.hnsw"
CUSTOM_DIRECTORY = "own"
# The size of hnswlib's candidate list where the neighbours are the final result.
DEFAULT_EF_SEARCH = 200
# hnswlib calls back into Python for every point that a filter tests, so up to this size exact search is faster.
_MAX_EXACT_FILTERED_POINTS = 50_000
# hnswlib fails if its graph reaches fewer points than requested, as it can in an index of up to this size.
_MAX_EXACT_POINTS = 4000
_QUERY_BATCH_SIZE = 32
_NAME_WEIGHT = 0.67
_CONTEXT_WEIGHT = 0.74
_POPULARITY_WEIGHT = 0.015
# The KB objects of one process share a loaded index, which is large. Keys are its directory and its hidden rows.
_loaded_indices: WeakValueDictionary[tuple[Path, bytes], Any] = WeakValueDictionary()


def build_entity_points(name_vectors: np.ndarray, context_vectors: np.ndarray, link_counts: np.ndarray) -> np.ndarray:
    """Return shape (entity_count, name_dimensions + context_dimensions + 1)."""
    popularity = _POPULARITY_WEIGHT * np.log1p(link_counts)[:, None]
    return np.hstack([_NAME_WEIGHT * name_vectors, _CONTEXT_WEIGHT * context_vectors, popularity], dtype=np.float32)


def build_query_points(name_vectors: np.ndarray, context_vectors: np.ndarray) -> np.ndarray:
    """Return shape (query_count, name_dimensions + context_dimensions + 1)."""
    ones = np.ones((len(name_vectors), 1))
    return np.hstack([_NAME_WEIGHT * name_vectors, _CONTEXT_WEIGHT * context_vectors, ones], dtype=np.float32)


class _PointSet(NamedTuple):
    """A point for each of `rows`. Only those at `eligible_indices` may be returned."""

    rows: np.ndarray
    points: np.ndarray
    eligible_indices: np.ndarray


class NeighbourIndex:
    """hnswlib's index of a wiki's entities, and exact search over custom entities. Scores are inner products."""

    def __init__(
        self,
        directory: Path,
        dimensions: int,
        overlays: Sequence[Overlay],
        matches_filter: Callable[[np.ndarray, EntityFilter | None], np.ndarray],
    ) -> None:
        self._directory = directory
        self._dimensions = dimensions
        self._overlays = overlays
        self._matches_filter = matches_filter
        self._get_search_plan = lru_cache(maxsize=4)(self._plan_search)

    @cached_property
    def index(self) -> Any:
        import hnswlib

        hidden_rows = self._indexed_rows[~get_visible_mask(self._indexed_rows, self._overlays)]
        cache_key = (self._directory.resolve(), hidden_rows.tobytes())
        index = _loaded_indices.get(cache_key)
        if index is None:
            index = hnswlib.Index("ip", self._dimensions)
            index.load_index(str(self._directory / INDEX_FILE))
            for row in hidden_rows:
                index.mark_deleted(row)
            _loaded_indices[cache_key] = index
        return index

    @cached_property
    def _indexed_rows(self) -> np.ndarray:
        return np.load(self._directory / "rows.npy")

    @cached_property
    def rows(self) -> np.ndarray:
        """The entities that hnswlib's index can return."""
        return self._indexed_rows[get_visible_mask(self._indexed_rows, self._overlays)]

    def get_points(self, rows: np.ndarray) -> np.ndarray:
        return self.index.get_items(rows).reshape(len(rows), self._dimensions)

    def search(
        self,
        queries: np.ndarray,
        limit: int,
        entity_filter: EntityFilter | None = None,
        ef_search: int = DEFAULT_EF_SEARCH,
    ) -> list[Hits]:
        """Return up to `limit` hits for each of `queries`, of shape (query_count, dimensions). Lower rows win ties."""
        point_sets, allowed_rows = self._get_search_plan(entity_filter)
        # Each source yields (rows, scores) for each query.
        sources: list[Iterable] = [
            _search_exactly(point_set, queries, limit) for point_set in point_sets if len(point_set.eligible_indices)
        ]
        neighbour_count = min(max(limit, ef_search), len(self.rows if allowed_rows is None else allowed_rows))
        if neighbour_count:
            is_allowed = None if allowed_rows is None else allowed_rows.__contains__
            rows, distances = self.index.knn_query(queries, neighbour_count, num_threads=1, filter=is_allowed)
            sources.append(zip(rows.astype(np.int64), 1 - distances, strict=True))
        hits = []
        for query_results in zip(*sources, strict=True):
            rows, scores = map(np.concatenate, zip(*query_results, strict=True))
            order = np.lexsort((rows, -scores))[:limit]
            hits.append(Hits(rows[order].tolist(), scores[order].tolist()))
        return hits or [Hits([], []) for _ in queries]

    def _plan_search(self, entity_filter: EntityFilter | None) -> tuple[list[_PointSet], frozenset[int] | None]:
        """Return the points to search exactly, and the rows that hnswlib may return, or None for all."""
        point_sets = []
        for depth, layer in enumerate([Overlay(self._directory / CUSTOM_DIRECTORY), *self._overlays]):
            if "points" in layer:  # In format 1, custom entities are in hnswlib's index.
                is_visible = get_visible_mask(layer.rows, self._overlays[depth:])
                eligible_indices = np.flatnonzero(is_visible & self._matches_filter(layer.rows, entity_filter))
                point_sets.append(_PointSet(layer.rows, layer["points"]["point"], eligible_indices))
        matching_rows = self.rows[self._matches_filter(self.rows, entity_filter)]
        if len(matching_rows) > (_MAX_EXACT_FILTERED_POINTS if entity_filter else _MAX_EXACT_POINTS):
            return point_sets, frozenset(matching_rows.tolist()) if entity_filter else None
        if len(matching_rows):
            point_sets.append(_PointSet(matching_rows, self.get_points(matching_rows), np.arange(len(matching_rows))))
        return point_sets, frozenset()


def _search_exactly(point_set: _PointSet, queries: np.ndarray, limit: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield, for each query, the `limit` nearest rows and their scores, unsorted and with all ties."""
    rows = point_set.rows[point_set.eligible_indices].astype(np.int64)
    cutoff_index = -min(limit, len(rows))
    for start in range(0, len(queries), _QUERY_BATCH_SIZE):
        score_matrix = queries[start : start + _QUERY_BATCH_SIZE] @ point_set.points.T
        for scores in score_matrix.take(point_set.eligible_indices, axis=1):
            (top_indices,) = (scores >= np.partition(scores, cutoff_index)[cutoff_index]).nonzero()
            yield rows[top_indices], scores[top_indices]
