"""Stems and character n-grams for matching headings. They need no dictionary, nor the language of a text."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from topiclink.text.hashing import hash_text
from topiclink.text.words import fold_word

NGRAM_KEY_COUNT = 1 << 16

_NGRAM_LENGTH = 4  # In bytes, so that an n-gram is one uint32.
_HASH_MULTIPLIER = np.uint32(0x9E3779B1)
_MAX_ACRONYM_LENGTH = 5
_MAX_STEMMED_LENGTH = 99
# The inflectional endings of most European languages: one or two vowels, a consonant, or both.
_INFLECTION_PATTERN = re.compile(r"(?<=...)s$|(?<=....)(?:[aeiouy]{1,2}[nrm]?s?|[аеиоуыэюяй]{1,2}[мхв]?и?)$")
# Letters that differ between cognates, as in "Kommunikation" and "communication".
_COGNATE_LETTERS = bytes.maketrans(b"czy", b"kki")


class WordForms(NamedTuple):
    """A word without case and accents, its stem, and hashes of the stem and of the unstemmed word."""

    folded: str
    stem: str
    stem_key: int
    exact_key: int
    is_capitalized: bool


@lru_cache(1 << 17)
def analyze_word(word: str) -> WordForms:
    """An acronym's `exact_key` is case-sensitive, so that "all" is no exact match for "ALL"."""
    folded = fold_word(word)
    stem = strip_inflection(folded)
    is_acronym = len(word) <= _MAX_ACRONYM_LENGTH and word.isupper()
    return WordForms(folded, stem, hash_text(stem), hash_text(word if is_acronym else folded), word[0].isupper())


def strip_inflection(folded_word: str) -> str:
    return _INFLECTION_PATTERN.sub("", folded_word) if len(folded_word) <= _MAX_STEMMED_LENGTH else folded_word


def hash_ngrams(folded_texts: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    """Return the text index and a key below `NGRAM_KEY_COUNT` for each byte n-gram, both of shape (ngram_count,)."""
    encoded_texts = [f" {text} ".encode().translate(_COGNATE_LETTERS) for text in folded_texts]
    buffer = np.frombuffer(b"".join(encoded_texts) + bytes(_NGRAM_LENGTH), np.uint8)
    text_indices = np.repeat(np.arange(len(folded_texts), dtype=np.int32), list(map(len, encoded_texts)))
    ngrams = np.ndarray(len(text_indices), "<u4", buffer, strides=(1,))  # One overlapping window for each byte.
    # An n-gram must start and end in the same text.
    starts = np.flatnonzero(text_indices[: 1 - _NGRAM_LENGTH] == text_indices[_NGRAM_LENGTH - 1 :])
    return text_indices[starts], (ngrams[starts] * _HASH_MULTIPLIER >> 16).astype(np.uint16)
