"""A text split into words and the gaps between them.

The pattern `WORD` defines the result. For a long text, array operations compute the same result faster.
"""

from typing import Any

import numpy as np
import pyarrow as pa
import regex

from topiclink.arrays import counts_to_offsets, factorize, to_code_points
from topiclink.text.words import HYPHENATION, IDEOGRAPH, LETTER, MARK, SIGN, VOICING, WORD, clean_name

MIN_VECTORIZED_LENGTH = 1000
_CAPTURED_WORD = regex.compile(f"({WORD.pattern})", regex.V1)
_WORD_CHARACTER = regex.compile(r"\w")
# Character classes, numbered as the groups of `_CHARACTER_CLASS`.
_LETTER, _IDEOGRAPH, _MARK, _SIGN, _OTHER = range(1, 6)
_CHARACTER_CLASS = regex.compile(f"(?V1s)({LETTER})|({IDEOGRAPH})|({MARK})|({SIGN})|(.)")
# The class of each code point, or 0 until it first occurs.
_CLASS_CACHE = np.zeros(0x110000, np.uint8)


def _classify_characters(code_points: np.ndarray) -> np.ndarray:
    classes = _CLASS_CACHE.take(code_points)
    if classes.all():
        return classes
    for code_point in np.flatnonzero(np.bincount(code_points[classes == 0])).tolist():
        _CLASS_CACHE[code_point] = _CHARACTER_CLASS.match(chr(code_point)).lastindex
    return _CLASS_CACHE[code_points]


def _find_word_boundaries(text: str, code_points: np.ndarray) -> np.ndarray:
    """Return the start and end offsets of the words, alternating, of shape (2 * word_count,)."""
    classes = np.append(_classify_characters(code_points), np.uint8(_OTHER))
    is_in_word = classes == _LETTER
    # A combining mark is in a word if its base character is.
    mark_offsets = np.flatnonzero(classes == _MARK)
    is_first_mark = np.diff(mark_offsets, prepend=-2) > 1
    base_offsets = np.maximum.accumulate(np.where(is_first_mark, mark_offsets - 1, -1))
    is_in_word[mark_offsets] = is_in_word[base_offsets]
    if any(character in text for character in "\n\r\xad\u2060"):
        for match in HYPHENATION.finditer(text):
            is_in_word[match.start() : match.end()] = True
    boundaries = np.flatnonzero(np.diff(is_in_word, prepend=False))
    # One or two trailing signs belong to the word, as in C++.
    ends = boundaries[1::2]
    for word_index in np.flatnonzero(classes[ends] == _SIGN).tolist():
        end = int(ends[word_index]) + 1 + int(classes[ends[word_index] + 1] == _SIGN)
        if not _WORD_CHARACTER.match(text, end):
            ends[word_index] = end
    # Each ideograph is a word, together with its voicing mark.
    ideograph_offsets = np.flatnonzero(classes == _IDEOGRAPH)
    if not len(ideograph_offsets):
        return boundaries
    is_voiced = np.isin(code_points.take(ideograph_offsets + 1, mode="clip"), list(map(ord, VOICING)))
    return np.sort(np.concatenate([boundaries, ideograph_offsets, ideograph_offsets + 1 + is_voiced]), kind="stable")


def _segment_with_regex(text: str) -> tuple[np.ndarray, np.ndarray]:
    """Return the segments' offsets, of shape (segment_count + 1,), and an id for each that equal segments share."""
    segments = _CAPTURED_WORD.split(text)
    return counts_to_offsets(np.fromiter(map(len, segments), np.intp, len(segments))), factorize(segments)[1]


def _segment_with_arrays(text: str) -> tuple[np.ndarray, np.ndarray]:
    code_points = to_code_points(text)
    offsets = np.concatenate([[0], _find_word_boundaries(text, code_points), [len(text)]])
    segment_count = len(offsets) - 1
    buffers = [None, pa.py_buffer(4 * offsets), pa.py_buffer(code_points)]
    encoded = pa.Array.from_buffers(pa.large_binary(), segment_count, buffers).dictionary_encode()
    # From its buffer, because pyarrow's conversions import pandas where it is installed.
    return offsets, np.frombuffer(encoded.indices.buffers()[1], np.int32, segment_count)


class Segments:
    """The gaps (at even indices, possibly empty) and the cleaned words (at odd indices) of a text.

    `offsets` has the shape (segment_count + 1,). The first and the last segment are gaps.
    """

    def __init__(self, text: str) -> None:
        segment = _segment_with_regex if len(text) < MIN_VECTORIZED_LENGTH else _segment_with_arrays
        self.offsets, self._ids = segment(text)
        example_indices = np.empty(self._ids.max() + 1, np.intp)
        example_indices[self._ids] = np.arange(len(self._ids))
        spans = zip(self.offsets[example_indices].tolist(), self.offsets[example_indices + 1].tolist(), strict=True)
        self._texts_by_id = np.array([text[start:end] for start, end in spans], object)
        if not text.isascii() or "\n" in text or "\r" in text:
            is_word = example_indices % 2 == 1
            self._texts_by_id[is_word] = list(map(clean_name, self._texts_by_id[is_word].tolist()))

    def __getitem__(self, selection: Any) -> Any:
        return self._texts_by_id[self._ids[selection]]

    def factorize(self, selection: slice) -> tuple[list[str], np.ndarray]:
        """Return the distinct segments in `selection`, and the index of each selected segment among them."""
        ids = self._ids[selection]
        is_used = np.zeros(len(self._texts_by_id), bool)
        is_used[ids] = True
        return self._texts_by_id[is_used].tolist(), (is_used.cumsum() - 1)[ids]
