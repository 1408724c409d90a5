"""Merges the spans of custom entities with those of the detector."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from topiclink.linker.batches import MentionBatch, MentionScores
from topiclink.linker.scored import Scored
from topiclink.records import Span

_MIN_MENTION_PROBABILITY = 0.2  # For a custom entity's span to be a mention.
_MIN_DISPLACING_PROBABILITY = 0.4  # For it to displace the detector's spans that it overlaps.


def add_custom_mentions(mentions: MentionBatch, custom_scores: MentionScores) -> MentionBatch:
    """Add the spans that probably name a custom entity, in the passages whose spans are not fixed."""
    if not any(custom_scores):
        return mentions
    passages = zip(mentions.passages.inputs, mentions.spans, mentions.is_fixed, custom_scores, strict=True)
    span_lists = [
        spans if is_fixed or not scored_by_span else _merge_spans(spans, scored_by_span, len(passage.text))
        for passage, spans, is_fixed, scored_by_span in passages
    ]
    return replace(mentions, spans=span_lists)


def is_probable_mention(custom_scored: Scored | None) -> bool:
    return custom_scored is not None and custom_scored.sum_probabilities() >= _MIN_DISPLACING_PROBABILITY


def _merge_spans(detected_spans: Sequence[Span], custom_scores: Mapping[Span, Scored], text_length: int) -> list[Span]:
    """Prefer the longest probable custom span, then a detected span, then a less probable custom span."""
    probabilities = {span: scored.sum_probabilities() for span, scored in custom_scores.items()}
    probable_spans = []
    possible_spans = []
    for span, probability in probabilities.items():
        if probability >= _MIN_DISPLACING_PROBABILITY:
            probable_spans.append(span)
        elif probability >= _MIN_MENTION_PROBABILITY:
            possible_spans.append(span)
    probable_spans.sort(key=lambda span: (span.start - span.end, -probabilities[span]))
    possible_spans.sort(key=lambda span: -probabilities[span])
    return remove_overlapping_spans([*probable_spans, *detected_spans, *possible_spans], text_length)


def remove_overlapping_spans(spans: Sequence[Span], text_length: int) -> list[Span]:
    """Select non-overlapping `spans` greedily, in priority order, and return them sorted by start offset."""
    is_covered = bytearray(text_length)
    selected_spans = []
    for span in spans:
        if is_covered.find(1, span.start, span.end) < 0:
            is_covered[span.start : span.end] = b"\1" * (span.end - span.start)
            selected_spans.append(span)
    return sorted(selected_spans)
