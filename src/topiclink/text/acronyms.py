"""The acronyms that a text defines, after Schwartz and Hearst (2003)."""

from typing import NamedTuple

import regex

from topiclink.records import Span

_BRACKETED_ACRONYM = regex.compile(r"(?<=\S\s{0,2})\(\s?((?=[^\s)]{0,9}\p{Lu})\w[\w./+-]{1,11})\s?[);,]")
_LAST_CLAUSE = regex.compile(r"(?r)(?:(?![.;:!?]\s)[^()\[\]\n])*$")
_WORD = regex.compile(r"\w+")
_MAX_LONG_FORM_LENGTH = 200


class AcronymDefinition(NamedTuple):
    """The spans of an acronym in brackets and of the long form before it."""

    short: Span
    long: Span


def find_acronym_definitions(text: str) -> list[AcronymDefinition]:
    definitions = []
    for match in _BRACKETED_ACRONYM.finditer(text):
        acronym = match[1]
        letters = [character for character in acronym.lower() if character.isalnum()]
        clause = _LAST_CLAUSE.search(text, max(match.start() - _MAX_LONG_FORM_LENGTH, 0), match.start())
        max_word_count = min(len(letters) + 5, 2 * len(letters))
        words = list(_WORD.finditer(text, *clause.span()))[-max_word_count:]
        if not words:
            continue
        start = _match_initials(letters, words)
        if start is None:
            start = _match_letters_in_order(letters, text, words)
        if start is None:
            continue
        end = words[-1].end()
        if end - start > len(acronym) + 2 and acronym not in text[start:end]:
            definitions.append(AcronymDefinition(Span(*match.span(1)), Span(start, end)))
    return definitions


def _match_letters_in_order(letters: list[str], text: str, words: list[regex.Match]) -> int | None:
    """Return the start of the shortest suffix of `words` that has `letters` in order, the first as an initial."""
    word_starts = {word.start() for word in words}
    offset = words[-1].end()
    for letter_index in reversed(range(len(letters))):
        matching_offsets = (
            candidate
            for candidate in range(offset - 1, words[0].start() - 1, -1)
            if text[candidate].lower() == letters[letter_index] and (letter_index or candidate in word_starts)
        )
        offset = next(matching_offsets, -1)
    return offset if offset >= 0 else None


def _match_initials(letters: list[str], words: list[regex.Match]) -> int | None:
    """Return the start of the last `words` if their initials are `letters` in any order: `myotonic dystrophy (DM)`."""
    last_words = words[-len(letters) :]
    initials = sorted(word[0][0].lower() for word in last_words)
    return last_words[0].start() if initials == sorted(letters) else None
