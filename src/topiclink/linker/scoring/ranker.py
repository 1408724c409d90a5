"""The ranker: its first stage scores a name alone, and its second stage rescores the top candidates in context."""

from functools import partial
from itertools import pairwise

import numpy as np

from topiclink.arrays import counts_to_offsets, get_positions_in_groups, split_groups
from topiclink.kb.kb import KB
from topiclink.kb.schema import EntityFlag
from topiclink.linker.batches import MentionScores
from topiclink.linker.candidates.wiki.first_stage import FirstStageRanker
from topiclink.linker.candidates.wiki.source import WikiCandidates, WikiCandidateSource
from topiclink.linker.scored import Scored
from topiclink.linker.scoring.ranker_weights import RankerWeights
from topiclink.linker.scoring.wiki_features.extraction import extract_context_features
from topiclink.ml.activations import grouped_softmax
from topiclink.ml.mlp import Features

# The features that a result lists for each candidate.
SHOWN_FEATURES = (
    "prior", "exact", "spelling", "entity_links", "near_words", "wide_words", "qualifier_words", "kind_fit",
    "topic_fit", "topic_of_others", "best_shared_pages", "inherited_last", "inherited_first", "inherited_initials",
)  # fmt: skip


class Ranker:
    """Scores the entities that have link statistics. `source` generates their candidates with the first stage."""

    def __init__(self, kb: KB, weights: RankerWeights) -> None:
        self._kb = kb
        self.weights = weights
        self.source = WikiCandidateSource(FirstStageRanker(kb, weights.names))

    def score_candidates(self, candidates: WikiCandidates) -> MentionScores:
        """Return calibrated scores for each span to link."""
        logits = candidates.name_logits
        shown_features = {}
        if candidates.has_context:
            features = extract_context_features(candidates)
            # The second stage predicts a residual on the logits of the first.
            logits = logits + self.weights.context(self.weights.context.stack_features(features))
            shown_features = {name: features[name] for name in SHOWN_FEATURES}
        probabilities = grouped_softmax(logits, candidates.mention_indices, len(candidates.mentions))
        scored_lists = _split_by_mention(candidates, probabilities, shown_features)
        return [
            {span: self._remove_unlinked_custom_entities(scored_lists[index]) for span, index in index_by_span.items()}
            for index_by_span in candidates.groups.requested_indices
        ]

    def _remove_unlinked_custom_entities(self, scored: Scored) -> Scored:
        """Link statistics say nothing about a custom entity that has no links."""
        if not self._kb.overlay_metadata.own:
            return scored
        (flags,) = self._kb.columns.take(scored.rows, "flags")
        keep_mask = (flags & EntityFlag.CUSTOM == 0) | (flags & EntityFlag.LINKED > 0)
        return scored if keep_mask.all() else scored.filter_candidates(keep_mask)


def _split_by_mention(candidates: WikiCandidates, probabilities: np.ndarray, features: Features) -> list[Scored]:
    """List each mention's top candidates with their `probabilities` (pair_count,), and then its pruned ones with 0."""
    mention_indices = candidates.mention_indices
    mention_groups = candidates.groups.group_indices
    group_count = len(candidates.groups.names)
    # The stable sort keeps the top candidates of each group before its pruned ones.
    group_indices, rows = map(np.concatenate, zip(candidates.top.pairs, candidates.top.pruned, strict=True))
    order = group_indices.argsort(kind="stable")
    rows_by_group = split_groups(rows[order], group_indices[order], group_count)
    # Shape (mention_count + 1,): the range of each mention in `scores`.
    offsets = counts_to_offsets(np.bincount(group_indices, minlength=group_count)[mention_groups])
    scores = np.zeros(offsets[-1])
    scores[offsets[mention_indices] + get_positions_in_groups(mention_indices)] = probabilities
    score_ranges = pairwise(offsets.tolist())
    pair_ranges = pairwise(mention_indices.searchsorted(np.arange(len(offsets))).tolist())
    return [
        Scored(rows_by_group[group], scores[start:end], True, partial(_get_features, features, range(*pair_range)))
        for group, (start, end), pair_range in zip(mention_groups.tolist(), score_ranges, pair_ranges, strict=True)
    ]


def _get_features(features: Features, pair_indices: range, index: int) -> dict[str, float]:
    if index >= len(pair_indices):  # A pruned candidate has no context features.
        return {}
    return {name: round(float(values[pair_indices[index]]), 3) for name, values in features.items()}
