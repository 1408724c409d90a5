"""Columnar tables: a directory with one raw file a column, written as a stream and read through memory maps."""

import json
from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import IO, Any, Literal

import numpy as np
import pyarrow as pa

from topiclink.arrays import MIN_PYARROW_SIZE, expand_ranges

TEXT = "text"
Schema = Mapping[str, str]
"""Column names and their types: TEXT, or a numpy type such as `<u4`, or `(8,)<u4` for a vector."""

# Below either of these sizes, `np.searchsorted` is faster than the batched binary search.
_MIN_BATCHED_KEYS = 48
_MIN_BATCHED_ROWS = 10_000


def write_table(directory: Path, schema: Schema, batches: Iterable[Any]) -> int:
    """Write `batches`, each of which maps every column name to a sequence, and return the number of rows."""
    directory.mkdir(parents=True)
    row_count = 0
    with ExitStack() as stack:
        data_files = {name: stack.enter_context((directory / name).open("wb")) for name in schema}
        text_columns = [name for name, dtype in schema.items() if dtype == TEXT]
        offset_files = {name: stack.enter_context((directory / f"{name}.offsets").open("wb")) for name in text_columns}
        for file in offset_files.values():
            file.write(bytes(8))  # The first offset, 0.
        for batch in batches:
            for name, dtype in schema.items():
                if dtype == TEXT:
                    _append_texts(batch[name], data_files[name], offset_files[name])
                else:
                    data_files[name].write(np.asarray(batch[name]).astype(np.dtype(dtype).base).tobytes())
            row_count += len(batch[name])
    (directory / "table.json").write_text(json.dumps({"length": row_count, "schema": schema}))
    return row_count


def _append_texts(texts: Any, data_file: IO[bytes], offset_file: IO[Any]) -> None:
    array = pa.array(texts, pa.large_string())
    _, offset_buffer, data_buffer = array.buffers()
    offsets = np.frombuffer(offset_buffer, "<i8", len(array) + 1, 8 * array.offset)
    offset_file.write(offsets[1:] - offsets[0] + data_file.tell())
    data_file.write(data_buffer[offsets[0] : offsets[-1]])


def _map_file(path: Path, dtype: str) -> np.ndarray:
    # An empty file cannot be mapped, and a plain view indexes faster than the memmap class.
    return np.memmap(path, np.dtype(dtype), "r").view(np.ndarray) if path.stat().st_size else np.empty(0, dtype)


class TextColumn:
    """A column of strings, with the `take` method of a numeric one."""

    def __init__(self, path: Path) -> None:
        offsets = _map_file(path.with_suffix(".offsets"), "<i8")
        data = _map_file(path, "u1")
        self._offsets = offsets
        self._data = data.data
        self._array = pa.LargeStringArray.from_buffers(len(offsets) - 1, pa.py_buffer(offsets), pa.py_buffer(data))

    def take(self, positions: np.ndarray, axis: int = 0) -> np.ndarray:
        """Return the strings at `positions`, as an object array of the same shape."""
        positions = np.ascontiguousarray(positions, np.int64)
        if len(positions) < MIN_PYARROW_SIZE:
            spans = zip(self._offsets[positions].tolist(), self._offsets[positions + 1].tolist(), strict=True)
            return np.array([str(self._data[start:end], "utf-8") for start, end in spans], object)
        # From buffers, because pyarrow's conversions import pandas where it is installed.
        indices = pa.Array.from_buffers(pa.int64(), len(positions), [None, pa.py_buffer(positions)])
        return np.array(self._array.take(indices).to_pylist(), object)


class Table:
    """Columns by name. The look-up methods need a sorted column `key`, and take `keys` of shape (key_count,)."""

    def __init__(self, directory: Path) -> None:
        header = json.loads((directory / "table.json").read_text())
        self.row_count: int = header["length"]
        self.schema: Schema = header["schema"]
        self.columns: dict[str, Any] = {
            name: TextColumn(directory / name) if dtype == TEXT else _map_file(directory / name, dtype)
            for name, dtype in self.schema.items()
        }

    def __getitem__(self, column: str) -> Any:
        return self.columns[column]

    def locate(self, keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the indices of those `keys` that the table has, and the first position of each in the table."""
        is_present, positions = self._find_positions(keys)
        (key_indices,) = is_present.nonzero()
        return key_indices, positions[key_indices]

    def contains(self, keys: np.ndarray) -> np.ndarray:
        return self._find_positions(keys)[0]

    def get(self, keys: np.ndarray, *columns: str) -> list[np.ndarray]:
        """Return each of the numeric `columns` with a value for each key, which is zero for a missing key."""
        if not self.row_count:
            return [np.zeros((len(keys), *self[name].shape[1:]), self[name].dtype) for name in columns]
        is_present, positions = self._find_positions(keys)
        positions *= is_present  # Missing keys read the first row, which stays in the processor's cache.
        return [(self.columns[name].take(positions, 0).T * is_present).T for name in columns]

    def _find_positions(self, keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return whether each key is present, and its insertion point."""
        key_column = self.columns["key"]
        # With any other type, numpy would convert the whole column.
        keys = keys.astype(key_column.dtype, copy=False)
        positions = _search_sorted(key_column, keys)
        if not self.row_count:
            return np.zeros(len(keys), bool), positions
        return key_column.take(positions, mode="clip") == keys, positions

    def find(self, keys: np.ndarray, limit: int | None = None) -> tuple[np.ndarray, np.ndarray]:
        """Return the index of the key and the position of every matching row, up to `limit` rows for each key."""
        key_column = self.columns["key"]
        keys = keys.astype(key_column.dtype, copy=False)
        starts = _search_sorted(key_column, keys)
        counts = _search_sorted(key_column, keys, "right") - starts
        return expand_ranges(starts, counts if limit is None else np.minimum(counts, limit))


def _search_sorted(column: np.ndarray, keys: np.ndarray, side: Literal["left", "right"] = "left") -> np.ndarray:
    """`np.searchsorted` as a batched binary search: all keys take each step together, so cache misses overlap."""
    if len(keys) < _MIN_BATCHED_KEYS or len(column) < _MIN_BATCHED_ROWS:
        return column.searchsorted(keys, side)
    precedes = np.less if side == "left" else np.less_equal
    lower_bounds = np.zeros(len(keys), np.intp)
    range_size = len(column)
    while half := range_size // 2:
        lower_bounds += half * precedes(column[half:].take(lower_bounds), keys)
        range_size -= half
    return lower_bounds + precedes(column.take(lower_bounds), keys)
