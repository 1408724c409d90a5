"""An in-memory index over a large group of homonyms, which selects the few that are scored for a mention."""

from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from topiclink.arrays import expand_ranges, get_positions_in_groups, get_run_start_mask, split_groups
from topiclink.filters import EntityFilter
from topiclink.kb.kb import KB
from topiclink.kb.language_stats.stats import LanguageStats
from topiclink.linker.candidates.custom.descriptions import load_descriptions

_DESCRIPTION_BATCH_SIZE = 2000
# Retrieval reads at most this many postings for the terms near a mention, and for each of its other sources.
_MAX_NEARBY_POSTINGS = 2048
_MAX_OTHER_POSTINGS = 256
_NEIGHBOUR_COUNT = 32
_POPULAR_COUNT = 5  # The most popular entities by each measure are always selected.
# A stratum holds the entities with the same type, match rule, subject flag and filter result.
# In each stratum, the best retrieved entities are scored one by one, and the rest in bins that grow by a factor.
_TOP_COUNT = 12
_BIN_GROWTH = 3
_SAMPLE_SIZE = 8  # For each stratum's entities that were not retrieved.
# These weights only order the retrieved entities. Every probability comes from the network.
_YEAR_WEIGHT = 5
_TEXT_TERM_WEIGHT = 0.25
_DIRECTION_WEIGHT = 0.25


class ContextQuery(NamedTuple):
    """The context of one mention.

    `terms` (term_count,) are the stems near it and its life years. `nearby_vector` and `text_vector` (dimensions,) are
    the directions of the words near it and in its whole text.
    """

    terms: np.ndarray
    nearby_vector: np.ndarray
    text_vector: np.ndarray


class TextMatch(NamedTuple):
    """The `term_ids` (term_count,) that occur in a text, and the `positions` (hit_count,) that they retrieve."""

    term_ids: np.ndarray
    positions: np.ndarray


class Selection(NamedTuple):
    """Entity `rows` (count,), and for each the number of homonyms that it represents, itself included (count,)."""

    rows: np.ndarray
    multiplicities: np.ndarray


class _Strata(NamedTuple):
    """The stratum of each position (entity_count,), and the positions of each stratum in a fixed random order."""

    ids: np.ndarray
    members: list[np.ndarray]


class _IndexedColumns(NamedTuple):
    """What the index stores about each entity.

    Attributes:
        terms: Shape (entity_count, slot_count). The stem hashes of the description, and the life years.
        term_weights: The same shape, with 0 in an unused slot.
        directions: Shape (entity_count, dimensions). The description's normalised embedding.
        attribute_codes: Shape (entity_count,). Encodes the type, the match rule and the subject flag.
        popularity: Shape (entity_count, 2). The record's `count`, and the corpus frequency of the name.
    """

    terms: np.ndarray
    term_weights: np.ndarray
    directions: np.ndarray
    attribute_codes: np.ndarray
    popularity: np.ndarray


class _Postings:
    """Maps integer ids to the positions that have them. `ids` and `positions` are parallel, of shape (entry_count,)."""

    def __init__(self, ids: np.ndarray, positions: np.ndarray, id_count: int) -> None:
        self._positions = positions[np.argsort(ids, kind="stable")]
        self._counts = np.bincount(ids, minlength=id_count)
        self._starts = self._counts.cumsum() - self._counts

    def sort_by_rarity(self, ids: np.ndarray) -> np.ndarray:
        """Return `ids` (id_count,) in ascending order of their posting counts."""
        return ids[np.argsort(self._counts[ids], kind="stable")]

    def get_positions(self, ids: np.ndarray, limit: int) -> np.ndarray:
        """Return up to `limit` positions (hit_count,) for `ids` (id_count,): the first id's, then whole lists."""
        counts = np.minimum(self._counts[ids], limit)
        return self._positions[expand_ranges(self._starts[ids], counts * (counts.cumsum() <= limit))[1]]


