"""Pairs of a mention and a candidate entity, and what the other matches in a text say about each pair."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from topiclink.arrays import compute_group_max, get_run_start_mask
from topiclink.kb.schema import VariantKind
from topiclink.linker.batches import MentionTable
from topiclink.linker.candidates.custom.homonyms import find_positions
from topiclink.linker.candidates.custom.lookup import CUSTOM_NAME_FEATURES, HomonymGroup, NameCandidates
from topiclink.linker.candidates.custom.token_stats import TokenStats
from topiclink.ml.mlp import Features

_RARE_WORD_WEIGHT = 0.9  # A word with a higher `TokenStats.weights` is rare.


class MatchPairs(NamedTuple):
    """Parallel arrays of shape (pair_count,).

    `by_definition` marks an entity that matched the long form of an acronym in the mention. `feature_indices` index
    `MatchTable.feature_matrix`. `multiplicities` count the homonyms that each entity represents, which is 1 unless its
    group was narrowed.
    """

    mention_indices: np.ndarray
    rows: np.ndarray
    variant_kinds: np.ndarray
    by_definition: np.ndarray
    feature_indices: np.ndarray
    multiplicities: np.ndarray

    def take(self, indices: np.ndarray | slice) -> "MatchPairs":
        return MatchPairs(*(column[indices] for column in self))

    @classmethod
    def merge(cls, parts: Sequence["MatchPairs"]) -> "MatchPairs":
        """Sort by mention and row. An entity that a long form also matches keeps the long form's pair."""
        pairs = cls(*map(np.concatenate, zip(*parts, strict=True)))
        keys = pairs.mention_indices << 32 | pairs.rows
        order = np.lexsort((~pairs.by_definition, keys))
        return pairs.take(order[get_run_start_mask(keys[order])])


class GroupMatch(NamedTuple):
    """A mention that matches a large group of homonyms. `is_strong` is as in `MatchTable.find_strong_pairs`."""

    mention_index: int
    homonyms: HomonymGroup
    by_definition: bool
    feature_index: int
    is_strong: bool

    def create_pairs(self, rows: np.ndarray, multiplicities: np.ndarray) -> MatchPairs:
        """Pair the mention with `rows` (count,), which have `multiplicities` (count,)."""
        return MatchPairs(
            mention_indices=np.full(len(rows), self.mention_index),
            rows=rows,
            variant_kinds=np.full(len(rows), self.homonyms.form),
            by_definition=np.full(len(rows), self.by_definition),
            feature_indices=np.full(len(rows), self.feature_index),
            multiplicities=multiplicities,
        )


