"""The punctuation that is part of a name, as in `.NET` or `U.S.`, and tells it from the same words without it.

A hyphen, an apostrophe, a comma or a space between words is ordinary variation, and so are quotes and brackets around
them. The signs of `C++` and `C#` are part of the word itself.
"""

import regex

from topiclink.records import Span
from topiclink.text.words import WORD

_PREFIX = regex.compile(r"[.@#$€£§%&*+/\\_~^=!?¡¿]+$")
_SUFFIX = regex.compile(r"[!?*+#%°$€®™]+")
# Symbols between words, and a full stop that no space follows.
_INFIX = regex.compile(r"[@#$%&*+=^~]|^\.$")
_WORD_CHARACTER = regex.compile(r"[\w.]")


class Punctuation:
    """The significant punctuation of `name`, which has at least one word."""

    def __init__(self, name: str) -> None:
        matches = list(WORD.finditer(name))
        prefix = _PREFIX.search(name, 0, matches[0].start())
        suffix = _SUFFIX.match(name, matches[-1].end())
        self._prefix = prefix[0] if prefix else ""
        self._suffix = suffix[0] if suffix else ""
        # The last full stop of `U.S.` or `Inc.` belongs to the name where a text has it, but texts often omit it.
        self._has_final_stop = name.startswith(".", matches[-1].end())
        self._infixes = tuple("".join(_INFIX.findall(gap)) for gap in _list_gaps(name))

    @property
    def key(self) -> tuple[object, ...]:
        """A value that is equal for names whose punctuation matches the same texts."""
        return self._prefix, self._suffix, self._has_final_stop, self._infixes

    def match(self, text: str, words_span: Span) -> Span | None:
        """Extend `words_span`, from the name's first word in `text` to its last, over the name's punctuation.

        Returns None if `text` lacks that punctuation.
        """
        start = words_span.start - len(self._prefix)
        end = words_span.end + len(self._suffix)
        if start < 0 or text[start : words_span.start] != self._prefix or text[words_span.end : end] != self._suffix:
            return None
        # In `example.net` and `so...net`, the full stop does not start a name.
        if self._prefix and start and _WORD_CHARACTER.match(text, start - 1):
            return None
        if any(self._infixes):
            gaps = _list_gaps(text[words_span.start : words_span.end])
            if not all(symbols in gap for symbols, gap in zip(self._infixes, gaps, strict=False)):
                return None
        return Span(start, end + (self._has_final_stop and text.startswith(".", end)))


def trim_to_words(text: str, span: Span) -> Span:
    """Return the part of `span` from its first word to its last, or `span` itself if it has no word."""
    matches = list(WORD.finditer(text, *span))
    return Span(matches[0].start(), matches[-1].end()) if matches else span


def _list_gaps(name: str) -> list[str]:
    """Return the text between each two consecutive words of `name`."""
    return WORD.split(name)[1:-1]
