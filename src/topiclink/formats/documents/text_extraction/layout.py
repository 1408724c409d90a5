"""Renders an element tree as plain text, given the role of each element in the layout."""

import re
from collections.abc import Callable, Iterable
from enum import Enum, auto
from typing import TypeAlias

from lxml import etree

Element: TypeAlias = etree._Element

_WHITESPACE = re.compile(r"[ \t\r\n\f]+")
_CLOSING_PUNCTUATION = ".,;:!?)]"
# Matches `base^superscript` where both form one word: 19th, XIXe, Mme, McDonald, Ca2+.
_SUPERSCRIPT_IN_WORD = re.compile(r"(?:\d|\b[A-Z]|\b[IVXLC]+)\^[^\W\d_]+$|\^\d?[+−⁺⁻-]$")
_BASE_CONTEXT_LENGTH = 12


class LayoutRole(Enum):
    """How the text of an element relates to the text around it."""

    INLINE = auto()  # May be part of a word, as italics may.
    NAME = auto()  # Inline, but separated from another NAME that follows directly.
    WORD = auto()  # Separated from adjacent words.
    SUPERSCRIPT = auto()  # A WORD, unless it completes an ordinal, an abbreviation or an ion.
    VERBATIM = auto()  # Inline, with its whitespace preserved.
    LINE_BREAK = auto()
    WORD_JOINER = auto()  # Removes the whitespace on both sides.
    BLOCK = auto()  # A paragraph.
    PREFORMATTED = auto()  # A paragraph with its line breaks preserved.
    ASIDE = auto()  # Moved after the current paragraph, so that it does not interrupt a sentence.
    HIDDEN = auto()


def render_text(root: Element, get_role: Callable[[Element], LayoutRole]) -> str:
    """Return the text under `root`, with a blank line between paragraphs.

    The tree must have no comments or processing instructions. `get_role` is called once for each element, before the
    element's text is read, and may change that text.
    """
    builders = [_TextBuilder()]  # One more for each open aside.
    open_roles: list[LayoutRole] = []
    walker = etree.iterwalk(root, events=("start", "end"))
    for event, element in walker:
        if event == "start":
            role = get_role(element)
            open_roles.append(role)
            if role is LayoutRole.HIDDEN:
                walker.skip_subtree()
                continue
            if role is LayoutRole.ASIDE:
                builders.append(_TextBuilder())
            builders[-1].start_element(role)
            builders[-1].add_text(element.text)
        else:
            role = open_roles.pop()
            if role is LayoutRole.ASIDE:
                aside = builders.pop()
                builders[-1].add_aside(aside.build_text())
            builders[-1].end_element(role)
            if open_roles:
                builders[-1].add_text(element.tail)
    return builders[0].build_text()


def join_paragraphs(paragraphs: Iterable[str]) -> str:
    """Join the non-empty `paragraphs`, stripped, with a blank line."""
    return "\n\n".join(filter(None, map(str.strip, paragraphs)))


def get_local_name(element: Element) -> str:
    """Return the tag of `element` without its namespace."""
    return element.tag.rpartition("}")[2]


class _TextBuilder:
    """Accumulates text in document order. `_fragments` holds the current paragraph, and none of them is empty."""

    def __init__(self) -> None:
        self._paragraphs: list[str] = []
        self._fragments: list[str] = []
        self._asides: list[str] = []
        self._superscript_starts: list[int] = []  # Indices into `_fragments`.
        self._verbatim_depth = 0
        self._previous_boundary: LayoutRole | None = None  # WORD, NAME or WORD_JOINER, if no text has followed it yet.

    def start_element(self, role: LayoutRole) -> None:
        if role in (LayoutRole.BLOCK, LayoutRole.PREFORMATTED):
            self._end_paragraph()
        elif role is LayoutRole.WORD or (role is LayoutRole.NAME and self._previous_boundary is LayoutRole.NAME):
            self._mark_boundary(LayoutRole.WORD)
        elif role is LayoutRole.SUPERSCRIPT:
            self._superscript_starts.append(len(self._fragments))
        elif role is LayoutRole.LINE_BREAK:
            self._strip_trailing_whitespace(" ")
            self._fragments.append("\n")
        elif role is LayoutRole.WORD_JOINER:
            self._strip_trailing_whitespace(" \n")
            self._previous_boundary = role
        if role in (LayoutRole.VERBATIM, LayoutRole.PREFORMATTED):
            self._verbatim_depth += 1

    def end_element(self, role: LayoutRole) -> None:
        if role in (LayoutRole.BLOCK, LayoutRole.PREFORMATTED):
            self._end_paragraph()
        elif role in (LayoutRole.WORD, LayoutRole.NAME):
            self._mark_boundary(role)
        elif role is LayoutRole.SUPERSCRIPT and self._superscript_starts:
            self._end_superscript(self._superscript_starts.pop())
        if role in (LayoutRole.VERBATIM, LayoutRole.PREFORMATTED):
            self._verbatim_depth -= 1

    def add_text(self, text: str | None) -> None:
        if text and not self._verbatim_depth:
            text = _WHITESPACE.sub(" ", text)
            if (
                not self._fragments
                or self._fragments[-1][-1] in " \n"
                or self._previous_boundary is LayoutRole.WORD_JOINER
            ):
                text = text.lstrip(" ")
        if not text:
            return
        if self._previous_boundary is LayoutRole.WORD and self._fragments and _needs_space(self._fragments[-1], text):
            self._fragments.append(" ")
        self._fragments.append(text)
        self._previous_boundary = None

    def add_aside(self, text: str) -> None:
        self._asides.append(text)

    def build_text(self) -> str:
        self._end_paragraph()
        return join_paragraphs(self._paragraphs)

    def _mark_boundary(self, role: LayoutRole) -> None:
        if self._previous_boundary in (None, LayoutRole.NAME):
            self._previous_boundary = role

    def _strip_trailing_whitespace(self, characters: str) -> None:
        while self._fragments:
            stripped = self._fragments.pop().rstrip(characters)
            if stripped:
                self._fragments.append(stripped)
                return

    def _end_superscript(self, start_index: int) -> None:
        superscript = "".join(self._fragments[start_index:])
        if not superscript:
            return
        base = "".join(self._fragments[max(start_index - _BASE_CONTEXT_LENGTH, 0) : start_index])
        if _SUPERSCRIPT_IN_WORD.search(f"{base[-_BASE_CONTEXT_LENGTH:]}^{superscript}"):
            return
        if base and _needs_space(base, superscript):
            self._fragments.insert(start_index, " ")
        self._mark_boundary(LayoutRole.WORD)

    def _end_paragraph(self) -> None:
        if self._fragments or self._asides:
            self._paragraphs += ["".join(self._fragments), *self._asides]
            self._fragments.clear()
            self._asides.clear()
        self._superscript_starts.clear()
        self._previous_boundary = None


def _needs_space(left: str, right: str) -> bool:
    return (left[-1].isalnum() or left[-1] in _CLOSING_PUNCTUATION) and right[0].isalnum()
