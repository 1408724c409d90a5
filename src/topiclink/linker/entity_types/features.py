"""Hashed features of spans. Each is a row index into the type model's weights."""

from typing import Any

import numpy as np

from topiclink.arrays import roll_rows, to_code_points
from topiclink.text.batch import TokenBatch
from topiclink.text.hashing import hash_word
from topiclink.text.tokens import JOINER, LINE, OPENING, STOP, TEXT_SEPARATOR

_NAME_BITS = 19
_CONTEXT_BITS = 17
FEATURE_COUNT = (1 << _NAME_BITS) + (1 << _CONTEXT_BITS)
_MAX_NAME_TOKENS = 7
_PADDING_TOKENS = 4 * _MAX_NAME_TOKENS + 4
_HASH_MULTIPLIER = 0x9E3779B97F4A7C15
_TEXT_SEPARATOR = "\n" * 4  # As wide as the character features reach.
_POSSESSIVE_KEY = hash_word("s")
_TOKEN_OFFSETS = np.arange(_MAX_NAME_TOKENS + 1)
_CONTEXT_OFFSETS = np.array([[-1, -2, -3], [1, 2, 3]])[..., None]
# The offset of the token whose preceding gap is crossed on the way to each context token.
_CROSSED_GAP_OFFSETS = _CONTEXT_OFFSETS + (_CONTEXT_OFFSETS < 0)
_IS_GAP_WITHIN_SENTENCE = ~np.isin(np.arange(OPENING + 1), (STOP, LINE, OPENING))
# Each character feature has an offset from an anchor: the last token's end (0) or start (1), or the first's end (2).
_CHARACTER_ANCHORS = np.repeat([0, 1, 2], [4, 3, 3])
_CHARACTER_OFFSETS = np.array([-4, -3, -2, -1, 0, 1, 2, -3, -2, -1])[:, None]


class _FeatureHasher:
    """Hashes feature templates over a span's attributes, which `attribute_names` lists.

    A template is a salt and a string such as "word1 last if has2": the attributes to combine, and optionally one that
    must be true. The hash is linear, so one matrix product computes all templates.
    """

    def __init__(self, attribute_names: str, bits: int, *templates: tuple[int, str]) -> None:
        names = attribute_names.split()
        self._shift = np.uint64(64 - bits)
        self._factors = np.zeros((len(names), len(templates)), np.uint64)
        self._salts = np.zeros(len(templates), np.uint64)
        conditions = {}
        for template_index, (salt, template) in enumerate(templates):
            combined_names, _, condition = template.partition(" if ")
            for exponent, name in enumerate(reversed(combined_names.split()), 1):
                self._factors[names.index(name), template_index] = _compute_hash_factor(exponent)
            self._salts[template_index] = salt * _compute_hash_factor(exponent + 1) % 2**64
            if condition:
                conditions[template_index] = names.index(condition)
        self._conditional_templates = np.array(list(conditions), np.intp)
        self._condition_attributes = np.array(list(conditions.values()), np.intp)

    def hash_features(self, *attribute_blocks: Any) -> np.ndarray:
        """Map blocks of shape (some attributes, span_count) to indices of shape (span_count, template_count)."""
        attributes = np.concatenate(attribute_blocks, dtype=np.uint64, casting="unsafe")
        hashes = attributes.T @ self._factors + self._salts
        if len(self._conditional_templates):
            hashes.T[self._conditional_templates] *= attributes[self._condition_attributes]
        return (hashes >> self._shift).astype(np.int32)


def _compute_hash_factor(exponent: int) -> int:
    return pow(_HASH_MULTIPLIER, exponent, 2**64)


_NAME_HASHER = _FeatureHasher(
    "word1 word2 word3 word4 word5 has1 has2 has3 has4 has5 shape1 shape2 shape3 shape4 "
    "end4 end3 end2 end1 start1 start2 start3 first_end3 first_end2 first_end1 "
    "last previous head after_head next length headed continued last_gap next_gap next_shape rest",
    _NAME_BITS,
    *((1, f"word{number} if has{number}") for number in range(1, 6)),
    (2, "word1 if has2"),
    (3, "last"),
    (4, "word1 last previous length"),
    (5, "head if headed"),
    (6, "after_head if headed"),
    (7, "previous last if has3"),
    (8, "length shape1 shape2 shape3 shape4 last_gap"),
    (9, "next_gap next_shape rest if continued"),
    (10, "next_gap next if continued"),
    (11, "has2 end1"),
    (11, "has2 end2 end1"),
    (12, "end3 end2 end1"),
    (12, "end4 end3 end2 end1"),
    (13, "start1 start2 start3"),
    (14, "first_end3 first_end2 first_end1 if has2"),
)
_CONTEXT_HASHER = _FeatureHasher(
    "before1 before2 before3 after1 after2 after3 gap_before gap_after shape_before shape_after opening closing",
    _CONTEXT_BITS,
    (1, "before1 gap_before"),
    (2, "after1 gap_after"),
    (3, "before2"),
    (4, "after2"),
    (5, "before1 before2"),
    (6, "after1 after2"),
    (7, "before1 after1 gap_after"),
    (8, "before3"),
    (8, "after3"),
    (9, "opening closing gap_before gap_after"),
    (10, "gap_before shape_before gap_after shape_after"),
)


