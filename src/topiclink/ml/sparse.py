"""Construction of CSR matrices, and the row-wise operations on them that SciPy lacks."""

from array import array
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import pairwise

import numpy as np
from scipy.sparse import csr_array

_THRESHOLD_TOLERANCE = 1e-6  # In float32, a fraction such as 1/3 or 0.6 can fall just below its exact value.


def build_from_coordinates(
    rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int], values: np.ndarray | None = None
) -> csr_array:
    """Build a float32 matrix from arrays of shape (entry_count,). `values` default to 1, and duplicates are summed."""
    data = np.ones(len(rows), np.float32) if values is None else values.astype(np.float32)
    return csr_array((data, (np.asarray(rows, np.int32), np.asarray(columns, np.int32))), shape)


def build_from_entries(entries: Iterable[tuple[int, int, float]], shape: tuple[int, int]) -> csr_array:
    """Build a float32 matrix from (row, column, value) `entries`. Duplicates are summed."""
    table = np.fromiter(entries, dtype=[("row", np.int32), ("column", np.int32), ("value", np.float32)])
    return build_from_coordinates(table["row"], table["column"], shape, table["value"])


def build_incidence_matrix(rows: Iterable[Iterable[str]], column_by_name: dict[str, int]) -> csr_array:
    """Build a matrix of shape (row_count, name_count) with a 1 for each name in each of `rows`.

    Unknown names are added to `column_by_name`.
    """
    columns = array("i")
    offsets = array("i", [0])
    for names in rows:
        columns.extend(sorted({column_by_name.setdefault(name, len(column_by_name)) for name in names}))
        offsets.append(len(columns))
    shape = (len(offsets) - 1, len(column_by_name))
    return csr_array((np.ones(len(columns), np.float32), columns, offsets), shape=shape)


def iter_named_rows(matrix: csr_array, column_names: Sequence[str]) -> Iterator[Mapping[str, float]]:
    """Yield the stored values of each row, by column name."""
    for start, end in pairwise(matrix.indptr):
        columns = matrix.indices[start:end].tolist()
        values = matrix.data[start:end].tolist()
        yield {column_names[column]: value for column, value in zip(columns, values, strict=True)}


def count_row_entries(matrix: csr_array) -> np.ndarray:
    """Return the number of stored values in each row, of shape (row_count,)."""
    return np.diff(matrix.indptr)


def get_row_indices(matrix: csr_array) -> np.ndarray:
    """Return the row index of each stored value, of shape (nnz,)."""
    return np.repeat(np.arange(matrix.shape[0]), count_row_entries(matrix))


def get_cells(matrix: csr_array, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Return `matrix[rows, columns]` as a dense array, also for empty indices. All have the shape (cell_count,)."""
    return matrix[rows, columns] if len(rows) else np.empty(0, np.float32)


def replace_values(matrix: csr_array, values: np.ndarray) -> csr_array:
    """Return a float32 matrix that shares the indices of `matrix` and has `values`, of shape (nnz,)."""
    return csr_array((values.astype(np.float32, copy=False), matrix.indices, matrix.indptr), matrix.shape)


def divide_rows(matrix: csr_array, divisors: np.ndarray) -> csr_array:
    """Divide each row by its element of `divisors`, of shape (row_count,)."""
    return replace_values(matrix, matrix.data / np.repeat(np.maximum(divisors, 1e-9), count_row_entries(matrix)))


def normalize_rows(matrix: csr_array, *, smoothing: float | np.ndarray = 0.0) -> csr_array:
    """Divide each row by its sum plus `smoothing`, which is a scalar or has the shape (row_count,)."""
    return matrix.multiply(1 / np.maximum(matrix.sum(axis=1) + smoothing, 1e-12)[:, None]).tocsr()


def compute_row_norms(matrix: csr_array) -> np.ndarray:
    """Return the Euclidean norm of each row, of shape (row_count,)."""
    return np.sqrt(replace_values(matrix, matrix.data**2).sum(axis=1))


def compute_row_dot_products(
    dense: np.ndarray, dense_rows: np.ndarray, sparse: csr_array, sparse_rows: np.ndarray
) -> np.ndarray:
    """Return `dense[dense_rows[i]] @ sparse[sparse_rows[i]]` for each pair i, of shape (pair_count,)."""
    selected = sparse[sparse_rows]
    pair_indices = get_row_indices(selected)
    products = selected.data * dense[dense_rows[pair_indices], selected.indices]
    return np.bincount(pair_indices, products, len(sparse_rows))


def drop_below(matrix: csr_array, threshold: float) -> csr_array:
    """Return a copy of `matrix` without the values below `threshold`."""
    result = matrix.copy()
    result.data[result.data < threshold - _THRESHOLD_TOLERANCE] = 0
    result.eliminate_zeros()
    return result


def keep_row_maxima(matrix: csr_array) -> csr_array:
    """Keep only the largest value of each row. The lowest column wins a tie."""
    rows = get_row_indices(matrix)
    order = np.lexsort((matrix.indices, -matrix.data, rows))
    maxima = order[matrix.indptr[:-1][count_row_entries(matrix) > 0]]
    return csr_array((matrix.data[maxima], (rows[maxima], matrix.indices[maxima])), shape=matrix.shape)


def keep_top_k(matrix: csr_array, k: int) -> csr_array:
    """Keep only the `k` largest values of each row. Ties are broken arbitrarily."""
    keep_mask = np.ones(matrix.nnz, bool)
    for start, end in pairwise(matrix.indptr.tolist()):
        if end - start > k:
            keep_mask[start:end][np.argpartition(matrix.data[start:end], -k)[:-k]] = False
    offsets = np.append(0, np.minimum(count_row_entries(matrix), k).cumsum()).astype(matrix.indptr.dtype)
    return csr_array((matrix.data[keep_mask], matrix.indices[keep_mask], offsets), matrix.shape)
