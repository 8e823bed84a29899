"""Greedy covers and packings, in rounds that each take every choice that is best around it."""

import numpy as np

from tgdp.planning.clock import Clock
from tgdp.planning.sparse import (
    Array,
    Mask,
    Matrix,
    column_sizes,
    drop_empty_columns,
    entry_rows,
    per_row,
    ranks,
    transposed,
)


def _scatter(count: int) -> Array:
    """Fixed, well-mixed numbers in [0, 1) that break ties. Ties in order would make long chains."""
    return np.random.default_rng(0).random(count)


def greedy_cover(matrix: Matrix, appeal: Array | float = 1.0) -> Mask:
    """Columns that cover every row, taken in falling order of open rows times `appeal`.

    Columns within a tenth of the best compete for their open rows, and those that win them all are
    taken together.
    """
    by_column, gain = transposed(matrix), column_sizes(matrix)
    factor = (1 + 1e-6 * _scatter(len(gain))) * appeal
    worth, chosen = gain * factor, np.zeros(len(gain), bool)
    is_open, highest = np.ones(matrix.shape[0], bool), np.zeros(matrix.shape[0])
    while gain.any():
        score = gain * factor
        threshold = 0.9 * score.max()
        rivals = np.flatnonzero(score >= threshold)
        while len(rivals):
            theirs = by_column[rivals]
            still_open = is_open[theirs.indices]
            rows, rival = theirs.indices[still_open], entry_rows(theirs)[still_open]
            bid = ranks(gain[rivals] * factor[rivals])[0][rival]
            highest[rows] = 0
            np.maximum.at(highest, rows, bid.astype(float))
            wins = np.bincount(rival[bid < highest[rows]], minlength=len(rivals)) == 0
            chosen[rivals[wins]] = True
            is_open[rows[wins[rival]]] = False
            np.subtract.at(gain, matrix[rows[wins[rival]]].indices, 1)
            rivals = rivals[gain[rivals] * factor[rivals] >= threshold]
    return prune(matrix, chosen, worth)


def prune(matrix: Matrix, chosen: Mask, worth: Array) -> Mask:
    """`chosen` without the columns that no row needs, dropping those of least worth first."""
    chosen = chosen.copy()
    covered = matrix @ chosen.astype(np.int32)
    spare = np.flatnonzero(chosen & (matrix.T @ (covered == 1).astype(np.int32) == 0))
    spare = spare[np.argsort(worth[spare])]
    by_column = transposed(matrix[:, spare])
    for place, column in enumerate(spare):
        rows = by_column.indices[by_column.indptr[place] : by_column.indptr[place + 1]]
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
