"""Hashed TF-IDF features of a text: its words, their prefixes and suffixes, and the character n-grams of its title.

The title is the first line. Prefixes approximate stems, and suffixes the heads of compounds, in any language. A whole
batch is hashed in a few array operations, with no Python step per word. Stored models depend on every detail here.
"""

import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import accumulate, pairwise
from typing import ClassVar

import numpy as np

from topiclink.arrays import expand_ranges, factorize_array, to_code_points

MAX_TEXT_LENGTH = 10_000
MAX_TITLE_LENGTH = 200

_NGRAM_LENGTH = 5
_SUFFIX_LENGTH = 6
_MIN_WORD_LENGTH_FOR_SUFFIX = 9
_UNLIMITED = 1 << 30
# These have one row for each kind of affix: the whole word, two prefixes and the suffix.
_AFFIX_LENGTHS_FROM_START = np.array([[_UNLIMITED], [5], [8], [_UNLIMITED]])
_AFFIX_LENGTHS_FROM_END = np.array([[_UNLIMITED], [_UNLIMITED], [_UNLIMITED], [_SUFFIX_LENGTH]])
_AFFIX_SALTS = np.array([[1], [5], [8], [2]], np.uint64) << 40
_NGRAM_SALT = 3 << 40

_TITLE_WEIGHT = 0.6
# The norms of the full text's features and of the title's. Together, they make a unit vector.
_FIELD_NORMS = np.array([1, _TITLE_WEIGHT]) / np.hypot(1, _TITLE_WEIGHT)
_IDF_EXPONENT = 1.5
_SMALL_CORPUS_SIZE = 2000

# A feature's key is its hash, with one higher bit that marks a title n-gram. An occurrence of a feature is packed
# into a uint64 as `key << 32 | text_index`.
_HASH_BITS = 24
_KEY_BITS = _HASH_BITS + 1
_TITLE_FLAG = 1 << (32 + _HASH_BITS)
_HASH_BASE = 0x9E3779B97F4A7C15

_SPACE = ord(" ")
_SOFT_HYPHEN = "\xad"
_LAST_LATIN_1 = 0xFF
_FIRST_CYRILLIC = 0x400
# In Kana and Han, each character counts as a word.
_FIRST_UNSPACED = 0x3040
_LAST_UNSPACED = 0x9FFF


@dataclass(frozen=True, slots=True)
class SparseRows:
    """The arrays of a CSR matrix of shape (text_count, feature_count). Prediction uses them without importing SciPy.

    Attributes:
        values: Shape (nnz,).
        columns: Shape (nnz,). The column of each value.
        offsets: Shape (text_count + 1,). Text i has `values[offsets[i]:offsets[i + 1]]`.
    """

    values: np.ndarray
    columns: np.ndarray
    offsets: np.ndarray

    def iter_row_slices(self) -> Iterable[slice]:
        return (slice(start, end) for start, end in pairwise(self.offsets.tolist()))


@dataclass(frozen=True, slots=True)
class FeatureVocabulary:
    """The features that a model knows.

    Attributes:
        keys: Shape (feature_count,), sorted. A key's index is the feature's column.
        idf: Shape (feature_count,). The inverse document frequency.
    """

    STORED_NAMES: ClassVar = {"idf": "rarity"}

    keys: np.ndarray
    idf: np.ndarray

    @classmethod
    def build(cls, batches: Iterable[Sequence[str]], max_size: int) -> "FeatureVocabulary":
        """Select the `max_size` features that occur in the most texts of `batches`."""
        document_counts = np.zeros(1 << _KEY_BITS, np.uint32)
        text_count = 0
        for texts in batches:
            np.add.at(document_counts, _count_features(texts)[0], np.uint32(1))
            text_count += len(texts)
        # In a small corpus, most features occur in only one text, so they are kept.
        min_document_count = 1 if text_count < _SMALL_CORPUS_SIZE else 2
        keys = np.flatnonzero(document_counts >= min_document_count)
        descending_order = np.argsort(~document_counts[keys], kind="stable")  # The counts are unsigned.
        keys = np.sort(keys[descending_order[:max_size]])
        idf = (np.log(text_count / document_counts[keys]) + 0.5) ** _IDF_EXPONENT
        return cls(keys.astype(np.uint32), idf.astype(np.float32))

    def encode_texts(self, texts: Sequence[str]) -> SparseRows:
        """Return the TF-IDF vectors of `texts`, with logarithmic term frequencies. Unknown features are dropped."""
        keys, text_indices, counts = _count_features(texts)
        columns = np.minimum(self.keys.searchsorted(keys), len(self.keys) - 1)
        is_known = self.keys[columns] == keys
        values = (1 + np.log(counts, dtype=np.float32)) * (self.idf[columns] * is_known)

        # The title and the full text are normalized separately, so that a long text does not outweigh its title.
        field_indices = 2 * text_indices + (keys >> _HASH_BITS)
        norms = np.sqrt(np.bincount(field_indices, values * values, 2 * len(texts))) + 1e-9
        scales = (_FIELD_NORMS / norms.reshape(-1, 2)).astype(np.float32)
        values *= scales.ravel()[field_indices]

        (known_indices,) = is_known.nonzero()
        # NumPy uses radix sort for integers of up to 16 bits.
        sort_keys = text_indices[known_indices].astype(np.min_scalar_type(len(texts)))
        order = known_indices[sort_keys.argsort(kind="stable")]
        offsets = text_indices[order].searchsorted(np.arange(len(texts) + 1))
        return SparseRows(values[order], columns[order], offsets)


