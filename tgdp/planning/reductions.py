"""Set-cover reductions. Rows are to be covered, by as few columns as possible.

Three rules run until none applies: a row's only column is taken; a column inside another is
dropped; a row that contains another is dropped. They keep the optimum of the cover, of its linear
relaxation and of the packing of rows. Most social graphs all but vanish under them.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from tgdp.planning.clock import Clock
from tgdp.planning.sparse import (
    Array,
    Mask,
    Matrix,
    best_column,
    column_sizes,
    drop_empty_columns,
    entry_rows,
    keep_entries,
    per_row,
    pointers,
    row_sizes,
    transposed,
)

_CHUNK = 1 << 20  # pairs held in memory at once


@dataclass(frozen=True)
class Kernel:
    """What is left to cover, with the original numbers of its rows and columns.

    `taken` are the columns already chosen, and `witnesses` the row that forced each.
    """

    matrix: Matrix
    rows: Array
    columns: Array
    taken: Array
    witnesses: Array


def reduce_cover(matrix: Matrix, clock: Clock) -> Kernel:
    """Stopping early, for lack of time or of progress, leaves a larger kernel that is as valid."""
    rows = np.arange(matrix.shape[0])
    matrix, columns = drop_empty_columns(matrix)
    taken, witnesses = [columns[:0]], [rows[:0]]
    while matrix.nnz and clock.left:
        before = matrix.nnz
        inner, _ = _nested_rows(transposed(matrix), clock, supersets_too=False)
        matrix = keep_entries(matrix, ~inner[matrix.indices])

        lone = np.flatnonzero(row_sizes(matrix) == 1)
        forced, first = np.unique(matrix.indices[matrix.indptr[lone]], return_index=True)
        taken.append(columns[forced])
        witnesses.append(rows[lone[first]])
        is_forced = np.zeros(len(columns), bool)
        is_forced[forced] = True
        still_open = ~per_row(np.logical_or, matrix, is_forced)
        matrix, rows = matrix[still_open], rows[still_open]

        _, outer = _nested_rows(matrix, clock, supersets_too=True)
        matrix, used = drop_empty_columns(matrix[~outer])
        rows, columns = rows[~outer], columns[used]
        if before - matrix.nnz <= before // 500:
            break
    return Kernel(matrix, rows, columns, np.concatenate(taken), np.concatenate(witnesses))


def _nested_rows(sets: Matrix, clock: Clock, supersets_too: bool) -> tuple[Mask, Mask]:
    """Which rows lie inside another, and which contain another. Of equal rows, one is in neither.

    A superset must hold the row's rarest element, and its 64-bit signature must cover the row's.
    Only the few pairs that pass both tests are compared in full.
    """
    count, elements = sets.shape
    inner, outer = np.zeros(count, bool), np.zeros(count, bool)
    if not count:
        return inner, outer
    sizes, holders = row_sizes(sets), transposed(sets)
    frequency = column_sizes(sets)
    rarest = best_column(sets, -frequency)
    mixed = np.arange(elements, dtype=np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    signature = per_row(np.bitwise_or, sets, np.uint64(1) << (mixed >> np.uint64(58)))
    for chunk in _chunks(frequency[rarest], clock):
        candidates = holders[rarest[chunk]]
        small, large = chunk.start + entry_rows(candidates), candidates.indices
        likely = signature[small] & ~signature[large] == 0
        small, large = small[likely], large[likely]
        ordered = (sizes[small] < sizes[large]) | (sizes[small] == sizes[large]) & (small < large)
        small, large = small[ordered], large[ordered]
        for part in _chunks(sizes[small], clock):
            a, b = small[part], large[part]
            undecided = ~outer[b] if supersets_too else ~inner[a]
            a, b = a[undecided], b[undecided]
            nested = _is_subset(sets, a, b)
            inner[a[nested]] = outer[b[nested]] = True
    return inner, outer


def _is_subset(sets: Matrix, small: Array, large: Array) -> Mask:
    if not len(small):
        return np.zeros(0, bool)
    members = sets[small]
    found = sets[np.repeat(large, row_sizes(members)), members.indices]
    nested: Mask = np.minimum.reduceat(found, members.indptr[:-1]) > 0
    return nested


def _chunks(costs: Array, clock: Clock) -> Iterator[slice]:
    """Runs of items that cost about `_CHUNK` each, for as long as there is time."""
    total = pointers(costs)
    cuts = np.unique(np.searchsorted(total, np.arange(0, total[-1], _CHUNK)))
    for start, end in pairwise([*cuts.tolist(), len(costs)]):
        if start < end and clock.left:
            yield slice(start, end)