class TypeFeatureExtractor:
    """Extracts the features of token spans in `batch`. Those of one text do not depend on another.

    Arguments are token indices of shape (span_count,): `first` and `last` are inclusive, and `end` is exclusive.
    Features have the shape (span_count, template_count). An absent feature has the index 0, whose weights stay 0.
    """

    def __init__(self, batch: TokenBatch) -> None:
        # Each array is padded at its end, which also serves negative indices before the first token.
        joined_text = _TEXT_SEPARATOR.join([*batch.texts, "", ""])
        self._code_points = to_code_points(joined_text)
        offset_shifts = (len(_TEXT_SEPARATOR) - len(TEXT_SEPARATOR)) * batch.text_indices
        padding_offset = len(joined_text) - len(_TEXT_SEPARATOR)
        self._starts = _pad_end(batch.starts + offset_shifts, padding_offset)
        self._ends = _pad_end(batch.ends + offset_shifts, padding_offset)
        self.padding_index = len(batch)  # The token index for a span without tokens.
        self.keys = _pad_end(batch.keys)
        self._shapes = _pad_end(batch.shapes + 1)
        self._gaps = _pad_end(batch.gaps, OPENING)
        self._text_indices = _pad_end(batch.text_indices, -1)
        self._is_capitalised = _pad_end(batch.is_capitalised)
        self._is_possessive = (self.keys == _POSSESSIVE_KEY) & (self._gaps == JOINER)
        self._ends_name = (self._gaps > LINE) | (self._is_possessive & ~roll_rows(self._is_capitalised, -1))

    def find_name_tokens(self, first: np.ndarray, end: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the first and last token of the name in a noun phrase: `Labour Party` in `the Labour Party, which`."""
        tokens = first[:, None] + _TOKEN_OFFSETS
        first = first + (self._is_capitalised[tokens] & (tokens < end[:, None])).argmax(1)
        tokens = first[:, None] + _TOKEN_OFFSETS[1:]
        is_past_name = self._ends_name[tokens] | (tokens + self._is_possessive[tokens] >= end[:, None])
        is_past_name[:, -1] = True
        return first, first + is_past_name.argmax(1)

    def find_heads(self, first: np.ndarray, end: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Trim noun phrases to what a title would have: `Tanya Chan` in `Labour's Tanya Chan of Kowloon`."""
        start, last = self.find_name_tokens(first, end)
        tokens = start[:, None] + _TOKEN_OFFSETS[:-1]
        is_possessive = self._is_possessive[tokens]
        if is_possessive.any():
            precedes_name = self._is_capitalised[tokens + 1] & self._is_capitalised[tokens + 2]
            is_possessive &= precedes_name & (tokens + 2 < end[:, None])
            start, last = self.find_name_tokens(start + (is_possessive.argmax(1) + 1) * is_possessive.any(1), end)
        capital_counts = self._count_leading_capitals(start, last)
        # After one capitalised word, the name continues in `Bank of Spain`, `Paris, Texas` and `Bohai sea`.
        next_tokens = start + _CONTEXT_OFFSETS[1]
        is_same_text = self._text_indices[next_tokens] == self._text_indices[start]
        name_continues = (self._is_capitalised[next_tokens] & is_same_text).any(0) | (end - start == 2)
        return start, np.where(capital_counts > name_continues, start + capital_counts, np.minimum(end, last + 3))

    def _count_leading_capitals(self, first: np.ndarray, last: np.ndarray) -> np.ndarray:
        tokens = first[:, None] + _TOKEN_OFFSETS
        return (self._is_capitalised[tokens] & (tokens <= last[:, None])).argmin(1)

    def extract_name_features(self, first: np.ndarray, last: np.ndarray, end: np.ndarray) -> np.ndarray:
        """`first` and `last` come from `find_name_tokens`, and `end` is that of the whole phrase."""
        end = end - self._is_possessive[end - 1]
        following = last + 1
        tokens = first + _TOKEN_OFFSETS[:5, None]
        # The first run of capitals ends in the head noun: `Royal Society` of London.
        head = first + np.maximum(self._count_leading_capitals(first, last) - 1, 0)
        is_in_core = tokens <= last
        keys = self.keys[np.array([last, last - 1, head, head + 1, following])]
        keys[1] *= is_in_core[1]
        anchors = np.array([self._ends[last], self._starts[last], self._ends[first]])
        return _NAME_HASHER.hash_features(
            self.keys[tokens],
            is_in_core,
            (self._shapes[tokens] * is_in_core)[:4],
            self._code_points[anchors.take(_CHARACTER_ANCHORS, 0) + _CHARACTER_OFFSETS],
            keys,
            (following - first, head < last, following < end, self._gaps[last] * is_in_core[1]),
            (self._gaps[following], self._shapes[following], np.minimum(end - last, 4)),
        )

    def extract_context_features(self, first: np.ndarray, last: np.ndarray) -> np.ndarray:
        """Return the features of three tokens on each side of a core, as far as they are in its sentence."""
        edges = np.array([first, last])[:, None]
        tokens = edges + _CONTEXT_OFFSETS
        gaps = self._gaps[edges + _CROSSED_GAP_OFFSETS]
        keys = self.keys[tokens] * np.logical_and.accumulate(_IS_GAP_WITHIN_SENTENCE.take(gaps), 1)
        shapes = self._shapes[tokens] * (self._text_indices[tokens] == self._text_indices[edges])
        adjacent_characters = self._code_points[np.array([self._starts[first] - 1, self._ends[last]])]
        return _CONTEXT_HASHER.hash_features(*keys, gaps[:, 0], shapes[:, 0], adjacent_characters) + (1 << _NAME_BITS)


def _pad_end(values: np.ndarray, fill_value: int = 0) -> np.ndarray:
    padded = np.empty(len(values) + _PADDING_TOKENS, values.dtype)
    padded[: len(values)] = values
    padded[len(values) :] = fill_value
    return padded
