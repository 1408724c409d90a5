"""The immutable batches that the steps of the pipeline exchange. A cached property depends only on the fields."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from types import MappingProxyType
from typing import NamedTuple

import numpy as np

from topiclink.arrays import counts_to_offsets
from topiclink.kb.kb import KB
from topiclink.linker.detection.token_features import TokenFeatures
from topiclink.linker.entity_types.features import TypeFeatureExtractor
from topiclink.linker.entity_types.mentions import MentionTypes
from topiclink.linker.entity_types.model import TypeModel
from topiclink.linker.scored import Scored
from topiclink.records import Span
from topiclink.text.batch import TokenBatch, TokenSpans
from topiclink.text.words import extract_name

MentionScores = Sequence[Mapping[Span, Scored]]
"""For each passage, the scored candidates by span."""

NO_TOKEN_SPANS = TokenSpans(np.empty(0, np.intp), np.empty(0, np.intp))


class PassageInput(NamedTuple):
    """A document, or a part of a long one. Spans count from the start of `text`.

    Attributes:
        spans: The spans that the caller wants linked, or None if mentions are to be detected.
        labels: The caller's type label, such as PERSON, for some of `spans`.
        offset: The start of `text` in its document.
    """

    text: str
    spans: Sequence[Span] | None = None
    labels: Mapping[Span, str] = MappingProxyType({})
    offset: int = 0


@dataclass(frozen=True)
class PassageBatch:
    """Passages and their tokens. A text index is an index into `inputs`."""

    kb: KB
    inputs: Sequence[PassageInput]
    tokens: TokenBatch

    @cached_property
    def token_offsets(self) -> np.ndarray:
        """The index of each passage's first token, of shape (passage_count + 1,)."""
        return counts_to_offsets(self.tokens.token_counts)

    @cached_property
    def token_features(self) -> TokenFeatures:
        return TokenFeatures(self.kb, self.tokens)

    @cached_property
    def type_extractor(self) -> TypeFeatureExtractor:
        return TypeFeatureExtractor(self.tokens)

    def get_name(self, text_index: int, span: Span) -> str:
        """Return the text of `span` in the form in which it is looked up."""
        return extract_name(self.inputs[text_index].text, *span)

    def predict_types(self, mentions: "MentionTable") -> MentionTypes:
        return MentionTypes(TypeModel.from_kb(self.kb), self.type_extractor, mentions.tokens, mentions.text_indices)


def tokenize_passages(kb: KB, inputs: Sequence[PassageInput]) -> PassageBatch:
    return PassageBatch(kb, inputs, TokenBatch([passage.text for passage in inputs]))


@dataclass(frozen=True)
class MentionTable:
    """Spans of a `PassageBatch` as parallel arrays of shape (mention_count,).

    `starts` and `ends` are character offsets in the span's own text. `tokens` index the tokens of the whole batch.
    """

    text_indices: np.ndarray
    starts: np.ndarray
    ends: np.ndarray
    tokens: TokenSpans

    @classmethod
    def from_spans(cls, tokens: TokenBatch, text_indices: np.ndarray, spans: Sequence[Span]) -> "MentionTable":
        """`text_indices` (mention_count,) has the text of each of `spans`."""
        starts, ends = np.fromiter(chain.from_iterable(spans), np.intp, 2 * len(spans)).reshape(-1, 2).T
        text_offsets = tokens.text_offsets[text_indices]
        token_starts = tokens.ends.searchsorted(starts + text_offsets, "right")
        token_ends = np.maximum(tokens.starts.searchsorted(ends + text_offsets), token_starts)
        return cls(text_indices, starts, ends, TokenSpans(token_starts, token_ends))

    @classmethod
    def from_span_lists(cls, tokens: TokenBatch, span_lists: Sequence[Sequence[Span]]) -> "MentionTable":
        """`span_lists` has the spans of each text."""
        text_indices = np.arange(len(span_lists)).repeat(list(map(len, span_lists)))
        return cls.from_spans(tokens, text_indices, list(chain.from_iterable(span_lists)))

    def __len__(self) -> int:
        return len(self.text_indices)

    @property
    def spans(self) -> list[Span]:
        return list(map(Span, self.starts.tolist(), self.ends.tolist()))

    @cached_property
    def token_counts(self) -> np.ndarray:
        return self.tokens.ends - self.tokens.starts

    def take(self, selection: np.ndarray) -> "MentionTable":
        """Select mentions by a mask or by indices."""
        return MentionTable(
            self.text_indices[selection], self.starts[selection], self.ends[selection], self.tokens.take(selection)
        )

    def clip_to_passages(self, passages: PassageBatch) -> "MentionTable":
        """End the tokens of each span with its passage. A very long span of the caller may extend beyond that."""
        token_ends = np.minimum(self.tokens.ends, passages.token_offsets[self.text_indices + 1])
        return MentionTable(self.text_indices, self.starts, self.ends, TokenSpans(self.tokens.starts, token_ends))


@dataclass(frozen=True)
class MentionBatch:
    """The mentions of `passages`. Each sequence has an item for each passage.

    Attributes:
        spans: The distinct spans to link.
        is_fixed: Whether `spans` are final. Otherwise custom entities and corrections may add and displace spans.
        detected_spans: What the detector found. The ranker uses these as context even if they are not in `spans`.
        name_tokens: The spans that the detector's network classified as names.
    """

    passages: PassageBatch
    spans: Sequence[Sequence[Span]]
    is_fixed: Sequence[bool]
    detected_spans: Sequence[Sequence[Span]]
    name_tokens: TokenSpans = NO_TOKEN_SPANS

    @cached_property
    def types(self) -> MentionTypes:
        """The type probabilities of all `spans`, in order."""
        return self.passages.predict_types(MentionTable.from_span_lists(self.passages.tokens, self.spans))

    def create_empty_scores(self) -> list[dict[Span, Scored]]:
        return [{} for _ in self.spans]


@dataclass(frozen=True)
class CandidateBatch:
    """Pairs of a mention and a candidate entity. Each candidate source extends this with what its scorer needs.

    Attributes:
        mentions: The spans that the source considered, which may be more than those of the `MentionBatch`.
        mention_indices: Shape (pair_count,), ascending. Indices into `mentions`.
        rows: Shape (pair_count,). The entities' rows in the KB.
        name_feature_matrix: Shape (vector_count, feature_count). The features that do not depend on the context.
        name_feature_indices: Shape (pair_count,). Indices into `name_feature_matrix`.
    """

    passages: PassageBatch
    mentions: MentionTable
    mention_indices: np.ndarray
    rows: np.ndarray
    name_feature_matrix: np.ndarray
    name_feature_indices: np.ndarray

    def __len__(self) -> int:
        return len(self.rows)

    def get_name_features(self, feature_names: Sequence[str], pairs: slice = slice(None)) -> dict[str, np.ndarray]:
        """Return the columns of `name_feature_matrix` for `pairs`, each of shape (selected_count,)."""
        columns = self.name_feature_matrix.take(self.name_feature_indices[pairs], axis=0).T
        return dict(zip(feature_names, columns, strict=True))
