"""The pretrained word counts and vectors of a language, or estimates from the lemmatiser's dictionary.

The English and French counts are from Wikipedia (its contributors, CC BY-SA), and the German ones from the abstracts
of TIBKAT (TIB, CC BY-SA 4.0). `make language-stats` regenerates them.
"""

import json
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from topiclink.storage.tables import Table
from topiclink.text.lemmas import is_common_word, is_in_dictionary

DATA_DIRECTORY = Path(__file__).parent
LANGUAGES = ("en", "de", "fr")
DIMENSIONS = 48
_LANGUAGES_WITHOUT_NAME_INFLECTION = ("en", "fr", "es", "it", "pt")  # In these, names take no suffixes.
# A count is stored as its logarithm in a byte, with this many steps for each doubling.
_QUANTIZATION_STEPS = 8
_DEQUANTIZED_COUNTS = (2 ** (np.arange(256) / _QUANTIZATION_STEPS) - 1).astype(np.float32)
# Frequencies are scaled to a corpus of this many words.
REFERENCE_CORPUS_SIZE = 10_000_000


class WordUsage(NamedTuple):
    """Occurrence counts, each of shape (word_count,). The fields' names are those of the stored columns.

    Attributes:
        total: In any form.
        common: In lower case.
        proper: With a capital that marks a name.
        upper: All in capitals.
        first: As a first name.
        last: As a last name.
        before_name: Directly before a name.
        after_name: Directly after a name.
    """

    total: np.ndarray
    common: np.ndarray
    proper: np.ndarray
    upper: np.ndarray
    first: np.ndarray
    last: np.ndarray
    before_name: np.ndarray
    after_name: np.ndarray

    @property
    def proper_noun_fraction(self) -> np.ndarray:
        """It is smoothed so that an unseen word is more likely a name than not."""
        return (self.proper + 0.6) / (self.common + self.proper + 1)

    @property
    def first_name_score(self) -> np.ndarray:
        """A log count, discounted for common words such as the `The` of `The Beatles`."""
        return np.log1p(self.first * self.proper_noun_fraction**2)

    @property
    def last_name_score(self) -> np.ndarray:
        return np.log1p(self.last * self.proper_noun_fraction**2)


def quantize_counts(counts: np.ndarray) -> np.ndarray:
    return np.minimum(np.round(_QUANTIZATION_STEPS * np.log2(1 + np.asarray(counts, float))), 255).astype(np.uint8)


class LanguageStats:
    """Every look-up takes an array of keys from `text/hashing.py`, and returns a value for each."""

    has_counts = True

    def __init__(self, language: str) -> None:
        directory = DATA_DIRECTORY / language
        self._language = language
        self.inflects_names = language not in _LANGUAGES_WITHOUT_NAME_INFLECTION
        self._words = Table(directory / "words")
        self._bigrams = Table(directory / "pairs")
        self._names = Table(directory / "names")
        self._vectors = Table(directory / "vectors")["vector"]
        self._count_scale = REFERENCE_CORPUS_SIZE / json.loads((directory / "corpus.json").read_text())["words"]

    def get_word_usage(self, keys: np.ndarray, words: Sequence[str]) -> WordUsage:
        """`words` are those that the keys stand for."""
        usage = WordUsage(*_DEQUANTIZED_COUNTS.take(self._words.get(keys, *WordUsage._fields)))
        if self._language == "en":
            return usage
        # People's names occur in all languages, and the English corpus has far more of them.
        english = load_language_stats("en").get_word_usage(keys, words)
        return usage._replace(first=np.maximum(usage.first, english.first), last=np.maximum(usage.last, english.last))

    def to_log_frequency(self, counts: np.ndarray) -> np.ndarray:
        """Convert `counts` to a logarithmic scale that is the same for every language."""
        return np.log1p(counts * self._count_scale)

    def get_word_weights(self, totals: np.ndarray) -> np.ndarray:
        """Return an IDF-like weight: 0 for `the`, and nearly 1 for one in a hundred thousand."""
        return (1 / (1 + totals * self._count_scale / 1000)).astype(np.float32)

    def get_bigram_counts(self, keys: np.ndarray) -> np.ndarray:
        """Return how often each two-word phrase occurs in lower case."""
        return _DEQUANTIZED_COUNTS[self._bigrams.get(keys, "count")[0]]

    def get_name_counts(self, keys: np.ndarray) -> np.ndarray:
        """Return the number of pages on which each phrase is a whole name."""
        return _DEQUANTIZED_COUNTS[self._names.get(keys, "pages")[0]]

    def get_word_vectors(self, keys: np.ndarray) -> np.ndarray:
        """Return unit vectors of shape (len(keys), DIMENSIONS), which are zero for rare words."""
        return self._vectors[self._words.get(keys, "vector")[0]] / np.float32(127)

    def get_name_context_vectors(self, keys: np.ndarray) -> np.ndarray:
        """Return the mean vector of the context words of each frequent name, and zero for other names."""
        return self._vectors[self._names.get(keys, "vector")[0]] / np.float32(127)


class DictionaryLanguageStats(LanguageStats):
    """For a language without counts. A word that its dictionary has in lower case gets a typical count."""

    has_counts = False
    _TYPICAL_COUNT = 200
    _MAX_SHORT_WORD_LENGTH = 3
    _SHORT_WORD_COUNT = 50_000

    def __init__(self, language: str) -> None:
        self._language = language
        self.inflects_names = language not in _LANGUAGES_WITHOUT_NAME_INFLECTION
        self._count_scale = 1

    def get_word_usage(self, keys: np.ndarray, words: Sequence[str]) -> WordUsage:
        english = load_language_stats("en").get_word_usage(keys, words)
        zeros = np.zeros(len(keys), np.float32)
        common = np.fromiter(map(self._estimate_count, words), np.float32, len(words))
        return WordUsage(common, common, zeros, zeros, english.first, english.last, zeros, zeros)

    def _estimate_count(self, word: str) -> int:
        if word.upper() == word.lower():  # Without capitals, a dictionary does not tell names from other words.
            return self._SHORT_WORD_COUNT * (
                len(word) <= self._MAX_SHORT_WORD_LENGTH and is_in_dictionary(word, self._language)
            )
        if not is_common_word(word, self._language):
            return 0
        return self._SHORT_WORD_COUNT if len(word) <= self._MAX_SHORT_WORD_LENGTH else self._TYPICAL_COUNT

    def get_bigram_counts(self, keys: np.ndarray) -> np.ndarray:
        return np.zeros(len(keys), np.float32)

    get_name_counts = get_bigram_counts

    def get_word_vectors(self, keys: np.ndarray) -> np.ndarray:
        return np.zeros((len(keys), DIMENSIONS), np.float32)

    get_name_context_vectors = get_word_vectors


@cache
def load_language_stats(language: str) -> LanguageStats:
    return LanguageStats(language) if language in LANGUAGES else DictionaryLanguageStats(language)
