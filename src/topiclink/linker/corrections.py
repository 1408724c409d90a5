"""Applies a user's corrections, which overrule every strategy."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from topiclink.formats.entities.corrections import ALWAYS_RULE
from topiclink.kb.corrections import load_corrections
from topiclink.kb.kb import KB
from topiclink.linker.batches import MentionBatch, MentionScores, PassageBatch
from topiclink.linker.detection.merging import is_probable_mention, remove_overlapping_spans
from topiclink.linker.rules import Effect, Rule, RuleIndex, RuleMatcher
from topiclink.linker.scored import Scored
from topiclink.records import Span
from topiclink.text.hashing import hash_name, hash_prefixes, iterate_phrases, to_key_array
from topiclink.text.stemming import stem_word
from topiclink.text.words import split_words


class Corrections:
    def __init__(self, kb: KB) -> None:
        self._kb = kb
        corrections = load_corrections(kb.generation)
        rules: dict[int, list[Rule]] = defaultdict(list)
        rows = kb.resolve([correction.id for correction in corrections])
        for sequence_number, (correction, row) in enumerate(zip(corrections, rows, strict=True)):
            # A rule about a removed entity is inactive until the entity is added again.
            if row is not None or not correction.id:
                near_stems = frozenset(stem_word(word, kb.language) for word in correction.context_words)
                rules[hash_name(correction.name)].append(Rule(correction, row, near_stems, sequence_number))
        self._rules = RuleIndex(rules)
        forced_names = [correction.name for correction in corrections if correction.rule == ALWAYS_RULE]
        prefix_keys = (key for name in forced_names for key in hash_prefixes(split_words(name)))
        self._prefix_keys = np.unique(to_key_array(prefix_keys))

    def add_forced_mentions(self, mentions: MentionBatch, custom_scores: MentionScores) -> MentionBatch:
        """Add the names of `always` rules as mentions, unless they are part of a longer known name."""
        if not len(self._prefix_keys):
            return mentions
        span_lists = [
            spans if is_fixed else self._add_forced_spans(mentions.passages, index, spans, custom_scores[index])
            for index, (spans, is_fixed) in enumerate(zip(mentions.spans, mentions.is_fixed, strict=True))
        ]
        return replace(mentions, spans=span_lists)

    def apply_corrections(self, mentions: MentionBatch, scores: MentionScores) -> MentionScores:
        """Replace the candidates of each span that an `always` rule matches, and remove those of `never` rules."""
        if not self._rules:
            return scores
        corrected_scores = []
        for passage, scored_by_span in zip(mentions.passages.inputs, scores, strict=True):
            matcher = RuleMatcher(self._rules, passage.text, self._kb.language)
            corrected_scores.append(
                {span: _apply_effect(scored, matcher.get_effect(span)) for span, scored in scored_by_span.items()}
            )
        return corrected_scores

    def _add_forced_spans(
        self, passages: PassageBatch, text_index: int, spans: Sequence[Span], custom_scores: Mapping[Span, Scored]
    ) -> Sequence[Span]:
        text = passages.inputs[text_index].text
        matcher = RuleMatcher(self._rules, text, self._kb.language)
        phrases = self._find_prefix_phrases(passages, text_index)
        forced_spans = [span for phrase in phrases for span in matcher.find_forced_spans(phrase)]
        if not forced_spans:
            return spans
        name_keys = to_key_array(hash_name(passages.get_name(text_index, span)) for span in spans)
        _, alias_flags = self._kb.get_alias_stats(name_keys)
        known_spans = [
            span
            for span, flags in zip(spans, alias_flags, strict=True)
            if flags > 0 or is_probable_mention(custom_scores.get(span))
        ]
        longest_first = sorted([*forced_spans, *known_spans], key=lambda span: span.start - span.end)
        return remove_overlapping_spans([*longest_first, *spans], len(text))

    def _find_prefix_phrases(self, passages: PassageBatch, text_index: int) -> list[Span]:
        """Return the phrases of a passage whose words start the name of an `always` rule."""
        tokens = passages.tokens
        token_slice = slice(*passages.token_offsets[text_index : text_index + 2])
        starts = tokens.starts[token_slice] - tokens.text_offsets[text_index]
        ends = tokens.ends[token_slice] - tokens.text_offsets[text_index]
        if not len(starts):
            return []
        return [
            Span(int(starts[first]), int(ends[first + length - 1]))
            for length, first_indices, keys in iterate_phrases(tokens.keys[token_slice], self._is_prefix)
            for first in first_indices[self._is_prefix(keys)].tolist()
        ]

    def _is_prefix(self, keys: np.ndarray) -> np.ndarray:
        """Return a mask (key_count,) of the phrase `keys` (key_count,) that start the name of an `always` rule."""
        return self._prefix_keys.take(self._prefix_keys.searchsorted(keys), mode="clip") == keys


def _apply_effect(scored: Scored, effect: Effect) -> Scored:
    forced_row, forbidden_rows = effect
    if forced_row is not None:
        scored = Scored(np.array([forced_row]), np.ones(1), scored.calibrated, lambda _: {"correction": 1})
    if forbidden_rows:
        is_allowed = np.array([row not in forbidden_rows for row in np.asarray(scored.rows).tolist()], bool)
        scored = scored.filter_candidates(is_allowed & (None not in forbidden_rows))
    return scored
