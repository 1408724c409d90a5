"""Looks up the custom entities that a name may refer to, with the features that depend only on the name."""

import re
from collections.abc import Iterator, Sequence
from enum import IntEnum
from functools import partial
from itertools import pairwise, repeat
from typing import NamedTuple

import numpy as np
from xxhash import xxh3_64_intdigest

from topiclink.arrays import compute_group_max, get_positions_in_groups
from topiclink.batching import batched
from topiclink.kb.kb import KB
from topiclink.kb.language_stats.stats import LanguageStats
from topiclink.kb.name_variants import NameVariantIndex, VariantMatches
from topiclink.kb.schema import VariantKind
from topiclink.linker.candidates.custom.similarity import (
    SIMILARITY_FEATURES,
    NameComparison,
    SpellingDifferences,
    compare_spellings,
)
from topiclink.linker.candidates.source import NameCache
from topiclink.ml.mlp import Features
from topiclink.text.hashing import to_key_array
from topiclink.text.languages import ARTICLES, NAME_SUFFIXES
from topiclink.text.stemming import hash_stems
from topiclink.text.titles import remove_life_dates, remove_qualifier, to_direct_order
from topiclink.text.words import split_words

# Model files store these names. `_aggregate_variants` explains those that follow `SIMILARITY_FEATURES`.
CUSTOM_NAME_FEATURES = (
    *SIMILARITY_FEATURES, *(f"is_{kind.name.lower()}" for kind in VariantKind),
    "rewritten", "taught_uses", "taught_share",
    "pooled_covered", "second_cosine", "near_spellings", "cosine_behind", "pooled_behind",
)  # fmt: skip
# More entities than this that match a name in the same way form a `HomonymGroup`, which is narrowed before scoring.
MAX_SCORED_HOMONYMS = 100
_MAX_CACHED_NAMES = 50_000
_NAME_BATCH_SIZE = 500
_POSSESSIVE = re.compile(r"['’]s?$")
_MIN_FUZZY_LENGTH = 4
_MIN_TYPO_COSINE = 0.5
# An entity may match with several variants, so more variants are retrieved than candidates are kept.
_VARIANTS_PER_FUZZY_CANDIDATE = 4


class SearchDepth(IntEnum):
    """The number of fuzzy matches to retrieve for a name: none, a few misspellings, or the nearest names."""

    STEMS = 0
    TYPOS = 3
    NEAREST = 16


class HomonymGroup(NamedTuple):
    """Ascending entity `rows` (entity_count,) that share one feature vector.

    `form` is the `VariantKind` that they matched with, `feature_index` their row of `NameCandidates.feature_matrix`,
    and `key` a hash of `rows`.
    """

    rows: np.ndarray
    form: int
    feature_index: int
    key: int


class NameCandidates(NamedTuple):
    """The candidates of one name, except those in `homonym_groups`.

    `rows`, `forms` (the `VariantKind`) and `feature_indices` have the shape (row_count,). Homonyms share a row of
    `feature_matrix`, which has the shape (vector_count, len(CUSTOM_NAME_FEATURES)).
    """

    rows: np.ndarray
    forms: np.ndarray
    feature_indices: np.ndarray
    feature_matrix: np.ndarray
    homonym_groups: tuple[HomonymGroup, ...] = ()


class _NormalisedName(NamedTuple):
    text: str
    is_rewritten: bool


class _ComparedMatches(NamedTuple):
    """Variant `matches` with their string similarities.

    A pair is a distinct combination of a name and a variant's text, so homonyms share one and are compared once.
    A candidate is a distinct combination of a name and an entity. Both are numbered in the order of the names.

    Attributes:
        is_stem_match: Shape (match_count,). False for a match from the fuzzy search.
        pair_indices: Shape (match_count,).
        candidate_indices: Shape (match_count,).
        pair_name_indices: Shape (pair_count,). The index of each pair's name.
        differences: Shape (pair_count, len(SpellingDifferences._fields)).
        exactness: Shape (pair_count,). From 0 for different stems to 4 for identical words.
        comparison: The character n-gram comparison of the pairs.
    """

    matches: VariantMatches
    is_stem_match: np.ndarray
    pair_indices: np.ndarray
    candidate_indices: np.ndarray
    pair_name_indices: np.ndarray
    differences: np.ndarray
    exactness: np.ndarray
    comparison: NameComparison


