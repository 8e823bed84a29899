"""A reduction for whole covers only: it does not keep the optimum of the linear relaxation.

Say column v has just two rows, {v, a} and {v} + B. Some best cover has either v alone, or a with a
column of B. So both rows and both columns go, at a cost of 1, and each column of B also covers a's
rows. On paths and other thin parts of a graph, this lets the plain reductions go on.
"""

from dataclasses import dataclass

import numpy as np

from tgdp.planning.clock import Clock
from tgdp.planning.reductions import Kernel, reduce_cover
from tgdp.planning.sparse import (
    Array,
    Mask,
    Matrix,
    column_sizes,
    keep_entries,
    per_row,
    row_sizes,
    transposed,
)

_MOST_ENTRIES = 100  # that one merge may add


@dataclass(frozen=True)
class _Merge:
    """Many merges at once. For each: v, a, and a row that holds B."""

    spare: Array
    partner: Array
    heirs: Matrix


class Core:
    """What is left of a matrix after merges and further reductions. `taken` columns are settled."""

    def __init__(self, matrix: Matrix, clock: Clock) -> None:
        self.matrix, self.taken = matrix, 0
        self._steps: list[tuple[_Merge, Kernel]] = []
        while clock.left and self.matrix.nnz:
            merge, merged = _merge(self.matrix)
            if len(merge.spare) <= self.matrix.nnz // 20_000:  # too few to pay for another pass
                break
            reduced = reduce_cover(merged, clock)
            self._steps.append((merge, reduced))
            self.taken += len(merge.spare) + len(reduced.taken)
            self.matrix = reduced.matrix

    def expand(self, chosen: Mask) -> Mask:
        """The first matrix's cover, given a cover of `matrix`. It has `taken` more columns."""
        for merge, reduced in reversed(self._steps):
            picked, chosen = reduced.columns[chosen], np.zeros(merge.heirs.shape[1], bool)
            chosen[picked] = chosen[reduced.taken] = True
            inherited = merge.heirs @ chosen.astype(np.int32) > 0
            chosen[np.where(inherited, merge.partner, merge.spare)] = True
        return chosen


def _merge(matrix: Matrix) -> tuple[_Merge, Matrix]:
    """Merges that share no column, and the matrix after them."""
    by_column, sizes = transposed(matrix), row_sizes(matrix)
    spare = np.flatnonzero(column_sizes(matrix) == 2)
    first, second = (by_column.indices[by_column.indptr[spare] + place] for place in (0, 1))
    pair, other = np.where(sizes[first] == 2, (first, second), (second, first))
    partner = per_row(np.add, matrix[pair], np.arange(matrix.shape[1])) - spare
    usable = np.flatnonzero((sizes[pair] == 2) & (sizes[other] > 1))
    growth = (row_sizes(by_column)[partner[usable]] - 1) * (sizes[other[usable]] - 2.0)
    usable = usable[growth <= _MOST_ENTRIES]
    spare, partner, pair, other = (part[usable] for part in (spare, partner, pair, other))

    # A merge goes ahead if its lot is the highest in all its columns, and a is not in B.
    touched = matrix[pair] + matrix[other]
    lot = np.random.default_rng(0).permutation(len(spare))
    highest = np.zeros(matrix.shape[1], int)
    np.maximum.at(highest, touched.indices, np.repeat(lot, row_sizes(touched)))
    wins = (per_row(np.maximum, touched, highest) == lot) & (row_sizes(touched) > sizes[other])
    spare, partner, pair, other = (part[wins] for part in (spare, partner, pair, other))

    stays, is_open = np.ones(matrix.shape[1], bool), np.ones(matrix.shape[0], bool)
    stays[spare] = stays[partner] = is_open[pair] = is_open[other] = False
    heirs, rest = matrix[other], matrix[is_open]
    merged = rest + rest[:, partner] @ heirs
    merged.sort_indices()
    return _Merge(spare, partner, heirs), keep_entries(merged, stays[merged.indices])
