"""Local search for a smaller cover, by row weighting (Gao, Yao, Weise and Li, 2015).

The search holds one column fewer than the best cover found, and swaps one column at a time. Rows
that stay uncovered grow heavier until they are worth covering, which leads it out of local optima.
"""

import random
from heapq import heapify, heappop, heappush, heapreplace
from itertools import pairwise

import numpy as np

from tgdp.planning.clock import Clock
from tgdp.planning.sparse import Mask, Matrix, transposed

_STEPS_PER_LOOK = 64  # between looks at the clock


class CoverSearch:
    """Starts from a cover. `best` is always a cover."""

    def __init__(self, matrix: Matrix, start: Mask) -> None:
        self.best = start.copy()
        self._columns_of, self._rows_of = _lists(matrix), _lists(transposed(matrix))
        self._random = random.Random(0)
        self._step = self._gained_at = 0
        self._chosen: list[bool] = start.tolist()
        self._flipped: set[int] = set()  # where `_chosen` differs from `best`
        self._changed_at = [0] * len(start)

        covered = matrix @ start.astype(np.int32)
        self._covered: list[int] = covered.tolist()
        # The sum of a row's chosen columns names that column when there is only one.
        self._owner: list[int] = (matrix @ (start * np.arange(len(start)))).tolist()
        self._weight = [1] * len(covered)
        self._open: list[int] = []
        # For a chosen column, the weight of the rows that only it covers.
        self._loss: list[int] = ((matrix.T @ (covered == 1).astype(np.int32)) * start).tolist()
        # For any other, the weight of the open rows that it would cover.
        self._gain = [0] * len(start)
        self._rebuild_heap()

    def is_stale(self, patience: float) -> bool:
        """Whether `patience` steps for each row have passed without a smaller cover."""
        return self._step - self._gained_at >= patience * len(self._covered)

    def run(self, clock: Clock, patience: float, target: int) -> None:
        """Search until it is stale, or a cover has only `target` columns. It can be resumed."""
        size, added = int(self.best.sum()), -1
        while size > target:
            self._step += 1
            if self._step % _STEPS_PER_LOOK == 0:
                if not clock.left or self.is_stale(patience):
                    return
                if len(self._heap) > 2 * len(self._chosen):
                    self._rebuild_heap()
            if not self._open:
                if self._flipped:
                    self.best[list(self._flipped)] ^= True
                    self._flipped.clear()
                    size, self._gained_at = size - 1, self._step
                self._remove(self._cheapest(-1))
                continue
            removed = self._cheapest(added)
            self._remove(removed)
            added = self._best_for(self._random.choice(self._open), removed)
            self._add(added)
            self._weigh_open_rows()

    def _rebuild_heap(self) -> None:
        chosen = (column for column, is_chosen in enumerate(self._chosen) if is_chosen)
        self._heap = [(self._loss[c], self._changed_at[c], c) for c in chosen]
        heapify(self._heap)

    def _cheapest(self, spared: int) -> int:
        """The chosen column of least loss, oldest first. A loss that rose is corrected here."""
        heap, held = self._heap, None
        while heap:
            loss, when, column = heap[0]
            if not self._chosen[column] or when != self._changed_at[column]:
                heappop(heap)
            elif loss != self._loss[column]:
                heapreplace(heap, (self._loss[column], when, column))
            elif column == spared:
                held = heappop(heap)
            else:
                if held:
                    heapreplace(heap, held)
                return column
        return spared

    def _best_for(self, row: int, barred: int) -> int:
        gain, changed_at = self._gain, self._changed_at
        best, most = barred, -1
        for column in self._columns_of[row]:
            if gain[column] < most or column == barred:
                continue
            if gain[column] > most or changed_at[column] < changed_at[best]:
                best, most = column, gain[column]
        return best

    def _remove(self, column: int) -> None:
        covered, owner, weight = self._covered, self._owner, self._weight
        gain, loss = self._gain, self._loss
        for row in self._rows_of[column]:
            owner[row] -= column
            covered[row] = count = covered[row] - 1
            if count == 1:
                loss[owner[row]] += weight[row]
            elif count == 0:
                self._open.append(row)
                heavy = weight[row]
                for other in self._columns_of[row]:
                    gain[other] += heavy
        self._flip(column)

    def _add(self, column: int) -> None:
        covered, owner, weight = self._covered, self._owner, self._weight
        gain, loss, changed_at = self._gain, self._loss, self._changed_at
        loss[column] = gain[column]
        for row in self._rows_of[column]:
            covered[row] = count = covered[row] + 1
            if count == 2:
                other = owner[row]
                loss[other] -= weight[row]
                heappush(self._heap, (loss[other], changed_at[other], other))
            elif count == 1:
                self._open.remove(row)
                heavy = weight[row]
                for other in self._columns_of[row]:
                    gain[other] -= heavy
            owner[row] += column
        self._flip(column)
        heappush(self._heap, (loss[column], self._step, column))

    def _flip(self, column: int) -> None:
        self._chosen[column] ^= True
        self._changed_at[column] = self._step
        self._flipped ^= {column}

    def _weigh_open_rows(self) -> None:
        gain = self._gain
        for row in self._open:
            self._weight[row] += 1
            for column in self._columns_of[row]:
                gain[column] += 1


def _lists(matrix: Matrix) -> list[tuple[int, ...]]:
    flat = tuple(np.arange(matrix.shape[1]).astype(object)[matrix.indices])  # one int object each
    return [flat[start:end] for start, end in pairwise(matrix.indptr.tolist())]