class NameLookup:
    """Finds the candidates of names in a `NameVariantIndex`, and caches them."""

    def __init__(self, kb: KB, name_variants: NameVariantIndex, language_stats: LanguageStats) -> None:
        self._language = kb.language
        self._name_variants = name_variants
        self._language_stats = language_stats
        self._cache: NameCache[NameCandidates] = NameCache(_MAX_CACHED_NAMES)

    def find_candidates(self, queries: Sequence[tuple[str, int]], *, always_fuzzy: bool) -> list[NameCandidates]:
        """Look up pairs of a name and a depth. An exact full name suppresses fuzzy matches, unless `always_fuzzy`."""
        results = {}
        for depth in {depth for _, depth in queries}:
            names = [name for name, name_depth in queries if name_depth == depth]
            compute = partial(self._find_uncached, depth=depth, always_fuzzy=always_fuzzy)
            results[depth] = iter(self._cache.get_or_compute(names, (depth, always_fuzzy), compute))
        return [next(results[depth]) for _, depth in queries]

    def _find_uncached(self, names: list[str], depth: int, always_fuzzy: bool) -> Iterator[NameCandidates]:
        """Names that differ only in what normalising removes, such as life dates, share their candidates."""
        compute = partial(self._find_normalised, depth=depth, always_fuzzy=always_fuzzy)
        for batch in batched(names, _NAME_BATCH_SIZE):
            yield from self._cache.get_or_compute(self._normalise_names(batch, depth), (depth, always_fuzzy), compute)

    def _normalise_names(self, names: Sequence[str], depth: int) -> list[_NormalisedName]:
        """Replace each name by its first rewrite that has the stems of an entity's full name, if there is one."""
        rewrite_lists = [_list_rewrites(name) if depth > SearchDepth.TYPOS else [name] for name in names]
        key_by_rewrite = {
            rewrite: self._compute_stem_key(rewrite)
            for rewrites in rewrite_lists
            if len(rewrites) > 1
            for rewrite in rewrites
        }
        distinct_keys = np.unique(to_key_array(key_by_rewrite.values()))
        matches = self._name_variants.find_by_stems(distinct_keys)
        is_full_name = matches.kinds <= VariantKind.SHORTENED
        full_name_keys = set(distinct_keys[matches.group_indices[is_full_name]].tolist())
        normalised_names = []
        for name, rewrites in zip(names, rewrite_lists, strict=True):
            text = next((rewrite for rewrite in rewrites if key_by_rewrite.get(rewrite) in full_name_keys), rewrites[0])
            normalised_names.append(_NormalisedName(text, is_rewritten=text != name))
        return normalised_names

    def _compute_stem_key(self, name: str) -> int:
        return hash_stems(split_words(name), self._language)

    def _find_normalised(
        self, normalised_names: list[_NormalisedName], depth: int, always_fuzzy: bool
    ) -> Iterator[NameCandidates]:
        names = [name.text for name in normalised_names]
        stem_matches = self._name_variants.find_by_stems(to_key_array(map(self._compute_stem_key, names)))
        fuzzy_indices = self._select_fuzzy_queries(names, stem_matches, depth, always_fuzzy)
        fuzzy_names = [names[index] for index in fuzzy_indices]
        fuzzy_matches = self._name_variants.find_similar(fuzzy_names, _VARIANTS_PER_FUZZY_CANDIDATE * depth)
        fuzzy_matches = fuzzy_matches._replace(group_indices=fuzzy_indices[fuzzy_matches.group_indices])
        matches = VariantMatches.concatenate([stem_matches, fuzzy_matches])
        if not len(matches.rows):
            feature_matrix = np.empty((0, len(CUSTOM_NAME_FEATURES)), np.float32)
            no_candidates = NameCandidates(matches.rows, matches.kinds, matches.group_indices, feature_matrix)
            return repeat(no_candidates, len(names))
        is_stem_match = np.arange(len(matches.rows)) < len(stem_matches.rows)
        return self._build_candidates(normalised_names, self._compare_matches(names, matches, is_stem_match), depth)

    def _select_fuzzy_queries(
        self, names: list[str], stem_matches: VariantMatches, depth: int, always_fuzzy: bool
    ) -> np.ndarray:
        """Return the indices (query_count,) of the `names` that need a fuzzy search."""
        if depth <= SearchDepth.TYPOS:
            # A detected name gets fuzzy matches only if it has no stem match.
            has_stem_match = np.bincount(stem_matches.group_indices, minlength=len(names)) > 0
            is_ineligible = np.array([not depth or len(name) < _MIN_FUZZY_LENGTH for name in names])
            return np.flatnonzero(~(has_stem_match | is_ineligible))
        if always_fuzzy:
            return np.arange(len(names))
        # A user-provided name gets them unless it equals an entity's name or alias, ignoring case.
        listed_matches = stem_matches.take(stem_matches.kinds <= VariantKind.ALIAS)
        has_same_letters = [
            compare_spellings(names[name_index], variant, self._language).same_letters
            for name_index, variant in zip(listed_matches.group_indices, listed_matches.texts, strict=True)
        ]
        return np.flatnonzero(np.bincount(listed_matches.group_indices, has_same_letters, len(names)) == 0)

    def _compare_matches(
        self, names: list[str], matches: VariantMatches, is_stem_match: np.ndarray
    ) -> _ComparedMatches:
        """Compare `matches` with the `names` that retrieved them. `is_stem_match` has the shape (match_count,)."""
        id_by_text: dict[str, int] = {}
        name_ids = np.array([id_by_text.setdefault(name, len(id_by_text)) for name in names], np.int64)
        variants = matches.texts.tolist()
        variant_ids = np.array([id_by_text.setdefault(variant, len(id_by_text)) for variant in variants], np.int64)
        texts = list(id_by_text)

        # A key has the name's index in its upper 32 bits, and a text id or an entity row in its lower 32 bits.
        name_bits = matches.group_indices.astype(np.int64) << 32
        pair_keys, pair_indices = np.unique(name_bits | variant_ids, return_inverse=True)
        _, candidate_indices = np.unique(name_bits | matches.rows, return_inverse=True)
        pair_name_indices = pair_keys >> 32
        pair_name_ids = name_ids[pair_name_indices]
        pair_variant_ids = pair_keys & 0xFFFFFFFF

        differences = np.zeros((len(pair_keys), len(SpellingDifferences._fields)), np.float32)
        for pair_index in np.unique(pair_indices[is_stem_match]).tolist():
            name = texts[pair_name_ids[pair_index]]
            variant = texts[pair_variant_ids[pair_index]]
            differences[pair_index] = compare_spellings(name, variant, self._language)
        columns = SpellingDifferences(*differences.T)
        exactness = np.sum(
            [columns.same_stems, columns.identical, columns.same_letters, columns.same_but_accents], axis=0
        )
        # With the same stems, `differences` describe the pair fully, so the variant is compared with itself.
        query_ids = np.where(columns.same_stems, pair_variant_ids, pair_name_ids)
        comparison = NameComparison(texts, query_ids, pair_variant_ids, self._name_variants)
        return _ComparedMatches(
            matches,
            is_stem_match,
            pair_indices,
            candidate_indices,
            pair_name_indices,
            differences,
            exactness,
            comparison,
        )

    def _build_candidates(
        self, names: list[_NormalisedName], compared: _ComparedMatches, depth: int
    ) -> Iterator[NameCandidates]:
        """Yield the candidates of each of `names`. An entity is represented by its best-matching variant."""
        best_matches, features = _aggregate_variants(names, compared)
        kept_candidates = _prune_candidates(compared, best_matches, features["pooled_covered"], depth)
        kept_matches = best_matches[kept_candidates]
        feature_matrix, feature_indices, vector_name_indices = self._build_feature_matrix(
            compared, kept_matches, {feature: values[kept_candidates] for feature, values in features.items()}
        )

        name_boundaries = np.arange(len(names) + 1)
        candidate_offsets = np.searchsorted(compared.matches.group_indices[kept_matches], name_boundaries).tolist()
        vector_offsets = np.searchsorted(vector_name_indices, name_boundaries).tolist()
        rows = compared.matches.rows[kept_matches].astype(np.int64)
        variant_kinds = compared.matches.kinds[kept_matches]
        for (start, end), (vector_start, vector_end) in zip(
            pairwise(candidate_offsets), pairwise(vector_offsets), strict=True
        ):
            candidates = NameCandidates(
                rows[start:end],
                variant_kinds[start:end],
                feature_indices[start:end] - vector_start,
                feature_matrix[vector_start:vector_end],
            )
            yield _split_homonym_groups(candidates) if len(candidates.rows) > MAX_SCORED_HOMONYMS else candidates

    def _build_feature_matrix(
        self, compared: _ComparedMatches, match_indices: np.ndarray, candidate_features: Features
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Add the expensive similarity features, once for each distinct feature vector, which homonyms share.

        `match_indices`, the candidates' best matches, and `candidate_features` have the shape (candidate_count,).

        Returns:
            The matrix (vector_count, len(CUSTOM_NAME_FEATURES)), each candidate's row in it (candidate_count,), and
            each row's name index (vector_count,), ascending.
        """
        vectors = np.column_stack([compared.pair_indices[match_indices], *candidate_features.values()])
        distinct_vectors, feature_indices = np.unique(vectors, axis=0, return_inverse=True)
        pair_indices = distinct_vectors[:, 0].astype(int)
        features = dict(zip(candidate_features, distinct_vectors.T[1:], strict=True))
        if len(match_indices):
            features |= dict(zip(SpellingDifferences._fields, compared.differences[pair_indices].T, strict=True))
            features |= compared.comparison.extract_features(pair_indices, self._language_stats, self._language)
        feature_matrix = np.array([features.get(feature, ()) for feature in CUSTOM_NAME_FEATURES], np.float32).T
        return feature_matrix, feature_indices, compared.pair_name_indices[pair_indices]


def _aggregate_variants(names: list[_NormalisedName], compared: _ComparedMatches) -> tuple[np.ndarray, Features]:
    """Return the index of each candidate's best match, and features of all its matches. Shapes: (candidate_count,)."""
    matches = compared.matches
    pair_indices = compared.pair_indices
    candidate_indices = compared.candidate_indices
    cosines = compared.comparison.cosines[pair_indices]
    order = np.lexsort((matches.kinds, -cosines, -compared.exactness[pair_indices], candidate_indices))
    ranks = get_positions_in_groups(candidate_indices[order])
    best_matches = order[ranks == 0]
    differs_from_best = pair_indices[order] != pair_indices[best_matches][candidate_indices[order]]
    other_matches = order[(ranks > 0) & differs_from_best]

    candidate_count = len(best_matches)
    name_indices = matches.group_indices[best_matches]
    best_kinds = matches.kinds[best_matches]
    best_cosines = cosines[best_matches]
    other_cosines = cosines[other_matches]
    other_candidates = candidate_indices[other_matches]
    coverage = compared.comparison.compute_pooled_coverage(pair_indices, candidate_indices)
    gold_counts = np.bincount(candidate_indices, matches.counts * compared.is_stem_match)
    return best_matches, {
        **{f"is_{kind.name.lower()}": best_kinds == kind for kind in VariantKind},
        # Whether one of `_list_rewrites` was looked up instead of the name as written.
        "rewritten": np.array([name.is_rewritten for name in names])[name_indices],
        # How often the user's gold links the name to the entity, and the smoothed fraction of the name's gold links.
        "taught_uses": np.log1p(gold_counts),
        "taught_share": gold_counts / (np.bincount(name_indices, gold_counts)[name_indices] + 0.5),
        # The IDF-weighted fraction of the name's n-grams that occur in any matched variant of the entity.
        "pooled_covered": coverage,
        # The maximum cosine, and the sum of squared cosines, of the entity's variants other than the best.
        "second_cosine": compute_group_max(other_cosines, other_candidates, candidate_count),
        "near_spellings": np.log1p(np.bincount(other_candidates, other_cosines**2, candidate_count)),
        # The margins to the highest cosine and the highest coverage among the name's candidates.
        "cosine_behind": compute_group_max(best_cosines, name_indices, len(names))[name_indices] - best_cosines,
        "pooled_behind": compute_group_max(coverage, name_indices, len(names))[name_indices] - coverage,
    }


def _prune_candidates(
    compared: _ComparedMatches, best_matches: np.ndarray, coverage: np.ndarray, depth: int
) -> np.ndarray:
    """Keep all candidates that have the name's stems, and the `depth` best fuzzy ones of each name.

    `best_matches` and the pooled `coverage` have the shape (candidate_count,). Returns candidate indices (kept_count,),
    sorted by name.
    """
    name_indices = compared.matches.group_indices[best_matches]
    pair_indices = compared.pair_indices[best_matches]
    has_same_stems = compared.exactness[pair_indices] > 0
    cosines = compared.comparison.cosines[pair_indices]
    # Within a name, the fuzzy candidates come first, by descending similarity.
    order = np.lexsort((-(cosines + coverage / 2) * ~has_same_stems, has_same_stems, name_indices))
    is_top_fuzzy = get_positions_in_groups(name_indices[order]) < depth
    if depth <= SearchDepth.TYPOS:
        is_top_fuzzy &= cosines[order] > _MIN_TYPO_COSINE
    return order[has_same_stems[order] | is_top_fuzzy]


def _split_homonym_groups(candidates: NameCandidates) -> NameCandidates:
    """Move the entities that share a feature vector into a `HomonymGroup` if they exceed `MAX_SCORED_HOMONYMS`."""
    rows, variant_kinds, feature_indices, feature_matrix, _ = candidates
    is_large_group = np.bincount(feature_indices) > MAX_SCORED_HOMONYMS
    groups = []
    for feature_index in np.flatnonzero(is_large_group).tolist():
        is_member = feature_indices == feature_index
        member_rows = np.sort(rows[is_member])
        variant_kind = int(variant_kinds[is_member][0])
        groups.append(HomonymGroup(member_rows, variant_kind, feature_index, xxh3_64_intdigest(member_rows.tobytes())))
    keep_mask = ~is_large_group[feature_indices]
    return NameCandidates(
        rows[keep_mask], variant_kinds[keep_mask], feature_indices[keep_mask], feature_matrix, tuple(groups)
    )


def _list_rewrites(name: str) -> list[str]:
    """Return `name` and its rewrites: without life dates, in direct order, and without article, possessive or `Inc.`"""
    undated_name = remove_life_dates(name)
    words = _POSSESSIVE.sub("", remove_qualifier(undated_name)).split()
    if len(words) > 1 and words[0].lower() in ARTICLES:
        del words[0]
    if len(words) > 1 and words[-1].lower().strip(".") in NAME_SUFFIXES:
        del words[-1]
    stripped_name = " ".join(words).rstrip(",")
    direct_name = to_direct_order(undated_name) if undated_name.count(",") == 1 else None
    return list(dict.fromkeys(filter(None, [name, undated_name, direct_name, stripped_name]))) or [name]