class _DirectionIndex:
    """Finds the positions whose description vectors, `directions` (entity_count, dimensions), are near a query."""

    def __init__(self, directions: np.ndarray) -> None:
        import hnswlib

        points, point_ids = np.unique(directions, axis=0, return_inverse=True)
        self._postings = _Postings(point_ids, np.arange(len(directions)), len(points))
        self._neighbour_count = min(_NEIGHBOUR_COUNT, len(points))
        self._graph = hnswlib.Index("ip", points.shape[1])
        self._graph.init_index(len(points), ef_construction=48)
        self._graph.add_items(points, num_threads=1)

    def get_positions(self, vectors: np.ndarray) -> np.ndarray:
        """Return the positions (hit_count,) that are nearest to any of `vectors` (query_count, dimensions)."""
        # hnswlib raises RuntimeError if its graph reaches fewer than k points. The term index then retrieves alone.
        with suppress(RuntimeError):
            point_ids = self._graph.knn_query(vectors, self._neighbour_count, num_threads=1)[0]
            return np.concatenate([self._postings.get_positions(ids, _MAX_OTHER_POSTINGS) for ids in point_ids])
        return np.empty(0, np.intp)


class HomonymIndex:
    """Indexes the entities `rows` (entity_count,), which ascend. A position is an index into `rows`."""

    def __init__(self, kb: KB, language_stats: LanguageStats, rows: np.ndarray) -> None:
        self._kb = kb
        self.rows = rows
        batches = np.array_split(rows, len(rows) // _DESCRIPTION_BATCH_SIZE + 1)
        batch_columns = [_read_columns(kb, language_stats, batch) for batch in batches]
        columns = _IndexedColumns(*map(np.concatenate, zip(*batch_columns, strict=True)))
        del batch_columns  # Free the copies before the indexes are built.
        self._term_weights = columns.term_weights
        self._directions = columns.directions
        self._attribute_codes = columns.attribute_codes
        self._vocabulary, self._term_ids = np.unique(columns.terms, return_inverse=True)
        positions, slots = self._term_weights.nonzero()
        self._term_postings = _Postings(self._term_ids[positions, slots], positions, len(self._vocabulary))
        self._direction_index = _DirectionIndex(self._directions)
        self._popular_positions = np.unique(np.argsort(-columns.popularity, axis=0, kind="stable")[:_POPULAR_COUNT])
        self._strata_cache: tuple[EntityFilter | None, _Strata] | None = None

    def match_text(self, stems: np.ndarray) -> TextMatch:
        """Look up the `stems` (word_count,) of a text, once for all of its mentions."""
        term_ids = self._find_terms(stems)
        return TextMatch(term_ids, self._term_postings.get_positions(term_ids, _MAX_OTHER_POSTINGS))

    def _find_terms(self, terms: np.ndarray) -> np.ndarray:
        """Return the distinct ids (id_count,) of the indexed ones among `terms` (term_count,), the rarest first."""
        return self._term_postings.sort_by_rarity(np.unique(find_positions(self._vocabulary, terms)))

    def select_candidates(
        self,
        query: ContextQuery,
        text_match: TextMatch,
        named_rows: np.ndarray,
        required_rows: Sequence[int],
        entity_filter: EntityFilter | None,
        limit: int,
    ) -> Selection:
        """Select a bounded number of entities that together represent the whole group.

        Args:
            query: The mention's context.
            text_match: The result of `match_text` for the mention's text.
            named_rows: The rows (named_count,) that the text names elsewhere by a longer name.
            required_rows: Rows that are selected in any case, if they are in the group.
            entity_filter: Entities that pass it are selected apart from those that do not.
            limit: The minimum number of entities to select from a stratum that has so many.

        Returns:
            The selection, whose multiplicities sum to the size of the group.
        """
        term_ids = self._find_terms(query.terms)
        named_positions = find_positions(self.rows, named_rows[:_MAX_NEARBY_POSTINGS])
        required_positions = np.append(
            self._popular_positions, find_positions(self.rows, np.array(required_rows, np.int64))
        )
        neighbour_positions = self._direction_index.get_positions(np.array([query.nearby_vector, query.text_vector]))
        term_positions = self._term_postings.get_positions(term_ids, _MAX_NEARBY_POSTINGS)
        sources = [term_positions, text_match.positions, neighbour_positions, named_positions, required_positions]
        positions = np.sort(np.concatenate(sources))
        positions = positions[get_run_start_mask(positions)]
        scores = self._score_positions(positions, query, term_ids, text_match.term_ids)

        # Named entities are binned apart from the rest of their stratum, and the required ones form stratum -1.
        strata = self._get_strata(entity_filter)
        stratum_ids = 2 * strata.ids[positions] + np.isin(positions, named_positions)
        stratum_ids = np.where(np.isin(positions, required_positions), -1, stratum_ids)
        median_indices, bin_sizes = _select_bin_medians(stratum_ids, scores, max(_TOP_COUNT, limit))
        samples = [
            (positions[median_indices], bin_sizes),
            *_sample_unretrieved(strata, positions, max(_SAMPLE_SIZE, limit)),
        ]
        selected_positions, multiplicities = map(np.concatenate, zip(*samples, strict=True))
        return Selection(self.rows[selected_positions], multiplicities)

    def _score_positions(
        self, positions: np.ndarray, query: ContextQuery, nearby_term_ids: np.ndarray, text_term_ids: np.ndarray
    ) -> np.ndarray:
        """Return how well the description at each of `positions` (count,) fits the context, of shape (count,)."""
        query_weights = np.zeros(len(self._vocabulary), np.float32)
        query_weights[text_term_ids] = _TEXT_TERM_WEIGHT
        query_weights[nearby_term_ids] += 1
        scores = np.vecdot(self._term_weights[positions], query_weights[self._term_ids[positions]])
        scores += _DIRECTION_WEIGHT * np.vecdot(self._directions[positions], query.nearby_vector + query.text_vector)
        return scores

    def _get_strata(self, entity_filter: EntityFilter | None) -> _Strata:
        """Partition the group by the attributes that affect an entity's probability in every context."""
        cached = self._strata_cache
        if cached is not None and cached[0] == entity_filter:
            return cached[1]
        keys = 2 * self._attribute_codes + self._kb.matches_filter(self.rows, entity_filter)
        distinct_keys, stratum_ids = np.unique(keys, return_inverse=True)
        order = np.lexsort((np.random.default_rng(0).random(len(stratum_ids)), stratum_ids))
        strata = _Strata(stratum_ids, split_groups(order, stratum_ids[order], len(distinct_keys)))
        self._strata_cache = entity_filter, strata
        return strata


def find_positions(sorted_values: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Return the positions (hit_count,) in the non-empty `sorted_values` (n,) of those `values` (m,) that it has."""
    positions = sorted_values.searchsorted(values)
    return positions[sorted_values.take(positions, mode="clip") == values]


def _read_columns(kb: KB, language_stats: LanguageStats, rows: np.ndarray) -> _IndexedColumns:
    descriptions = load_descriptions(kb, language_stats, rows)
    records = descriptions.records
    years = descriptions.years
    has_match_rule = np.array([record.match in ("exact", "any-case") for record in records])
    is_subject = np.array([record.subject for record in records])
    name_counts = language_stats.get_name_counts(descriptions.name_keys)
    return _IndexedColumns(
        terms=np.hstack([descriptions.stems, years.astype(np.uint64)]),
        term_weights=np.hstack([descriptions.weights, np.float32(_YEAR_WEIGHT) * (years > 0)]),
        directions=descriptions.mean_vectors,
        attribute_codes=4 * descriptions.types.argmax(1) + 2 * has_match_rule + is_subject,
        popularity=np.column_stack([[record.count for record in records], name_counts]),
    )


def _select_bin_medians(stratum_ids: np.ndarray, scores: np.ndarray, top_count: int) -> tuple[np.ndarray, np.ndarray]:
    """Bin each stratum by descending score. `stratum_ids` and `scores` have shape (n,).

    Returns the index of each bin's median (bin_count,) and the bin's size (bin_count,). The first `top_count` bins of
    a stratum have one member each.
    """
    order = np.lexsort((-scores, stratum_ids))
    ranks = get_positions_in_groups(stratum_ids[order])
    tail_bins = np.floor(np.log(np.maximum(ranks / top_count, 1)) / np.log(_BIN_GROWTH))
    starts = np.flatnonzero((ranks <= top_count) | get_run_start_mask(tail_bins))
    sizes = np.diff(starts, append=len(order))
    return order[starts + sizes // 2], sizes


def _sample_unretrieved(
    strata: _Strata, retrieved: np.ndarray, sample_size: int
) -> list[tuple[np.ndarray, np.ndarray]]:
    """Sample each stratum outside the positions `retrieved` (n,), as positions and multiplicities (sample_size,)."""
    samples = []
    retrieved_counts = np.bincount(strata.ids[retrieved], minlength=len(strata.members)).tolist()
    for members, retrieved_count in zip(strata.members, retrieved_counts, strict=True):
        remaining_count = len(members) - retrieved_count
        if remaining_count:
            first_members = members[: retrieved_count + sample_size]
            positions = first_members[~np.isin(first_members, retrieved)][:sample_size]
            samples.append((positions, np.full(len(positions), remaining_count / len(positions))))
    return samples
