"""Vectors of words, names and entities."""

from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
from xxhash import xxh3_128_digest

from topiclink.arrays import (
    counts_to_offsets,
    expand_ranges,
    factorize,
    factorize_array,
    normalize_vectors,
    sum_groups,
    to_code_points,
)
from topiclink.kb.schema import MIN_ATTESTED_SENTENCES
from topiclink.storage.tables import Table
from topiclink.text.hashing import hash_text, to_key_array
from topiclink.text.words import fold_word, split_words

NGRAM_DIMENSIONS = 128
_MAX_EMBEDDED_LENGTH = 40
# The thesis's two token preprocessors. Punctuation is gone before either sees a word.
PREPROCESSORS: dict[str, Callable[[str], str]] = {
    "common": str.lower,
    "minimal": lambda word: "".join(letter for letter in fold_word(word) if not letter.isdigit()),
}


def split_trigrams(word: str) -> list[str]:
    padded_word = f"<{word}>"
    return [padded_word[start : start + 3] for start in range(len(word))]


def make_unit_splitter(preprocessor: str, use_trigrams: bool) -> Callable[[str], list[str]]:
    """Return the function from a word to the units that have vectors: its trigrams, or the word itself."""
    preprocess = PREPROCESSORS[preprocessor]
    return lambda word: split_trigrams(preprocess(word)) if use_trigrams else preprocess(word).split()


def compute_reliability(sentence_counts: np.ndarray, midpoint: int = MIN_ATTESTED_SENTENCES) -> np.ndarray:
    """Return a weight from 0 to 1 for vectors that were trained on `sentence_counts`. It is about 0.5 at `midpoint`."""
    return ((sentence_counts + 0.5) / (sentence_counts + 0.5 + midpoint)).astype(np.float32)


def _embed_character_ngrams(words: Sequence[str]) -> np.ndarray:
    """Return unit vectors of shape (len(words), NGRAM_DIMENSIONS): sums of the hashes of a word and its trigrams."""
    folded_words = [fold_word(word)[:_MAX_EMBEDDED_LENGTH] for word in words]
    lengths = np.fromiter(map(len, folded_words), np.intp, len(folded_words))
    padded_text = f"<{'><'.join(folded_words)}>"
    code_points = to_code_points(padded_text).astype(np.int64)
    # A word has a trigram for each of its characters. Each distinct trigram is hashed once.
    _, offsets = expand_ranges(counts_to_offsets(lengths + 2)[:-1], lengths)
    packed_trigrams = code_points[offsets] << 42 | code_points[offsets + 1] << 21 | code_points[offsets + 2]
    distinct_trigrams, trigram_ids = factorize_array(packed_trigrams)
    example_offsets = np.empty(len(distinct_trigrams), np.intp)
    example_offsets[trigram_ids] = offsets
    trigram_vectors = _hash_to_signs(padded_text[offset : offset + 3] for offset in example_offsets.tolist())
    trigram_sums = np.zeros((len(folded_words), NGRAM_DIMENSIONS), np.int8)
    first_trigrams = counts_to_offsets(lengths)
    for position in range(lengths.max(initial=0)):
        (word_indices,) = (lengths > position).nonzero()
        trigram_sums[word_indices] += trigram_vectors.take(trigram_ids[first_trigrams[word_indices] + position], axis=0)
    scaled_sums = trigram_sums / np.sqrt(lengths + 1, dtype=np.float32)[:, None]
    return normalize_vectors(_hash_to_signs(folded_words) + scaled_sums)


def _hash_to_signs(units: Iterable[str]) -> np.ndarray:
    """Return the bits of each unit's hash as -1 and 1, of shape (unit_count, NGRAM_DIMENSIONS)."""
    digests = b"".join([xxh3_128_digest(unit.encode(errors="replace")) for unit in units])
    return np.unpackbits(np.frombuffer(digests, np.uint8)).view(np.int8).reshape(-1, NGRAM_DIMENSIONS) * 2 - 1


class Embedding:
    """Word vectors from hashed character n-grams, which need no training."""

    dimensions = NGRAM_DIMENSIONS
    is_trained = False

    def embed_words(self, words: Sequence[str]) -> np.ndarray:
        """Return shape (len(words), dimensions)."""
        distinct_words, inverse = factorize(words)
        return self._embed_distinct_words(distinct_words)[inverse]

    def _embed_distinct_words(self, words: Sequence[str]) -> np.ndarray:
        return _embed_character_ngrams(words)

    def embed_texts(self, texts: Sequence[str]) -> np.ndarray:
        """Return the normalised sum of each text's word vectors, of shape (len(texts), dimensions)."""
        word_lists = [split_words(text) for text in texts]
        word_vectors = self.embed_words(list(chain.from_iterable(word_lists)))
        return normalize_vectors(sum_groups(word_vectors, list(map(len, word_lists))))


class TrainedEmbedding(Embedding):
    """The centred output vectors of PV-DBOW, which predict the entities that a word occurs with."""

    is_trained = True

    def __init__(self, directory: Path, settings: dict[str, Any]) -> None:
        self._directory = directory
        self._settings = settings
        self._table = Table(directory)
        self.dimensions = settings["dimensions"]
        split_units = make_unit_splitter(settings["preprocessor"], settings["trigrams"])
        self._hash_units = lru_cache(maxsize=1 << 17)(lambda word: tuple(map(hash_text, split_units(word))))

    def __reduce__(self) -> tuple:
        """Send only the path to a worker, which maps the table itself."""
        return TrainedEmbedding, (self._directory, self._settings)

    def _embed_distinct_words(self, words: Sequence[str]) -> np.ndarray:
        unit_keys = list(map(self._hash_units, words))
        (vectors,) = self._table.get(to_key_array(chain.from_iterable(unit_keys)), "vector")
        unit_counts = list(map(len, unit_keys))
        return vectors.astype(np.float32) if set(unit_counts) == {1} else sum_groups(vectors, unit_counts)


NGRAM_EMBEDDING = Embedding()
