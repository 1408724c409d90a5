"""Generates the candidates that the ranker's second stage scores: the top ones of each name, at each mention."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from topiclink.arrays import factorize_array, get_run_start_mask
from topiclink.kb.kb import KB
from topiclink.linker.batches import CandidateBatch, MentionBatch
from topiclink.linker.candidates.source import CandidateRequest, CandidateSource
from topiclink.linker.candidates.wiki.first_stage import FirstStageRanker, TopCandidates
from topiclink.linker.candidates.wiki.mention_groups import MentionGroups, group_mentions
from topiclink.linker.candidates.wiki.retrieval import GroupedRows
from topiclink.linker.candidates.wiki.short_forms import ShortForms, find_short_forms
from topiclink.ml.activations import grouped_softmax


@dataclass(frozen=True)
class WikiCandidates(CandidateBatch):
    """Each pair of a mention and an entity repeats a top candidate of the mention's group.

    `top_indices` (pair_count,) has each pair's index in `top`. The other `top_...` arrays have the shape (top_count,).
    """

    groups: MentionGroups
    short_forms: ShortForms
    top: TopCandidates

    @property
    def kb(self) -> KB:
        return self.passages.kb

    @property
    def top_indices(self) -> np.ndarray:
        return self.name_feature_indices

    @property
    def has_context(self) -> bool:
        return len(self) > 0 and len(self.passages.tokens) > 0

    @cached_property
    def name_logits(self) -> np.ndarray:
        """The first stage's logits, of shape (pair_count,)."""
        return self.top.logits[self.top_indices]

    @cached_property
    def top_probabilities(self) -> np.ndarray:
        """The first stage's probabilities."""
        return grouped_softmax(self.top.logits, self.top.pairs.group_indices, len(self.groups.names))

    @cached_property
    def top_text_indices(self) -> np.ndarray:
        return self.groups.text_indices[self.top.pairs.group_indices]

    @cached_property
    def text_entities(self) -> tuple[GroupedRows, np.ndarray]:
        """The distinct entities of each text, and the index (top_count,) of each top candidate among them."""
        keys, entity_indices = factorize_array(GroupedRows(self.top_text_indices, self.top.pairs.rows).keys)
        return GroupedRows.from_keys(keys), entity_indices

    def average_over_group(self, values: np.ndarray) -> np.ndarray:
        """Replace each of `values` (pair_count,) by the entity's mean over all mentions of the group."""
        means = np.bincount(self.top_indices, values) / self.groups.sizes[self.top.pairs.group_indices]
        return means[self.top_indices]

    def compute_margins(self, values: np.ndarray) -> np.ndarray:
        """Return how far `values` (feature_count, pair_count) lie below the maximum for their mention."""
        is_first = get_run_start_mask(self.mention_indices)
        maxima = np.maximum.reduceat(values, is_first.nonzero()[0], axis=1)
        return maxima.take(is_first.cumsum() - 1, axis=1) - values


class WikiCandidateSource(CandidateSource[WikiCandidates]):
    def __init__(self, first_stage: FirstStageRanker) -> None:
        self._first_stage = first_stage

    def generate_candidates(self, mentions: MentionBatch, request: CandidateRequest) -> WikiCandidates:
        """`mentions` must not be empty. Its detected spans get candidates too, since they serve as context."""
        groups = group_mentions(mentions)
        short_forms = find_short_forms(groups)
        top = self._first_stage.select_top_candidates(groups.names, short_forms, request)
        mention_indices, top_indices = top.pairs.find_members(groups.group_indices)
        return WikiCandidates(
            passages=mentions.passages,
            mentions=groups.mentions,
            mention_indices=mention_indices,
            rows=top.pairs.rows[top_indices],
            name_feature_matrix=top.feature_matrix,
            name_feature_indices=top_indices,
            groups=groups,
            short_forms=short_forms,
            top=top,
        )
