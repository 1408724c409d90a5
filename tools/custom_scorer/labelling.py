"""Label the mentions that a simulated KB matches in a wiki's texts, by distant supervision from the wiki's links."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from tools.custom_scorer.wiki_texts import has_capitalised_neighbour
from topiclink.kb.kb import KB
from topiclink.kb.schema import EntityFlag
from topiclink.linker.scoring.custom_features.extraction import CandidateFeatures
from topiclink.records import Span
from topiclink.text.hashing import hash_name, to_key_array
from topiclink.text.lemmas import lemmatize_name
from topiclink.training.custom_scorer import NIL, LabelledText, WeightedLabel

# An entity is a concept if more than this fraction of its links are in lower case.
MIN_CONCEPT_LOWER_CASE_FRACTION = 0.4
# The weight of a label that is inferred from link statistics. That of a link is 1.
_INFERRED_WEIGHT = 0.5
# With enough links, an unlinked name's label follows from its prior: the fraction of them that point to a candidate.
_MIN_LINK_COUNT = 3
_MIN_POSITIVE_PRIOR = 0.75
_MAX_NEGATIVE_PRIOR = 0.15
_MAX_LINK_TARGETS = 50
_PARTIAL_NAME_FEATURES = ("is_last", "is_first", "is_initials")
_USED_FEATURES = (
    "same_stems",
    "same_lemmas",
    "acronym_lowered",
    *_PARTIAL_NAME_FEATURES,
    "inside_match",
    "subject",
    "initial",
    "proper_share",
)


class _LinkCounts(NamedTuple):
    """The number of a wiki's links with one anchor, by target and in total."""

    by_id: dict[str, int]
    total: int


class WikiLabeller:
    """Labels a mention by the link at its span or, if there is none, by the usual target of its name in the wiki.

    `texts` are in their original case. `genuine_ids` are the simulated KB's entities that have their real names.
    A weight of 0 excludes a mention whose label is uncertain.
    """

    def __init__(self, kb: KB, texts: list[LabelledText], genuine_ids: set[str]) -> None:
        self._kb = kb
        self._texts = texts
        self._genuine_ids = genuine_ids
        self._get_link_counts = lru_cache(maxsize=None)(self._read_link_counts)

    def __call__(
        self, text_index: int, span: Span, candidates: CandidateFeatures, candidate_slice: slice
    ) -> WeightedLabel:
        """Label the mention at `span`, whose candidates are at `candidate_slice` of `candidates`."""
        text, labels, _ = self._texts[text_index]
        candidate_ids = [record.id for record in candidates.records[candidate_slice]]
        features = {name: candidates.features[name][candidate_slice] for name in _USED_FEATURES}
        full_match_mask = features["same_stems"] * (1 - sum(features[name] for name in _PARTIAL_NAME_FEATURES))
        full_match_ids = [
            entity_id
            for entity_id, is_full_match in zip(candidate_ids, full_match_mask, strict=True)
            if is_full_match and entity_id in self._genuine_ids
        ]
        if span in labels:
            target_id = labels[span]
            is_reliable = target_id in candidate_ids or not full_match_ids or not self._may_be_redirect(target_id)
            return WeightedLabel(target_id, float(is_reliable))
        overlapping_links = [link for link in labels if link.start < span.end and span.start < link.end]
        if overlapping_links:
            link = overlapping_links[0]
            # `Obama` is acceptable for `President Obama`, and `cancer` may be a vocabulary's best for `skin cancer`.
            is_broader_term = features["subject"].any() and text[link.start : link.end].islower()
            is_acceptable = labels[link] in candidate_ids or is_broader_term
            return WeightedLabel(NIL, float(features["inside_match"][0] or not is_acceptable))
        if self._genuine_ids.isdisjoint(candidate_ids):
            return WeightedLabel(NIL, _INFERRED_WEIGHT)
        is_linked_elsewhere = not set(labels.values()).isdisjoint(candidate_ids)
        return self._label_unlinked_mention(text, span, is_linked_elsewhere, full_match_ids, features)

    def _label_unlinked_mention(
        self,
        text: str,
        span: Span,
        is_linked_elsewhere: bool,
        full_match_ids: list[str],
        features: dict[str, np.ndarray],
    ) -> WeightedLabel:
        """`is_linked_elsewhere` says that `text` links to a candidate. `features` have the shape (candidate_count,)."""
        if features["inside_match"][0]:
            return WeightedLabel(NIL, _INFERRED_WEIGHT)
        name = text[span.start : span.end]
        is_initial_common_word = features["initial"][0] and features["proper_share"][0] < 0.2 and name[1:].islower()
        is_lower_case = name.islower() or bool(is_initial_common_word)
        if not is_lower_case and has_capitalised_neighbour(text, span):
            return WeightedLabel(NIL, 0)
        if is_lower_case and not any(map(self._is_concept, full_match_ids)):
            return WeightedLabel(NIL, _INFERRED_WEIGHT / 2)

        link_counts = self._get_link_counts(name, is_lower_case)
        if link_counts.total < _MIN_LINK_COUNT and is_lower_case:
            link_counts = self._get_link_counts(lemmatize_name(name.lower(), self._kb.language), is_lower_case)
        if link_counts.total >= _MIN_LINK_COUNT:
            best_id = max(full_match_ids, key=lambda entity_id: link_counts.by_id.get(entity_id, 0), default=NIL)
            prior = link_counts.by_id.get(best_id, 0) / link_counts.total
            if prior >= _MIN_POSITIVE_PRIOR:
                return WeightedLabel(best_id, _INFERRED_WEIGHT)
            is_negative = prior <= _MAX_NEGATIVE_PRIOR
        else:
            is_negative = not (
                full_match_ids and features["same_lemmas"].any() and not features["acronym_lowered"].all()
            )
        return WeightedLabel(NIL, _INFERRED_WEIGHT if is_negative and not is_linked_elsewhere else 0)

    def _read_link_counts(self, name: str, is_lower_case: bool) -> _LinkCounts:
        """Count the links whose anchor is `name` in the same case: lower, upper or capitalised."""
        hits = self._kb.find_aliases(to_key_array([hash_name(name)]), _MAX_LINK_TARGETS)
        if is_lower_case:
            counts = hits.lower
        elif name.isupper():
            counts = hits.upper
        else:
            counts = hits.counts - hits.lower
        return _LinkCounts(dict(zip(map(str, hits.rows.tolist()), counts.tolist(), strict=True)), int(counts.sum()))

    def _is_concept(self, entity_id: str) -> bool:
        link_counts, lower_case_counts = self._kb.columns.take(np.array([int(entity_id)]), "links", "lower")
        return bool(lower_case_counts[0] > MIN_CONCEPT_LOWER_CASE_FRACTION * link_counts[0])

    def _may_be_redirect(self, entity_id: str) -> bool:
        """A partial dump lacks most redirects, so a title with no page and no piped link may be another entity's."""
        if entity_id == NIL:
            return False
        piped_link_counts, flags = self._kb.columns.take(np.array([int(entity_id)]), "piped", "flags")
        return not piped_link_counts[0] and not flags[0] & EntityFlag.PAGE