class MatchTable:
    """The candidates of all `mentions`: as `pairs`, except for large groups of homonyms, which are `group_matches`.

    `candidates` has an item for each mention as written, and then one for the long form of each mention in
    `expanded_indices` (expanded_count,).
    """

    def __init__(
        self,
        stats: TokenStats,
        mentions: MentionTable,
        candidates: Sequence[NameCandidates],
        expanded_indices: np.ndarray,
    ) -> None:
        self.stats = stats
        self.mentions = mentions
        # Mentions of one name share a `NameCandidates` object, whose matrix is included once.
        matrix_by_id = {id(result): result.feature_matrix for result in candidates}
        offset_by_id = dict(zip(matrix_by_id, np.cumsum([0, *map(len, matrix_by_id.values())]).tolist(), strict=False))
        matrix_offsets = [offset_by_id[id(result)] for result in candidates]
        self.feature_matrix = np.concatenate(list(matrix_by_id.values()))

        mention_indices = np.append(np.arange(len(mentions)), expanded_indices)
        by_definition = np.arange(len(candidates)) >= len(mentions)
        row_counts = [len(result.rows) for result in candidates]
        rows = np.concatenate([result.rows for result in candidates])
        feature_indices = np.concatenate([result.feature_indices for result in candidates])
        self.pairs = MatchPairs(
            mention_indices=mention_indices.repeat(row_counts),
            rows=rows.astype(np.int64),
            variant_kinds=np.concatenate([result.forms for result in candidates]),
            by_definition=by_definition.repeat(row_counts),
            feature_indices=feature_indices + np.repeat(matrix_offsets, row_counts),
            multiplicities=np.ones(len(rows)),
        )
        self._is_distinctive = _find_distinctive_mentions(stats, mentions)
        self.group_matches: list[GroupMatch] = []
        for index, result in enumerate(candidates):
            for homonyms in result.homonym_groups:
                match = GroupMatch(
                    mention_index=int(mention_indices[index]),
                    homonyms=homonyms,
                    by_definition=index >= len(mentions),
                    feature_index=matrix_offsets[index] + homonyms.feature_index,
                    is_strong=False,
                )
                # The entities of a group share their features, so the first one decides for all.
                is_strong = self.find_strong_pairs(match.create_pairs(homonyms.rows[:1], np.ones(1)))[0]
                self.group_matches.append(match._replace(is_strong=bool(is_strong)))

    def get_feature(self, pairs: MatchPairs, name: str) -> np.ndarray:
        """Return one of `CUSTOM_NAME_FEATURES`, of shape (pair_count,)."""
        return self.feature_matrix[pairs.feature_indices, CUSTOM_NAME_FEATURES.index(name)]

    def find_strong_pairs(self, pairs: MatchPairs) -> np.ndarray:
        """Return a mask (pair_count,) of the strong matches, which are unlikely to be coincidental.

        In a strong match, a distinctive mention (see `_find_distinctive_mentions`) has the lemmas of a whole name.
        """
        has_same_lemmas = self.get_feature(pairs, "same_lemmas") > 0
        return self._find_whole_name_pairs(pairs) & self._is_distinctive[pairs.mention_indices] & has_same_lemmas

    def _find_whole_name_pairs(self, pairs: MatchPairs) -> np.ndarray:
        """Return a mask (pair_count,) of the matches that have the stems of a whole name."""
        has_same_stems = self.get_feature(pairs, "same_stems") > 0
        return (
            (pairs.variant_kinds <= VariantKind.SHORTENED)
            & has_same_stems
            & (self.get_feature(pairs, "acronym_lowered") == 0)
        )

    def compute_relations(self, pairs: MatchPairs) -> Features:
        """Return what the other matches in its text say about each of `pairs`, as arrays of shape (pair_count,)."""
        return self._extract_coreference_features(pairs) | self._extract_overlap_features(pairs)

    def _extract_coreference_features(self, pairs: MatchPairs) -> Features:
        """Relate each pair to the strong matches in its text. The features have the shape (pair_count,)."""
        mentions = self.mentions
        mention_indices = pairs.mention_indices
        text_indices = mentions.text_indices[mention_indices]
        token_count = len(self.stats.tokens)
        token_starts = mentions.tokens.starts
        lengths = mentions.ends - mentions.starts
        # The distance to the end of the batch, or 0 for a single word. Its maximum gives the first multi-word mention.
        end_distances = (token_count - token_starts) * (mentions.tokens.ends - token_starts > 1)

        # A key has a text's index in its upper 32 bits, and an entity row in its lower 32 bits.
        keys, key_indices = np.unique(text_indices.astype(np.int64) << 32 | pairs.rows, return_inverse=True)
        is_strong = self.find_strong_pairs(pairs)
        max_lengths = compute_group_max(lengths[mention_indices] * is_strong, key_indices, len(keys))
        max_end_distances = compute_group_max(end_distances[mention_indices] * is_strong, key_indices, len(keys))
        # A strong match of a large group names all of its entities, including those that were not selected there.
        unselected_counts = np.zeros(len(self.stats.texts))
        for text_index, group_rows, group_mentions in self._list_strong_groups():
            start, end = keys.searchsorted([text_index << 32, (text_index + 1) << 32])
            selected_rows = group_rows[find_positions(group_rows, keys[start:end] & 0xFFFFFFFF)]
            indices = keys.searchsorted(text_index << 32 | selected_rows)
            max_lengths[indices] = np.maximum(max_lengths[indices], lengths[group_mentions].max())
            max_end_distances[indices] = np.maximum(max_end_distances[indices], end_distances[group_mentions].max())
            unselected_counts[text_index] += len(group_rows) - len(indices)

        has_strong_match = max_lengths > 0
        entity_counts = np.bincount(keys >> 32, has_strong_match, len(unselected_counts)) + unselected_counts
        is_named_elsewhere = max_lengths[key_indices] > lengths[mention_indices] + 1
        first_multiword_starts = token_count - max_end_distances[key_indices]
        named_candidate_counts = np.bincount(mention_indices, is_named_elsewhere, len(mentions))
        return {
            # Whether the text has a strong match of the entity that is at least two characters longer.
            "named_elsewhere": is_named_elsewhere,
            # Whether, in addition, a strong multi-word match of the entity precedes the mention.
            "named_before": is_named_elsewhere & (first_multiword_starts < token_starts[mention_indices]),
            # Whether another candidate of the mention is `named_elsewhere`.
            "rival_named": named_candidate_counts[mention_indices] > is_named_elsewhere,
            # The number of other entities with a strong match in the text.
            "matches_in_text": np.log1p(entity_counts[text_indices] - has_strong_match[key_indices]),
        }

    def _extract_overlap_features(self, pairs: MatchPairs) -> Features:
        """Return whether each pair's mention (pair_count,) is nested in a match of a whole name, or crosses one."""
        starts = self.mentions.tokens.starts
        ends = self.mentions.tokens.ends
        whole_name_counts = np.bincount(pairs.mention_indices, self._find_whole_name_pairs(pairs), len(self.mentions))
        matched_mentions = np.flatnonzero(whole_name_counts)
        # Indexed by token: the maximum end of the matches that start at it, and of those that start at or before it.
        max_end_at = compute_group_max(ends[matched_mentions], starts[matched_mentions], len(self.stats.tokens) + 1)
        max_end_up_to = np.maximum.accumulate(max_end_at)
        max_earlier_ends = np.append(0, max_end_up_to)[starts]
        is_nested = (max_earlier_ends >= ends) | (max_end_at[starts] > ends)
        is_crossing = ~is_nested & ((max_earlier_ends > starts) | (max_end_up_to[ends - 1] > ends))
        return {
            "inside_match": is_nested[pairs.mention_indices],
            "overlapping_match": is_crossing[pairs.mention_indices],
        }

    def _list_strong_groups(self) -> list[tuple[int, np.ndarray, list[int]]]:
        """For each large group that a text matches strongly: the text's index, the rows (n,) and the mentions."""
        strong_groups: dict[tuple[int, int], tuple[int, np.ndarray, list[int]]] = {}
        for match in self.group_matches:
            if match.is_strong:
                text_index = int(self.mentions.text_indices[match.mention_index])
                homonyms = match.homonyms
                _, _, mention_indices = strong_groups.setdefault(
                    (text_index, homonyms.key), (text_index, homonyms.rows, [])
                )
                mention_indices.append(match.mention_index)
        return list(strong_groups.values())


def _find_distinctive_mentions(stats: TokenStats, mentions: MentionTable) -> np.ndarray:
    """Return a mask (mention_count,) of the mentions with several words, a rare word, or an informative capital."""
    first_tokens = mentions.tokens.starts
    is_multiword = mentions.tokens.ends - first_tokens > 1
    has_informative_capital = stats.is_capitalised & ~stats.is_case_uninformative
    return is_multiword | (stats.weights[first_tokens] > _RARE_WORD_WEIGHT) | has_informative_capital[first_tokens]
