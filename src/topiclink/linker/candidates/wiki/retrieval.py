"""Retrieves candidates for names: by exact alias, by BM25, and by fuzzy matching for names with few links."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

import numpy as np

from topiclink.arrays import find_group_members
from topiclink.engines.protocol import Query
from topiclink.filters import EntityFilter
from topiclink.kb.kb import KB
from topiclink.kb.neighbours import build_query_points
from topiclink.kb.vectors import NGRAM_EMBEDDING
from topiclink.linker.candidates.source import CandidateRequest
from topiclink.text.hashing import hash_deletion_variants, hash_name, hash_prefixes, hash_word, to_key_array
from topiclink.text.languages import ARTICLES, NAME_SUFFIXES, NON_NAME_WORDS
from topiclink.text.titles import to_direct_order
from topiclink.text.words import split_words

# These keep a name under 100 candidates, with room for those that its document adds.
_MAX_EXACT_HITS = 40
_MAX_ALL_WORDS_HITS = 55
_MAX_ANY_WORD_HITS = 30
_MAX_FALLBACK_HITS = 8
_MAX_CANDIDATES = 92
# The more links a name has, the fewer retrieval methods it needs.
_MIN_LINKS_TO_REQUIRE_ALL_WORDS = 4
_MIN_LINKS_TO_SKIP_TYPOS = 30
_MIN_LINKS_TO_SKIP_SEARCH = 300
_MAX_HITS_PER_FUZZY_KEY = 2  # For each misspelling or partial name.
_STOP_WORD_WEIGHT = 0.005
# A name without any other candidate is nearly always NIL, so the nearest-neighbour search is shallow.
_MIN_NEIGHBOUR_NAME_LENGTH = 6
_NEIGHBOUR_COUNT = 3
_NEIGHBOUR_SEARCH_BREADTH = 8


class GroupedRows(NamedTuple):
    """Entity `rows`, each with the index of its name or mention. Both have the shape (pair_count,); indices ascend."""

    group_indices: np.ndarray
    rows: np.ndarray

    @property
    def keys(self) -> np.ndarray:
        """One integer for each pair (pair_count,), with the group index in its upper 32 bits."""
        return self.group_indices.astype(np.int64, copy=False) << 32 | self.rows

    def take(self, selection: np.ndarray) -> "GroupedRows":
        return GroupedRows(self.group_indices[selection], self.rows[selection])

    def find_members(self, groups: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each pair in one of `groups` (count,), return its group's index in `groups`, and the pair's index."""
        return find_group_members(self.group_indices, groups)

    def find_indices(self, others: "GroupedRows") -> np.ndarray:
        """Return the index of each pair of `others` among these pairs, or -1."""
        keys = self.keys
        query_keys = others.keys
        if not len(keys):
            return np.full(len(query_keys), -1)
        order = keys.argsort()
        indices = order.take(keys[order].searchsorted(query_keys), mode="clip")
        return np.where(keys[indices] == query_keys, indices, -1)

    @classmethod
    def from_keys(cls, keys: np.ndarray) -> "GroupedRows":
        """Unpack the `keys` (pair_count,) of another instance."""
        return cls(*np.divmod(keys, 1 << 32))

    @classmethod
    def from_arrays(cls, arrays: Sequence[np.ndarray]) -> "GroupedRows":
        return cls(np.arange(len(arrays)).repeat(list(map(len, arrays))), np.concatenate(arrays))

    @classmethod
    def from_lists(cls, lists: Sequence[Sequence[int]]) -> "GroupedRows":
        return cls(
            np.arange(len(lists)).repeat(list(map(len, lists))), np.fromiter(chain.from_iterable(lists), np.int64)
        )


def _build_variant(name: str, words: list[str]) -> str:
    """Rewrite `name`: in direct order, or else without article, title, possessive, `Inc.` and a final `s`."""
    direct_name = to_direct_order(name)
    # `Acme, Inc.` is not an inverted name.
    if direct_name and not NAME_SUFFIXES.intersection(map(str.lower, split_words(direct_name)[:1])):
        return direct_name
    variant_words = split_words(name[:-2]) if name.endswith(("'s", "’s")) else words.copy()
    if len(variant_words) > 1 and variant_words[0].lower() in ARTICLES:
        del variant_words[0]
    while len(variant_words) > 1 and variant_words[0].lower() in NON_NAME_WORDS:
        del variant_words[0]
    while len(variant_words) > 1 and variant_words[-1].lower() in NAME_SUFFIXES:
        del variant_words[-1]
    variant = " ".join(variant_words)
    # English plurals and German genitives.
    if len(variant) > 3 and variant.endswith("s") and len(variant_words) == len(words):
        return variant[:-1]
    return variant


