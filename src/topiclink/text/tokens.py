"""A text's tokens, which are its words, as arrays. Indexing and linking both tokenise with this."""

from collections.abc import Callable, Sequence
from functools import cached_property, lru_cache

import numpy as np
import regex

from topiclink.arrays import counts_to_offsets, expand_ranges
from topiclink.text.hashing import hash_word
from topiclink.text.languages import DETERMINERS
from topiclink.text.segmentation import Segments

TEXT_SEPARATOR = "\n\n"
# A token's shape.
LOWER, CAPITAL, UPPER, CASELESS, NUMBER = range(5)
# The kind of gap before a token: a space, a hyphen or apostrophe or ampersand, a full stop, one line break, a comma,
# other punctuation, or punctuation after which any word may have a capital.
SPACE, JOINER, STOP, LINE, COMMA, BREAK, OPENING = range(7)

_WORD_SEGMENTS = slice(1, None, 2)
_PRECEDING_GAP_SEGMENTS = slice(0, -1, 2)
_GAP_PATTERNS = (
    (SPACE, regex.compile(r"[^\S\n\t]{0,2}")),
    (LINE, regex.compile(r"[^\S\n]{0,2}\n[^\S\n]?")),
    (JOINER, regex.compile(r"[-‐‑][^\S\n]{0,2}\n[^\S\n]*|[-‐‑–'’./·]|\.-| ?&(?:amp;)? ?|['’] ")),
    (STOP, regex.compile(r"\.[^\S\n]")),
    (COMMA, regex.compile(r"\.?,\s")),
    (OPENING, regex.compile(r"(?s).*[.!?:\n\t|•*\"“„«‘。—].*|.*(?:--| [-–] |  ).*")),
)


def _classify_shape(word: str) -> int:
    if word.islower():
        return NUMBER if word[0].isdigit() else LOWER
    if word.isupper() and len(word) > 1:
        return UPPER
    if word != word.lower():
        return CAPITAL
    return NUMBER if word[0].isdigit() else CASELESS


@lru_cache(maxsize=1 << 12)
def _classify_gap(gap: str) -> int:
    return next((kind for kind, pattern in _GAP_PATTERNS if pattern.fullmatch(gap[:16])), BREAK)


def _map_distinct(function: Callable[[str], int], distinct: list[str], inverse: np.ndarray, dtype: type) -> np.ndarray:
    """Call `function` once for each of `distinct`, and return the result for each index in `inverse`."""
    return np.fromiter(map(function, distinct), dtype, len(distinct))[inverse]


class Tokens:
    """The tokens of one text. Arrays have the shape (token_count,).

    Attributes:
        starts: Character offsets.
        ends: Character offsets, exclusive.
        distinct_words: The distinct words as they are written, and the index of each token among them.
        keys: The hash of each token, without case or accents.
    """

    def __init__(self, text: str) -> None:
        self._segments = Segments(text)
        self.starts = self._segments.offsets[1:-1:2]
        self.ends = self._segments.offsets[2::2]
        self.distinct_words = self._segments.factorize(_WORD_SEGMENTS)
        self.keys = _map_distinct(hash_word, *self.distinct_words, np.uint64)

    def __len__(self) -> int:
        return len(self.keys)

    @cached_property
    def words(self) -> list[str]:
        return self._segments[_WORD_SEGMENTS].tolist()

    @cached_property
    def shapes(self) -> np.ndarray:
        return _map_distinct(_classify_shape, *self.distinct_words, np.int8)

    @cached_property
    def gaps(self) -> np.ndarray:
        """The kind of gap before each token."""
        kinds = _map_distinct(_classify_gap, *self._segments.factorize(_PRECEDING_GAP_SEGMENTS), np.int8)
        kinds[:1] = OPENING
        return kinds

    def get_gap_text(self, index: int) -> str:
        """Return the characters before the token at `index`, or after the last token if `index` is their count."""
        return self._segments[2 * index]

    @cached_property
    def is_capitalised(self) -> np.ndarray:
        return (self.shapes == CAPITAL) | (self.shapes == UPPER)

    @cached_property
    def is_sentence_initial(self) -> np.ndarray:
        """Whether a token's position alone could explain a capital."""
        return (self.gaps == STOP) | (self.gaps == LINE) | (self.gaps == OPENING)

    def get_determined_noun_mask(self, language: str) -> np.ndarray:
        """Return which tokens are capitalised and follow a determiner, if `language` capitalises all nouns."""
        follows_determiner = np.zeros(len(self), bool)
        if pattern := DETERMINERS.get(language):
            is_determiner = _map_distinct(lambda word: bool(pattern.fullmatch(word)), *self.distinct_words, bool)
            follows_determiner[1:] = is_determiner[:-1]
        return follows_determiner & (self.gaps == SPACE) & (self.shapes == CAPITAL)


class ConcatenatedTokens(Tokens):
    """The tokens of several texts that are joined by `TEXT_SEPARATOR`.

    Attributes:
        text_offsets: Shape (text_count + 1,). The character offset of each text.
        token_counts: Shape (text_count,).
        text_indices: Shape (token_count,). The text of each token.
        positions: Shape (token_count,). The index of each token in its text.
    """

    def __init__(self, texts: Sequence[str]) -> None:
        super().__init__(TEXT_SEPARATOR.join(texts))
        text_lengths = np.fromiter(map(len, texts), np.intp, len(texts))
        self.text_offsets = counts_to_offsets(text_lengths + len(TEXT_SEPARATOR))
        token_offsets = self.starts.searchsorted(self.text_offsets)
        self.token_counts = token_offsets[1:] - token_offsets[:-1]
        self.text_indices, self.positions = expand_ranges(np.zeros(len(texts), np.intp), self.token_counts)

    def get_leading_keys(self, width: int, *, to_last: bool = False) -> np.ndarray:
        """Return the 32-bit keys of each text's first tokens, padded with 0, of shape (text_count, width).

        With `to_last`, the last column of a longer text has its last token.
        """
        keys = np.zeros((len(self.token_counts), width), np.uint32)
        is_last = self.positions == self.token_counts[self.text_indices] - 1
        keep_mask = (self.positions < width - to_last) | (to_last & is_last)
        column_indices = np.minimum(self.positions[keep_mask], width - 1)
        keys[self.text_indices[keep_mask], column_indices] = self.keys[keep_mask].astype(np.uint32)
        return keys
