"""Row-wise operations on sparse matrices of ones, which hold every set system here."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csgraph, csr_array

Matrix: TypeAlias = Any  # a scipy.sparse.csr_array with sorted indices
Array: TypeAlias = NDArray[Any]
Mask: TypeAlias = NDArray[np.bool_]


def ones_matrix(indptr: Array, indices: Array, columns: int) -> Matrix:
    parts = (np.ones(len(indices), np.int32), indices, indptr.astype(indices.dtype))
    return csr_array(parts, shape=(len(indptr) - 1, columns))


def row_sizes(matrix: Matrix) -> Array:
    sizes: Array = matrix.indptr[1:] - matrix.indptr[:-1]
    return sizes


def entry_rows(matrix: Matrix) -> Array:
    """The row of each stored entry."""
    return np.repeat(np.arange(matrix.shape[0], dtype=np.int32), row_sizes(matrix))


def column_sizes(matrix: Matrix) -> Array:
    return np.bincount(matrix.indices, minlength=matrix.shape[1])


def pointers(sizes: Array) -> Array:
    """Where each row starts, and the last one ends, given the rows' sizes."""
    indptr = np.zeros(len(sizes) + 1, np.int64)
    np.cumsum(sizes, out=indptr[1:])
    return indptr


def keep_entries(matrix: Matrix, keep: Mask) -> Matrix:
    return ones_matrix(pointers(keep)[matrix.indptr], matrix.indices[keep], matrix.shape[1])


def per_row(combine: np.ufunc, matrix: Matrix, values: Array) -> Array:
    """`combine` over the values of each row's columns. No row may be empty."""
    combined: Array = combine.reduceat(values[matrix.indices], matrix.indptr[:-1])
    return combined


def ranks(*keys: Array) -> tuple[Array, Array]:
    """Each item's place in rising order of the keys, first key first; and each place's item."""
    order = np.lexsort(keys[::-1]).astype(np.int32)
    rank = np.empty_like(order)
    rank[order] = np.arange(len(order), dtype=np.int32)
    return rank, order


def best_column(matrix: Matrix, *keys: Array) -> Array:
    """Each row's column with the highest keys. No row may be empty."""
    rank, order = ranks(*keys)
    best: Array = order[per_row(np.maximum, matrix, rank)]
    return best


def transposed(matrix: Matrix) -> Matrix:
    return matrix.T.tocsr()


def drop_empty_columns(matrix: Matrix) -> tuple[Matrix, Array]:
    """The matrix without its empty columns, and the old numbers of the others."""
    used = np.zeros(matrix.shape[1], bool)
    used[matrix.indices] = True
    columns = np.flatnonzero(used)
    number = np.empty(len(used), np.int32)
    number[columns] = np.arange(len(columns))
    return ones_matrix(matrix.indptr, number[matrix.indices], len(columns)), columns


def component_labels(matrix: Matrix) -> Array:
    """A label for each row, the same for rows that are linked through shared columns."""
    rows, columns = matrix.shape
    indptr = np.pad(matrix.indptr, (0, columns), mode="edge")
    both = ones_matrix(indptr, matrix.indices + rows, rows + columns)
    labels: Array = csgraph.connected_components(both, directed=False)[1][:rows]
    return labels
