"""Passages: how a document is split into them, and the view of one that a strategy gets."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from types import MappingProxyType
from typing import TYPE_CHECKING, TypeVar

import numpy as np

from topiclink.arrays import normalize_vectors
from topiclink.batching import batched
from topiclink.engines.protocol import Hits, Query
from topiclink.filters import EntityFilter
from topiclink.kb.kb import KB
from topiclink.linker.batches import MentionTable, PassageBatch, PassageInput
from topiclink.linker.entity_types.mentions import MentionTypes
from topiclink.records import Document, Span
from topiclink.text.sentences import split_sentences
from topiclink.text.words import MAX_NAME_LENGTH

if TYPE_CHECKING:
    from topiclink.linker.selection import Ranking

T = TypeVar("T")

MAX_CANDIDATES = 1000
# Longer documents are linked in passages of about this size, which keeps the time linear.
PASSAGE_CHARACTERS = 20_000
_MAX_PASSAGE_SPANS = 2000
_SEPARATORS = ("\n\n", "\n", ". ", " ")  # In order of preference.
# A batch has enough text to amortise the cost of a request to an engine or a worker.
_BATCH_CHARACTERS = 200_000
_MAX_BATCH_ITEMS = 200


def split_text(text: str) -> Iterator[Span]:
    """Cover `text` with passages that end between paragraphs or sentences where possible."""
    start = 0
    while len(text) - start > PASSAGE_CHARACTERS * 1.5:
        max_end = start + PASSAGE_CHARACTERS
        offsets = (text.rfind(separator, start + PASSAGE_CHARACTERS // 2, max_end) for separator in _SEPARATORS)
        end = next((offset + 1 for offset in offsets if offset >= 0), max_end)
        yield Span(start, end)
        start = end
    yield Span(start, len(text))


def split_document(document: Document) -> list[PassageInput]:
    """Return the passages of `document`. If it has mentions, each belongs to the passage in which it starts."""
    text = document.text
    if document.mentions is None:
        return [PassageInput(text[start:end], offset=start) for start, end in split_text(text)]
    sorted_spans = sorted(set(document.mentions))
    passages = []
    for start, end in split_text(text):
        inner_spans = sorted_spans[bisect_left(sorted_spans, (start,)) : bisect_left(sorted_spans, (end,))]
        for spans in batched(inner_spans, _MAX_PASSAGE_SPANS):
            last_end = max(span.end for span in spans)
            extended_end = max(end, min(last_end, end + MAX_NAME_LENGTH))
            shifted = {span: Span(span.start - start, span.end - start) for span in spans}
            labels = {shifted[span]: document.labels[span] for span in spans if document.labels.get(span)}
            passages.append(PassageInput(text[start:extended_end], list(shifted.values()), labels, start))
    return passages


def join_passage_rankings(
    document: Document, passages: Sequence[PassageInput], passage_rankings: Sequence[Sequence["Ranking"]]
) -> list["Ranking"]:
    """Invert `split_document`: return the rankings with document offsets, in the order of the document's mentions."""
    rankings = [
        ranking.shift_span(passage.offset)
        for passage, unshifted_rankings in zip(passages, passage_rankings, strict=True)
        for ranking in unshifted_rankings
    ]
    if document.mentions is None:
        return rankings
    ranking_by_span = {ranking.span: ranking for ranking in rankings}
    return [ranking_by_span[span] for span in document.mentions]


def batch_by_text_length(items: Iterable[T]) -> Iterator[list[T]]:
    """Group documents or passages into batches. An item without a `text` counts as empty."""
    batch = []
    character_count = 0
    for item in items:
        batch.append(item)
        character_count += len(getattr(item, "text", ""))
        if character_count >= _BATCH_CHARACTERS or len(batch) >= _MAX_BATCH_ITEMS:
            yield batch
            batch = []
            character_count = 0
    if batch:
        yield batch


@dataclass(frozen=True)
class Passage:
    """An immutable view of the passage `text_index` of `batch`, with the final `spans` that a strategy must score.

    Offsets count from the start of `text`.
    """

    batch: PassageBatch
    text_index: int
    spans: Sequence[Span]
    entity_filter: EntityFilter | None = None

    @property
    def kb(self) -> KB:
        return self.batch.kb

    @property
    def text(self) -> str:
        return self.batch.inputs[self.text_index].text

    @property
    def labels(self) -> Mapping[Span, str]:
        """The caller's label, such as PERSON, for each span that has one."""
        return MappingProxyType(self.batch.inputs[self.text_index].labels)

    @property
    def token_count(self) -> int:
        return int(self.batch.tokens.token_counts[self.text_index])

    @cached_property
    def names(self) -> list[str]:
        """The text of each span."""
        return [self.batch.get_name(self.text_index, span) for span in self.spans]

    @cached_property
    def types(self) -> MentionTypes:
        """The type probabilities of each span."""
        return self.batch.predict_types(self._build_table(self.spans))

    def mention_vectors(self) -> np.ndarray:
        """Return the unit vector of each span's words, of shape (span_count, dimensions)."""
        return self._embed_spans(self.spans)

    def sentence_vectors(self) -> np.ndarray:
        """Return the unit vector of the sentences that each span overlaps, of shape (span_count, dimensions)."""
        sentences = split_sentences(self.text)
        sentence_starts = [sentence.start for sentence in sentences]

        def get_sentence(offset: int) -> Span:
            return sentences[bisect_right(sentence_starts, offset) - 1]

        enclosing_spans = [Span(get_sentence(start).start, get_sentence(end - 1).end) for start, end in self.spans]
        return self._embed_spans(enclosing_spans)

    def candidates(self, limit: int = MAX_CANDIDATES) -> list[Hits]:
        """Search the text index for each span.

        Args:
            limit: The maximum number of hits for a span.

        Returns:
            For each span, by BM25, the entities that pass the filter and whose aliases have all of the span's words,
            or any of them if there are no such entities.
        """
        hits_by_name = dict.fromkeys(self.names, Hits([], []))
        for match in ("all", "any"):
            unmatched_names = [name for name, hits in hits_by_name.items() if not hits.rows]
            if unmatched_names:
                queries = [Query(name, match, limit) for name in unmatched_names]
                results = self.kb.engine.search(queries, self.entity_filter)
                hits_by_name.update(zip(unmatched_names, results, strict=True))
        return [hits_by_name[name] for name in self.names]

    def _build_table(self, spans: Sequence[Span]) -> MentionTable:
        text_indices = np.full(len(spans), self.text_index)
        return MentionTable.from_spans(self.batch.tokens, text_indices, spans).clip_to_passages(self.batch)

    @cached_property
    def _cumulative_word_vectors(self) -> np.ndarray:
        """Shape (token_count + 1, dimensions)."""
        start, end = self.batch.token_offsets[self.text_index : self.text_index + 2]
        vectors = self.kb.embedding.embed_words(self.batch.tokens.words[start:end])
        return np.cumsum(np.vstack([np.zeros((1, vectors.shape[1]), np.float32), vectors]), axis=0)

    def _embed_spans(self, spans: Sequence[Span]) -> np.ndarray:
        starts, ends = np.array(self._build_table(spans).tokens) - self.batch.token_offsets[self.text_index]
        return normalize_vectors(self._cumulative_word_vectors[ends] - self._cumulative_word_vectors[starts])