class NameAliases:
    """The alias hits of `names` and of their variants. Lists and arrays have an item for each name.

    Attributes:
        variants: One alternative way to write the name, from `_build_variant`.
        keys: The hash of the name.
        has_variant: Whether the variant's hash differs from it.
        totals: Two arrays: the total link count of the name, and that of its variant.
    """

    def __init__(self, kb: KB, names: Sequence[str]) -> None:
        self.names = names
        self.words = list(map(split_words, names))
        self.variants = list(map(_build_variant, names, self.words))
        keys = [(hash_prefixes(words) or [0])[-1] for words in self.words]
        entries = zip(names, self.variants, keys, strict=True)
        variant_keys = to_key_array(key if variant == name else hash_name(variant) for name, variant, key in entries)
        self.keys = to_key_array(keys)
        self.has_variant = variant_keys != self.keys
        self.exact_hits = kb.find_aliases(self.keys, _MAX_EXACT_HITS)
        self.variant_hits = kb.find_aliases(variant_keys * self.has_variant, _MAX_FALLBACK_HITS)
        self.totals = [
            np.bincount(hits.group_indices, hits.counts, len(names)) for hits in (self.exact_hits, self.variant_hits)
        ]


def retrieve_candidates(kb: KB, aliases: NameAliases, request: CandidateRequest) -> GroupedRows:
    """Return the distinct candidates of each name, grouped by its index in `aliases.names`."""
    link_counts = np.add(*aliases.totals).tolist()
    # Each method appends to these lists. They are truncated at the end, so an earlier method has priority.
    rows_by_name: list[list[int]] = [[] for _ in aliases.names]
    _append_rows(rows_by_name, aliases.exact_hits.group_indices, aliases.exact_hits.rows)
    _append_rows(rows_by_name, aliases.variant_hits.group_indices, aliases.variant_hits.rows)
    _append_fuzzy_hits(rows_by_name, kb, aliases, link_counts)
    _append_text_index_hits(rows_by_name, kb, aliases, link_counts, request)
    _append_nearest_neighbours(rows_by_name, kb, aliases.names, request.entity_filter)
    max_candidates = _MAX_CANDIDATES + 2 * request.min_candidates
    return GroupedRows.from_lists([list(dict.fromkeys(rows))[:max_candidates] for rows in rows_by_name])


def _append_rows(rows_by_name: list[list[int]], name_indices: np.ndarray, rows: np.ndarray) -> None:
    """`name_indices` and `rows` have the shape (hit_count,)."""
    for name_index, row in zip(name_indices.tolist(), rows.tolist(), strict=True):
        rows_by_name[name_index].append(row)


def _append_fuzzy_hits(rows_by_name: list[list[int]], kb: KB, aliases: NameAliases, link_counts: list[float]) -> None:
    """Look up the names with few links as misspellings, and then by their parts."""
    name_indices = [index for index, link_count in enumerate(link_counts) if link_count < _MIN_LINKS_TO_SKIP_TYPOS]
    if not name_indices:
        return
    query_indices, deletion_keys = hash_deletion_variants([aliases.names[index] for index in name_indices])
    key_indices, rows = kb.typos.find(deletion_keys, "row", limit=_MAX_HITS_PER_FUZZY_KEY)
    _append_rows(rows_by_name, np.array(name_indices)[query_indices[key_indices]], rows)

    partial_names = [(index, key) for index in name_indices for key in _hash_partial_names(aliases.words[index])]
    partial_keys = to_key_array(key for _, key in partial_names)
    key_indices, rows = kb.aliases.find(partial_keys, "row", limit=_MAX_HITS_PER_FUZZY_KEY)
    _append_rows(rows_by_name, np.array([index for index, _ in partial_names], np.intp)[key_indices], rows)


