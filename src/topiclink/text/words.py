"""The definition of a word, and the normalisation of words and names."""

import unicodedata
from functools import lru_cache

import regex

MAX_NAME_LENGTH = 300
# Scripts without spaces give one word a character. A closing + or # keeps C++ and C# apart from C.
IDEOGRAPH = r"[\p{Han}\p{Hiragana}]"
SIGN = "[+#]"
LETTER = rf"[[\p{{L}}\p{{N}}]--{IDEOGRAPH}]"
MARK = rf"[\p{{M}}--{IDEOGRAPH}]"
VOICING = "\u3099\u309a"  # The marks of decomposed kana.
_LINE_END = r"[ \t]*+(?:\r\n?|\n)[ \t]*+"
# What typesetting puts inside a word: a soft hyphen, or a hyphen at the end of a line between lower-case letters.
# Before these words the hyphen belongs to the text: Stratford-upon-Avon, "Ost- und Westeuropa".
_AFTER_REAL_HYPHEN = r"(?:upon|on|of|the|en|sur|sous|les?|la|de|am)-|(?:and|und|oder)\s"
_HYPHENATION_PATTERN = (
    rf"[\xad\u2060](?<={LETTER}{MARK}*.)[\xad\u2060]*+(?:{_LINE_END})?(?={LETTER})"
    rf"|[\-\u2010](?<=\p{{Ll}}{MARK}*.){_LINE_END}(?=\p{{Ll}})(?!{_AFTER_REAL_HYPHEN})"
)
HYPHENATION = regex.compile(f"(?V1){_HYPHENATION_PATTERN}")
_WORD_CONTINUATION = rf"[{LETTER}{MARK}]*+"
WORD = regex.compile(
    rf"(?V1){LETTER}{_WORD_CONTINUATION}(?:(?:{_HYPHENATION_PATTERN}){_WORD_CONTINUATION})*+(?:{SIGN}{{1,2}}+(?!\w))?"
    rf"|{IDEOGRAPH}[{VOICING}]?"
)
_ACCENTS = regex.compile(r"(?<=[\p{Latin}\p{Greek}])\p{Mn}+|\u0301|\s")
_ASCII_EQUIVALENTS = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "ð": "d", "þ": "th", "æ": "ae", "œ": "oe", "ı": "i"})


def split_words(text: str) -> list[str]:
    """Return the words of `text` in their original case, each passed through `clean_name`."""
    if text.isascii() and text.replace(" ", "").isalnum():
        return text.split()
    matches = WORD.findall(text)
    return matches if text.isascii() and text.isprintable() else list(map(clean_name, matches))


def clean_name(name: str) -> str:
    """Remove hyphenation from a word or a name, and compose its accents."""
    return unicodedata.normalize("NFC", name if name.isalnum() else HYPHENATION.sub("", name))


def extract_name(text: str, start: int, end: int) -> str:
    """Return the cleaned text of a span, with plain spaces and apostrophes, cut at `MAX_NAME_LENGTH`."""
    name = text[start : min(end, start + MAX_NAME_LENGTH)]
    if name.isascii() and name.isprintable():
        return " ".join(name.split())
    return " ".join(clean_name(name).split()).replace("’", "'")


@lru_cache(maxsize=1 << 18)
def fold_word(word: str) -> str:
    """Return `word` without case or accents."""
    if word.isascii():
        return word.lower()
    decomposed = unicodedata.normalize("NFKD", word).casefold()
    return unicodedata.normalize("NFC", _ACCENTS.sub("", decomposed)).translate(_ASCII_EQUIVALENTS)


def normalize_name(name: str) -> str:
    """Return the form in which names are compared: `Flann O’Brien` gives `flann o brien`."""
    return " ".join(split_words(name)).lower() if name.isascii() else " ".join(map(fold_word, split_words(name)))
