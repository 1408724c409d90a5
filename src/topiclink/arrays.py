"""Array operations, most of them on ragged data: many short lists stored one after another.

`group_indices` is an array that holds, for each item of such data, the index of the list that the item is in.
"""

from collections import defaultdict
from collections.abc import Sequence
from itertools import count, pairwise
from typing import TypeVar

import numpy as np
import pyarrow as pa

T = TypeVar("T")
MIN_PYARROW_SIZE = 1000  # For fewer values, a call of pyarrow takes longer than a loop.


def to_code_points(text: str) -> np.ndarray:
    """Return the characters of `text` as uint32, of shape (len(text),)."""
    return np.frombuffer(text.encode("utf-32-le", "surrogatepass"), "<u4")


def factorize(values: Sequence[T]) -> tuple[list[T], np.ndarray]:
    """Return the distinct `values` in order of first occurrence, and the index of each value among them."""
    index_by_value: defaultdict[T, int] = defaultdict(count().__next__)
    inverse = np.fromiter(map(index_by_value.__getitem__, values), np.intp, len(values))
    return list(index_by_value), inverse


def factorize_array(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`factorize` for a one-dimensional array. It is several times faster than `np.unique`, which sorts."""
    if len(keys) < MIN_PYARROW_SIZE:
        values, inverse = factorize(keys.tolist())
        return np.array(values, keys.dtype), inverse
    # Through buffers, because pyarrow's conversions import pandas where it is installed.
    buffers = [None, pa.py_buffer(np.ascontiguousarray(keys))]
    encoded = pa.Array.from_buffers(pa.from_numpy_dtype(keys.dtype), len(keys), buffers).dictionary_encode()
    unique = np.frombuffer(encoded.dictionary.buffers()[1], keys.dtype, len(encoded.dictionary))
    return unique, np.frombuffer(encoded.indices.buffers()[1], np.int32, len(keys)).astype(np.intp)


def sort_with_order(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the sorted `values`, which are integers below 2**31, and their stable `np.argsort`, but faster."""
    packed = np.sort(values.astype(np.int64) << 32 | np.arange(len(values)))
    return packed >> 32, packed & 0xFFFFFFFF


def expand_ranges(starts: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Concatenate the ranges from `starts[i]` to `starts[i] + counts[i]`.

    Returns:
        The index `i` of each member's range, and the member itself. Both have the shape (counts.sum(),).
    """
    range_indices = np.arange(len(counts)).repeat(counts)
    shifts = starts - (counts.cumsum() - counts)
    return range_indices, np.arange(len(range_indices)) + shifts[range_indices]


def roll_rows(values: np.ndarray, shift: int) -> np.ndarray:
    """`np.roll` along the first axis, in a tenth of the time on a short array."""
    return np.concatenate((values[-shift:], values[:-shift]))


def clip_values(values: np.ndarray, minimum: float, maximum: float) -> np.ndarray:
    """`np.clip`, in a third of the time on a short array."""
    return np.minimum(np.maximum(values, minimum), maximum)


def put_rows(matrix: np.ndarray, row_indices: np.ndarray, rows: np.ndarray) -> None:
    """`matrix[row_indices] = rows`, but several times faster, and without holding the GIL."""
    row_dtype = np.dtype((np.void, matrix.shape[1] * matrix.itemsize))
    matrix.view(row_dtype).put(row_indices, np.ascontiguousarray(rows, matrix.dtype).view(row_dtype))


def counts_to_offsets(counts: np.ndarray) -> np.ndarray:
    """Return the cumulative sum of `counts` with a leading 0, of shape (len(counts) + 1,)."""
    offsets = np.zeros(len(counts) + 1, np.int64)
    np.add.accumulate(counts, dtype=np.int64, out=offsets[1:])
    return offsets


def get_run_start_mask(values: np.ndarray) -> np.ndarray:
    """Return which of `values` differ from their predecessor. The first does."""
    return np.concatenate((np.ones(len(values[:1]), bool), values[1:] != values[:-1]))


def sum_groups(vectors: np.ndarray, counts: Sequence[int] | np.ndarray) -> np.ndarray:
    """Sum consecutive runs of `counts[i]` rows of `vectors`. The result has a row for each count, even for 0."""
    counts = np.asarray(counts, np.intp)
    sums = np.zeros((len(counts), *vectors.shape[1:]), np.float32)
    (nonempty_indices,) = counts.nonzero()
    sums[nonempty_indices] = np.add.reduceat(vectors, counts_to_offsets(counts)[nonempty_indices], dtype=np.float32)
    return sums


def compute_group_max(values: np.ndarray, group_indices: np.ndarray, group_count: int) -> np.ndarray:
    """Return the maximum of each group's `values` and 0, of shape (group_count,)."""
    maxima = np.zeros(group_count, values.dtype)
    np.maximum.at(maxima, group_indices, values)
    return maxima


def normalize_vectors(vectors: np.ndarray) -> np.ndarray:
    """Scale `vectors` to unit length along the last axis, in float32. A zero vector stays zero."""
    vectors = vectors.astype(np.float32, copy=False)
    return vectors / np.maximum(np.sqrt(np.vecdot(vectors, vectors)), 1e-12)[..., None]


def get_positions_in_groups(group_indices: np.ndarray) -> np.ndarray:
    """Return each item's zero-based position in its group. `group_indices` must be sorted."""
    return np.arange(len(group_indices)) - group_indices.searchsorted(group_indices)


def find_group_members(group_indices: np.ndarray, requested_groups: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """List the items of `requested_groups`. `group_indices` must be sorted.

    Returns:
        For each such item, the index of its group in `requested_groups`, and its own index in `group_indices`.
    """
    starts = group_indices.searchsorted(requested_groups)
    return expand_ranges(starts, group_indices.searchsorted(requested_groups, "right") - starts)


def split_groups(values: np.ndarray, group_indices: np.ndarray, group_count: int) -> list[np.ndarray]:
    """Return a slice of `values` for each group. `group_indices` must be sorted."""
    offsets = group_indices.searchsorted(np.arange(group_count + 1)).tolist()
    return [values[start:end] for start, end in pairwise(offsets)]
