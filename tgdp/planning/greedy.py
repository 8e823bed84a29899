"""Greedy covers and packings, in rounds that each take every choice that is best around it."""

import numpy as np

from tgdp.planning.clock import Clock
from tgdp.planning.sparse import (
    Array,
    Mask,
    Matrix,
    column_sizes,
    drop_empty_columns,
    per_row,
    ranks,
    transposed,
)


def _scatter(count: int) -> Array:
    """Fixed, well-mixed numbers in [0, 1) that break ties. Ties in order would make long chains."""
    return np.random.default_rng(0).random(count)


def greedy_cover(matrix: Matrix, clock: Clock, appeal: Array | float = 1.0) -> Mask:
    """Columns that cover every row: each time the one with most open rows, times its `appeal`.

    When time is up, every row that is still open takes its best column.
    """
    chosen = np.zeros(matrix.shape[1], bool)
    factor = (1 + 1e-6 * _scatter(len(chosen))) * appeal
    left, columns = drop_empty_columns(matrix)
    while left.shape[0]:
        sizes = column_sizes(left)
        rank, order = ranks(sizes * factor[columns])
        votes = np.bincount(order[per_row(np.maximum, left, rank)], minlength=len(sizes))
        winners = votes == sizes if clock.left else votes > 0
        chosen[columns[winners]] = True
        left, used = drop_empty_columns(left[~per_row(np.logical_or, left, winners)])
        columns = columns[used]
    return prune(matrix, chosen, column_sizes(matrix) * factor, clock)


def prune(matrix: Matrix, chosen: Mask, worth: Array, clock: Clock) -> Mask:
    """`chosen` without the columns that no row needs, dropping those of least worth first."""
    chosen = chosen.copy()
    covered = matrix @ chosen.astype(np.int32)
    spare = np.flatnonzero(chosen & (matrix.T @ (covered == 1).astype(np.int32) == 0))
    spare = spare[np.argsort(worth[spare])]
    by_column = transposed(matrix[:, spare])
    for place, column in enumerate(spare):
        rows = by_column.indices[by_column.indptr[place] : by_column.indptr[place + 1]]
        if place % 10_000 == 9_999 and not clock.left:
            break
        if (covered[rows] > 1).all():
            covered[rows] -= 1
            chosen[column] = False
    return chosen


def greedy_packing(matrix: Matrix, clock: Clock, appeal: Array | float = 1.0) -> Mask:
    """Rows that share no column: each time the one with fewest rivals, over its `appeal`."""
    chosen = np.zeros(matrix.shape[0], bool)
    factor = (1 + 1e-6 * _scatter(len(chosen))) / appeal
    left, rows = matrix, np.arange(len(chosen))
    while len(rows):
        left, _ = drop_empty_columns(left)
        rank, _ = ranks((1 + left @ (column_sizes(left) - 1)) * factor[rows])
        winners = per_row(np.minimum, left, per_row(np.minimum, transposed(left), rank)) == rank
        chosen[rows[winners]] = True
        if not clock.left:
            break
        free = ~per_row(np.logical_or, left, column_sizes(left[winners]) > 0)
        left, rows = left[free], rows[free]
    return chosen
