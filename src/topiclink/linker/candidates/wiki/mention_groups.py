"""Groups the mentions of one name in one text, which share their candidates."""

from dataclasses import dataclass
from functools import cached_property
from itertools import count

import numpy as np

from topiclink.arrays import factorize, factorize_array
from topiclink.linker.batches import MentionBatch, MentionTable, PassageBatch
from topiclink.records import Span
from topiclink.text.batch import TokenSpans

_MAX_ACRONYM_LENGTH = 4  # A longer name in capitals is treated as ordinary words.


@dataclass(frozen=True)
class MentionGroups:
    """The spans to link and the detected ones, in text order. Groups are numbered by their first mention.

    Attributes:
        is_detected_name: Shape (mention_count,). Whether the detector classified all tokens of a mention as names.
        group_indices: Shape (mention_count,).
        names: The name of each group.
        text_indices: Shape (group_count,).
        requested_indices: For each passage, the mention index of each span to link, in the order of those spans.
    """

    passages: PassageBatch
    mentions: MentionTable
    is_detected_name: np.ndarray
    group_indices: np.ndarray
    names: list[str]
    text_indices: np.ndarray
    requested_indices: list[dict[Span, int]]

    @cached_property
    def sizes(self) -> np.ndarray:
        """The number of mentions in each group, of shape (group_count,)."""
        return np.bincount(self.group_indices)

    @cached_property
    def first_mentions(self) -> np.ndarray:
        """The index of each group's first mention, of shape (group_count,)."""
        return np.maximum.accumulate(self.group_indices).searchsorted(np.arange(len(self.names)))

    @cached_property
    def nonempty_tokens(self) -> TokenSpans:
        """`mentions.tokens`, except that an empty span gets one token, from its own text if that has any."""
        last_tokens = np.maximum(self.passages.token_offsets[1:] - 1, 0)[self.mentions.text_indices]
        starts = np.minimum(self.mentions.tokens.starts, last_tokens)
        return TokenSpans(starts, np.maximum(self.mentions.tokens.ends, starts + 1))


def group_mentions(mentions: MentionBatch) -> MentionGroups:
    """Group the spans to link and the detected spans by text and name. A passage with no span to link is skipped."""
    passages = mentions.passages
    span_lists = [
        sorted({*spans, *detected_spans}) if spans else []
        for spans, detected_spans in zip(mentions.spans, mentions.detected_spans, strict=True)
    ]
    table = MentionTable.from_span_lists(passages.tokens, span_lists)
    name_token_counts = table.tokens.sum_values(mentions.name_tokens.get_coverage_mask(len(passages.tokens)))
    is_detected_name = (name_token_counts == table.token_counts) & (table.token_counts > 0)
    raw_names = [passages.get_name(text_index, span) for text_index, spans in enumerate(span_lists) for span in spans]
    names = [
        _restore_case(name) if is_name else name
        for name, is_name in zip(raw_names, is_detected_name.tolist(), strict=True)
    ]
    distinct_names, name_indices = factorize(names)
    # A key has the text's index in its upper 32 bits, and the name's index in its lower 32 bits.
    keys, group_indices = factorize_array(table.text_indices << 32 | name_indices)
    group_names = [distinct_names[index] for index in (keys & 0xFFFFFFFF).tolist()]

    mention_indices = count()
    requested_indices = []
    for all_spans, requested_spans in zip(span_lists, mentions.spans, strict=True):
        index_by_span = dict(zip(all_spans, mention_indices, strict=False))
        requested_indices.append({span: index_by_span[span] for span in requested_spans})
    return MentionGroups(passages, table, is_detected_name, group_indices, group_names, keys >> 32, requested_indices)


def _restore_case(name: str) -> str:
    """Return a name from a query or a headline in the case that it would have in prose."""
    is_upper_case_word = name.isupper() and len(name.replace(".", "")) > _MAX_ACRONYM_LENGTH
    return name.title() if name.islower() or is_upper_case_word else name
