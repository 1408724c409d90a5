"""Builds the highlighted excerpts that show why a document matches a search."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from html import escape
from itertools import pairwise
from typing import Any, NamedTuple

from topiclink.text.words import WORD, fold_word

_SNIPPET_CHARACTERS = 200
# The context before a snippet's first mark.
_LEADING_CHARACTERS = _SNIPPET_CHARACTERS // 3
_MAX_SNIPPETS = 3


class Mark(NamedTuple):
    """A highlighted span: a mention of the entity with the id `entity`, or a word of the query if that is None."""

    start: int
    end: int
    entity: str | None


@dataclass(frozen=True, slots=True)
class Snippet:
    """An excerpt. `start` is its offset in `field`, and the offsets of `marks` are relative to `text`."""

    field: str
    start: int
    text: str
    marks: tuple[Mark, ...]

    def highlight(self, opening_tag: str, closing_tag: str, escape_text: Callable[[str], str] = str) -> str:
        """Return the escaped text with each mark enclosed in the tags."""
        boundaries = [0, *(offset for mark in self.marks for offset in (mark.start, mark.end)), len(self.text)]
        segments = [escape_text(self.text[start:end]) for start, end in pairwise(boundaries)]
        # Unmarked and marked segments alternate.
        return "".join(
            f"{opening_tag}{segment}{closing_tag}" if index % 2 else segment for index, segment in enumerate(segments)
        )

    def to_dict(self) -> dict[str, Any]:
        return {
            "field": self.field,
            "start": self.start,
            "text": self.text,
            "marks": [mark._asdict() for mark in self.marks],
            "html": self.highlight("<mark>", "</mark>", escape),
        }


def build_snippets(
    texts: Mapping[str, str], mentions: Sequence[Mapping[str, Any]], query_words: Collection[str]
) -> list[Snippet]:
    """Return the snippets with the most distinct marks. If nothing is marked, return the start of the first text.

    Args:
        texts: The document's text fields, by name.
        mentions: The mentions to mark, as the annotation stores them. Those of format 1 have no `field`.
        query_words: The case-folded words to mark.
    """
    snippets: list[Snippet] = []
    for field, text in texts.items():
        field_mentions = [mention for mention in mentions if mention.get("field", field) == field]
        snippets += _split_into_snippets(field, text, _find_marks(text, field_mentions, query_words))
    if snippets:
        return sorted(snippets, key=_count_distinct_marks, reverse=True)[:_MAX_SNIPPETS]
    for field, text in texts.items():
        if text.strip():
            return [_extract_snippet(field, text, 0, ())]
    return []


def _count_distinct_marks(snippet: Snippet) -> tuple[int, int]:
    """Return the numbers of distinct entities and of distinct words."""
    entity_ids = {mark.entity for mark in snippet.marks if mark.entity is not None}
    words = {fold_word(snippet.text[mark.start : mark.end]) for mark in snippet.marks if mark.entity is None}
    return len(entity_ids), len(words)


def _find_marks(text: str, mentions: Sequence[Mapping[str, Any]], query_words: Collection[str]) -> list[Mark]:
    """Return non-overlapping marks, sorted by offset."""
    marks = [
        Mark(mention["start"], mention["end"], mention["entity"])
        for mention in mentions
        if text[mention["start"] : mention["end"]] == mention["text"]  # The text may have changed since it was linked.
    ]
    marks += [Mark(word.start(), word.end(), None) for word in WORD.finditer(text) if fold_word(word[0]) in query_words]
    selected_marks: list[Mark] = []
    for mark in sorted(marks, key=lambda mark: (mark.start, -mark.end, mark.entity is None)):
        if not selected_marks or mark.start >= selected_marks[-1].end:
            selected_marks.append(mark)
    return selected_marks


def _split_into_snippets(field: str, text: str, marks: Sequence[Mark]) -> Iterator[Snippet]:
    """Yield non-overlapping snippets that together contain all of the sorted `marks`."""
    previous_end = 0
    first_index = 0
    while first_index < len(marks):
        mark_start = marks[first_index].start
        start = max(mark_start - _LEADING_CHARACTERS, previous_end)
        if start > previous_end:
            space_offset = text.find(" ", start, mark_start)
            start = space_offset + 1 if space_offset >= 0 else mark_start
        end_index = first_index + 1
        while end_index < len(marks) and marks[end_index].start < start + _SNIPPET_CHARACTERS:
            end_index += 1
        snippet = _extract_snippet(field, text, start, marks[first_index:end_index])
        yield snippet
        previous_end = start + len(snippet.text)
        first_index = end_index


def _extract_snippet(field: str, text: str, start: int, marks: Sequence[Mark]) -> Snippet:
    """Return the snippet from `start`. It ends at a space if possible, and never inside one of `marks`."""
    end = start + _SNIPPET_CHARACTERS
    if end < len(text):
        space_offset = text.rfind(" ", start + _SNIPPET_CHARACTERS // 2, end)
        if space_offset > 0:
            end = space_offset
    if marks:
        end = max(end, marks[-1].end)
    relative_marks = tuple(Mark(mark.start - start, mark.end - start, mark.entity) for mark in marks)
    return Snippet(field, start, text[start:end], relative_marks)