def _append_text_index_hits(
    rows_by_name: list[list[int]], kb: KB, aliases: NameAliases, link_counts: list[float], request: CandidateRequest
) -> None:
    """Search for the names with few links, or for all names if `request` needs more than the best entity."""
    entity_filter, min_candidates = request
    name_indices = [
        index
        for index, name in enumerate(aliases.names)
        if entity_filter or min_candidates or not _can_skip_search(name, link_counts[index])
    ]
    if not name_indices:
        return

    def run_queries(queries: list[tuple[int, Query]], query_filter: EntityFilter | None) -> None:
        results = kb.engine.search([query for _, query in queries], query_filter)
        for (name_index, _), hits in zip(queries, results, strict=True):
            rows_by_name[name_index] += hits.rows

    content_texts = _remove_stop_words(kb, [aliases.words[index] for index in name_indices])
    queries = [
        (index, query)
        for index, content_text in zip(name_indices, content_texts, strict=True)
        for query in _build_queries(aliases.names[index], content_text, link_counts[index], min_candidates)
    ]
    if entity_filter:
        filtered_limit = max(min_candidates, _MAX_FALLBACK_HITS)
        run_queries([(index, replace(query, limit=filtered_limit)) for index, query in queries], entity_filter)
    run_queries(queries, None)


def _append_nearest_neighbours(
    rows_by_name: list[list[int]], kb: KB, names: Sequence[str], entity_filter: EntityFilter | None
) -> None:
    """Search the vector index for the names that still have no candidate."""
    name_indices = [
        index for index, name in enumerate(names) if not rows_by_name[index] and len(name) >= _MIN_NEIGHBOUR_NAME_LENGTH
    ]
    if not name_indices or not kb.has_vectors:
        return
    texts = [names[index] for index in name_indices]
    points = build_query_points(NGRAM_EMBEDDING.embed_texts(texts), kb.embedding.embed_texts(texts))
    results = kb.neighbour_index.search(points, _NEIGHBOUR_COUNT, entity_filter, _NEIGHBOUR_SEARCH_BREADTH)
    for name_index, hits in zip(name_indices, results, strict=True):
        rows_by_name[name_index] += hits.rows


def _can_skip_search(name: str, link_count: float) -> bool:
    return link_count >= _MIN_LINKS_TO_SKIP_SEARCH and not name.endswith(".")


def _hash_partial_names(words: list[str]) -> list[int]:
    """Hash a name without its last one or two words, and without its first: `Senator John Kerry` may be no alias."""
    words = words[:6]
    prefix_keys = hash_prefixes(words[:-1])[-2:]
    suffix_keys = [hash_prefixes(words[start:])[-1] for start in range(1, len(words))[:2]]
    return [*prefix_keys, *suffix_keys]


def _remove_stop_words(kb: KB, word_lists: Sequence[list[str]]) -> list[str]:
    """Join each name's words, except those on most pages, which make a search slow and do not improve it."""
    word_keys = to_key_array(hash_word(word) for words in word_lists for word in words)
    weights = iter(kb.get_word_weights(word_keys).tolist())
    return [" ".join([word for word in words if next(weights) > _STOP_WORD_WEIGHT]) for words in word_lists]


def _build_queries(name: str, content_text: str, link_count: float, min_candidates: int) -> Iterator[Query]:
    """Yield one or two queries. `content_text` is `name` without stop words."""
    undotted_name = name.removesuffix(".")
    # A word with a full stop, such as `Calif.`, or a short word that is rarely linked.
    may_be_abbreviation = undotted_name != name or (link_count < 2 and len(name) <= 5)
    if may_be_abbreviation and undotted_name.isalpha() and len(undotted_name) > 2:
        yield Query(name, "prefix", _MAX_FALLBACK_HITS, weight_by_popularity=True)
    if link_count >= _MIN_LINKS_TO_REQUIRE_ALL_WORDS or undotted_name.isalnum() or not content_text:
        yield Query(name, "all", max(min_candidates, _MAX_ALL_WORDS_HITS), weight_by_popularity=True)
    else:
        yield Query(content_text, "any", max(min_candidates, _MAX_ANY_WORD_HITS))
