"""The index of custom entities' name variants, which is searched by stems or by shared trigrams."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from topiclink.arrays import expand_ranges, get_positions_in_groups
from topiclink.kb.overlay import Overlay, get_visible_mask
from topiclink.text.ngrams import extract_ngrams

# A name's rarest trigrams are looked up until their postings reach this number for each requested match.
_POSTINGS_PER_MATCH = 200
_MIN_TRIGRAMS = 4
_MIN_RELATIVE_SCORE = 0.3
_MAX_TIES = 256


class VariantMatches(NamedTuple):
    """Name variants that match some queries. All arrays have the shape (match_count,).

    Attributes:
        group_indices: The index of the query.
        rows: The variant's entity.
        texts: The variant itself.
        kinds: Its `VariantKind`.
        counts: Its stored count, such as the number of gold texts that link it.
    """

    group_indices: np.ndarray
    rows: np.ndarray
    texts: np.ndarray
    kinds: np.ndarray
    counts: np.ndarray

    def take(self, selection: np.ndarray) -> "VariantMatches":
        return VariantMatches(*(column[selection] for column in self))

    @classmethod
    def concatenate(cls, match_sets: Sequence["VariantMatches"]) -> "VariantMatches":
        return cls(*map(np.concatenate, zip(*match_sets, strict=True)))


class NameVariantIndex:
    """Each of `layers` pairs the variant tables of a build or an overlay with the overlays that may hide its rows."""

    def __init__(self, layers: Sequence[tuple[Overlay, Sequence[Overlay]]], entity_count: int) -> None:
        self._layers = layers
        self.entity_count = entity_count

    def with_layer(self, layer: Overlay) -> "NameVariantIndex":
        return NameVariantIndex([*self._layers, (layer, ())], self.entity_count)

    def is_prefix(self, keys: np.ndarray) -> np.ndarray:
        """Return which stem `keys` may be those of a variant or of its first words."""
        return np.any([layer["stem_prefixes"].contains(keys) for layer, _ in self._layers], axis=0)

    def contains(self, keys: np.ndarray) -> np.ndarray:
        return np.any([layer["stems"].contains(keys) for layer, _ in self._layers], axis=0)

    def find_by_stems(self, keys: np.ndarray) -> VariantMatches:
        match_sets = []
        for layer, newer_overlays in self._layers:
            key_indices, positions = layer["stems"].find(keys)
            match_sets.append(_read_variants(layer, newer_overlays, key_indices, layer["stems"]["spelling"][positions]))
        return VariantMatches.concatenate(match_sets)

    def get_idf(self, keys: np.ndarray) -> np.ndarray:
        """Return the inverse frequency among the entities of each n-gram or stem in `keys`."""
        counts = sum(layer["frequencies"].get(keys, "entities")[0] for layer, _ in self._layers)
        return (1 + np.log((self.entity_count + 1) / (np.minimum(counts, self.entity_count) + 1))).astype(np.float32)

    def find_similar(self, names: Sequence[str], limit: int) -> VariantMatches:
        """Return, for each of `names`, up to `limit` variants that share most of its rare trigrams, best first."""
        name_indices, keys, weights = self._select_rare_trigrams(names, limit)
        match_sets = []
        scores = []
        for layer, newer_overlays in self._layers:
            top_variants = _find_top_variants(layer, newer_overlays, name_indices, keys, weights, limit)
            matched_name_indices, positions, layer_scores = top_variants
            match_sets.append(
                _read_variants(layer, (), matched_name_indices.astype(np.intp), positions.astype(np.intp))
            )
            scores.append(layer_scores)
        matches = VariantMatches.concatenate(match_sets)
        order = np.lexsort((matches.texts, -np.concatenate(scores), matches.group_indices))
        return matches.take(order[get_positions_in_groups(matches.group_indices[order]) < limit])

    def _select_rare_trigrams(self, names: Sequence[str], limit: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the name index, key and squared IDF of each trigram to look up, sorted by name."""
        name_indices, keys = extract_ngrams(names, (3,))
        weights = self.get_idf(keys) ** 2
        order = np.lexsort((keys, -weights, name_indices))
        name_indices, keys, weights = name_indices[order], keys[order], weights[order]
        # The IDF is inverted to a count of entities, which does not depend on the layers as that of postings would.
        costs = (self.entity_count + 1) * np.exp(1 - np.sqrt(weights, dtype=float)) - 1
        cumulative_costs = np.cumsum(costs)
        first_indices = np.searchsorted(name_indices, name_indices)
        is_within_budget = cumulative_costs - (cumulative_costs - costs)[first_indices] <= limit * _POSTINGS_PER_MATCH
        keep_mask = is_within_budget | (np.arange(len(name_indices)) - first_indices < _MIN_TRIGRAMS)
        return name_indices[keep_mask], keys[keep_mask], weights[keep_mask]


def _find_top_variants(
    layer: Overlay,
    newer_overlays: Sequence[Overlay],
    name_indices: np.ndarray,
    keys: np.ndarray,
    weights: np.ndarray,
    limit: int,
) -> np.ndarray:
    """Score the variants of one layer by their trigrams. Ties at `limit` are kept, up to `_MAX_TIES`.

    Returns:
        Shape (3, match_count): name indices, positions in the layer's variant table, and scores.
    """
    postings = layer["trigrams"]
    variants = layer["spellings"]
    starts = np.searchsorted(postings["key"], keys.astype(np.uint32), "left")
    ends = np.searchsorted(postings["key"], keys.astype(np.uint32), "right")
    accumulators = np.zeros(variants.row_count)
    results = [np.empty((3, 0))]
    trigram_groups = np.split(np.arange(len(keys)), np.flatnonzero(np.diff(name_indices)) + 1) if len(keys) else []
    for trigrams in trigram_groups:
        trigram_indices, posting_positions = expand_ranges(starts[trigrams], ends[trigrams] - starts[trigrams])
        positions = postings["spelling"][posting_positions]
        if not len(positions):
            continue
        np.add.at(accumulators, positions, weights[trigrams][trigram_indices].astype(float))
        scores = accumulators[positions] / np.sqrt(variants["trigrams"][positions] + len(trigrams), dtype=float)
        accumulators[positions] = 0
        if newer_overlays:
            scores *= get_visible_mask(variants["row"][positions], newer_overlays)
        competitive_indices = np.flatnonzero(scores > _MIN_RELATIVE_SCORE * scores.max())
        positions, first_indices = np.unique(positions[competitive_indices], return_index=True)
        scores = scores[competitive_indices[first_indices]]
        min_score = np.partition(scores, -limit)[-limit] if len(scores) > limit else 0
        top_indices = np.flatnonzero(scores >= min_score)
        if len(top_indices) > limit + _MAX_TIES:
            top_indices = top_indices[np.argsort(-scores[top_indices], kind="stable")[: limit + _MAX_TIES]]
        name_index = name_indices[trigrams[0]]
        results.append(np.array([np.full(len(top_indices), name_index), positions[top_indices], scores[top_indices]]))
    return np.hstack(results)


def _read_variants(
    layer: Overlay, newer_overlays: Sequence[Overlay], group_indices: np.ndarray, positions: np.ndarray
) -> VariantMatches:
    variants = layer["spellings"]
    is_visible = get_visible_mask(variants["row"][positions], newer_overlays)
    columns = (variants[name].take(positions[is_visible]) for name in ("row", "text", "form", "count"))
    return VariantMatches(group_indices[is_visible], *columns)