def _count_features(texts: Sequence[str]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the key, text index and count of each distinct (feature, text) pair, sorted by key."""
    normalized_texts = [
        unicodedata.normalize("NFKC", text[:MAX_TEXT_LENGTH]).casefold().replace(_SOFT_HYPHEN, "").strip()
        for text in texts
    ]
    titles = [text[:MAX_TITLE_LENGTH].partition("\n")[0] for text in normalized_texts]
    text_hasher = _WordHasher(normalized_texts)
    title_hasher = text_hasher if titles == normalized_texts else _WordHasher(titles)
    occurrences = np.concatenate([*text_hasher.hash_affixes(), title_hasher.hash_ngrams() | _TITLE_FLAG])
    pairs, counts = np.unique(occurrences, return_counts=True)
    return (pairs >> 32).astype(np.uint32), (pairs & 0xFFFFFFFF).view(np.int64), counts


class _WordHasher:
    """Splits a batch of texts into words, and hashes substrings of them to packed feature occurrences."""

    def __init__(self, texts: Sequence[str]) -> None:
        code_points = _fold_code_points(to_code_points(f" {' '.join(texts)} "))
        is_in_word = code_points != _SPACE
        is_unspaced = (code_points >= _FIRST_UNSPACED) & (code_points <= _LAST_UNSPACED)
        is_boundary = (is_in_word[1:] != is_in_word[:-1]) | is_unspaced[1:] | is_unspaced[:-1]
        self._word_starts = (is_boundary & is_in_word[1:]).nonzero()[0] + 1
        self._word_ends = (is_boundary & is_in_word[:-1]).nonzero()[0] + 1

        text_starts = list(accumulate((len(text) + 1 for text in texts), initial=1))
        word_offsets = self._word_starts.searchsorted(text_starts)
        self._text_indices = np.arange(len(texts), dtype=np.uint64).repeat(word_offsets[1:] - word_offsets[:-1])

        # A polynomial hash modulo 2^64: prefix sums of code_point × base^position give any substring's by subtraction.
        powers, self._inverse_powers = _compute_base_powers(len(code_points).bit_length())
        self._prefix_sums = np.zeros(len(code_points) + 1, np.uint64)
        (code_points * powers[: len(code_points)]).cumsum(out=self._prefix_sums[1:])

    def hash_affixes(self) -> list[np.ndarray]:
        """Return an array of occurrences for each kind of affix."""
        starts = np.maximum(self._word_starts, self._word_ends - _AFFIX_LENGTHS_FROM_END)
        ends = np.minimum(self._word_ends, self._word_starts + _AFFIX_LENGTHS_FROM_START)
        *words_and_prefixes, suffixes = self._hash_substrings(starts, ends, self._text_indices, _AFFIX_SALTS)
        has_suffix = self._word_ends - self._word_starts >= _MIN_WORD_LENGTH_FOR_SUFFIX
        return [*words_and_prefixes, suffixes[has_suffix]]

    def hash_ngrams(self) -> np.ndarray:
        """Return the occurrences of the n-grams of each word, which is padded with a space on either side."""
        padded_lengths = self._word_ends - self._word_starts + 2
        ngram_counts = np.maximum(padded_lengths - (_NGRAM_LENGTH - 1), 1)
        word_indices, starts = expand_ranges(self._word_starts - 1, ngram_counts)
        ends = np.minimum(starts + _NGRAM_LENGTH, self._word_ends[word_indices] + 1)
        return self._hash_substrings(starts, ends, self._text_indices[word_indices], _NGRAM_SALT)

    def _hash_substrings(
        self, starts: np.ndarray, ends: np.ndarray, text_indices: np.ndarray, salt: np.ndarray | int
    ) -> np.ndarray:
        """Return occurrences of the shape of `starts`, to which the other arguments are broadcast."""
        hashes = (self._prefix_sums[ends] - self._prefix_sums[starts]) * self._inverse_powers[starts] + salt
        hashes = (hashes ^ (hashes >> 31)) * _HASH_BASE
        return (hashes >> (64 - _HASH_BITS) << 32) | text_indices


@cache
def _compute_base_powers(size_bits: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the first 2^`size_bits` powers of the base and of its inverse, modulo 2^64."""
    inverse_base = pow(_HASH_BASE, -1, 1 << 64)
    size = 1 << size_bits
    return np.full(size, _HASH_BASE, np.uint64).cumprod(), np.full(size, inverse_base, np.uint64).cumprod()


def _fold_code_points(code_points: np.ndarray) -> np.ndarray:
    """Apply `_fold_code_point` to an array of shape (character_count,)."""
    folded = _build_latin_1_table().take(code_points, mode="clip")
    (other_indices,) = (code_points > _LAST_LATIN_1).nonzero()
    if len(other_indices):
        unique_code_points, inverse = factorize_array(code_points[other_indices])
        folded[other_indices] = np.array(list(map(_fold_code_point, unique_code_points.tolist())), np.uint32)[inverse]
    return folded


@cache
def _build_latin_1_table() -> np.ndarray:
    return np.array([_fold_code_point(code_point) for code_point in range(_LAST_LATIN_1 + 1)], np.uint32)


@cache
def _fold_code_point(code_point: int) -> int:
    """Remove the accent of a Latin or Greek letter, and map all but letters, marks and digits to a space."""
    if unicodedata.category(chr(code_point))[0] not in "LMN":
        return _SPACE
    base_letter = ord(unicodedata.normalize("NFD", chr(code_point))[0])
    return base_letter if base_letter < _FIRST_CYRILLIC else code_point
