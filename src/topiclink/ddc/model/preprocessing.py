"""text2ddc's preprocessing: lemmas, without punctuation or function words."""

import unicodedata
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

from topiclink.ddc.model.features import MAX_TEXT_LENGTH
from topiclink.text.languages import get_dictionary_code
from topiclink.text.lemmas import lemmatize_word
from topiclink.text.words import split_words

_FUNCTION_WORDS_PATH = Path(__file__).with_name("function_words.txt")  # Each line: a language code, then its words.
_CACHE_SIZE = 1 << 18


class Lemmatizer:
    """Converts a text to the lowercase lemmas of its content words."""

    def __init__(self, languages: Sequence[str]) -> None:
        self._languages = tuple(languages)
        self._function_words = _load_function_words(languages)
        self._get_lemma = lru_cache(_CACHE_SIZE)(self._compute_lemma)

    def __call__(self, text: str) -> list[str]:
        words = split_words(unicodedata.normalize("NFKC", text[:MAX_TEXT_LENGTH]))
        return list(filter(None, map(self._get_lemma, words)))

    def _compute_lemma(self, word: str) -> str:
        """Return an empty string for a function word."""
        lemma = lemmatize_word(word, self._languages).lower().replace(" ", "_")
        return "" if {word.lower(), lemma} & self._function_words else lemma


def _load_function_words(languages: Sequence[str]) -> set[str]:
    codes = set(map(get_dictionary_code, languages))
    rows = map(str.split, _FUNCTION_WORDS_PATH.read_text(encoding="utf-8").splitlines())
    return {word for code, *words in rows if code in codes for word in words}
