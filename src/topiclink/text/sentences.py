"""Sentence splitting."""

import regex

from topiclink.records import Span

_SENTENCE_END = regex.compile(
    r"""(?: \.(?<!\b\p{Lu}\p{Ll}?\.|\b(?:Mrs|Gen|Sen|Rep|Gov|Rev|Col|Prof|vs?|bzw|ca)\.) | [!?] )
        ["'”’)\]]*+ \s++ (?!\p{Ll}) | [。！？।]\s*+ | \n[^\S\n]*+\n\s*+""",
    regex.VERBOSE,
)


def split_sentences(text: str) -> list[Span]:
    """Return spans that cover `text`. A blank line ends a sentence, and a single line break does not."""
    ends = [match.end() for match in _SENTENCE_END.finditer(text)]
    return [Span(start, end) for start, end in zip([0, *ends], [*ends, len(text)], strict=True) if start < end]
