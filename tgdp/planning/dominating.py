"""The smallest dominating set: reductions, a greedy start, local search, then HiGHS."""

import math
from itertools import combinations
from typing import SupportsInt

import numpy as np

from tgdp.planning import highs
from tgdp.planning.clock import Clock
from tgdp.planning.first_order import DUAL_UNIT, approximate, bound_terms
from tgdp.planning.folding import shrink_groups
from tgdp.planning.greedy import greedy_cover, prune
from tgdp.planning.problem import Problem, Solution
from tgdp.planning.reductions import Kernel, reduce_cover
from tgdp.planning.search import CoverSearch
from tgdp.planning.sparse import (
    Array,
    Mask,
    Matrix,
    column_sizes,
    component_labels,
    drop_empty_columns,
    entry_rows,
    pointers,
)
from tgdp.weights import FULL_WEIGHT

_EASY_ENTRIES = 500  # HiGHS is all but sure to finish such a component at once
_HIGHS_ENTRIES_PER_SECOND = 20_000  # with less time, it improves neither the cover nor the bound
_SEARCH_ENTRIES_PER_SECOND = 2_000_000  # a cautious rate for setting up the local search


def solve_dominating(problem: Problem, clock: Clock, kept: Array | None = None) -> Solution:
    """With `kept` weights, the search only completes them, and proves no bound."""
    cover = problem.cover
    searching = clock.before_end(cover.nnz * 2e-7)  # leaves time to shrink the groups
    if problem.is_tiny:
        chosen = _try_every_set(cover)
        bound = int(chosen.sum())
    elif kept is None:
        chosen, bound = _cover(problem.kernel(searching.part(0.3)), cover.shape[1], searching)
    else:
        kernel = reduce_cover(cover[cover @ kept == 0], searching)
        added, bound = _cover(kernel, cover.shape[1], searching)[0], 0
        chosen = prune(cover, added | (kept > 0), column_sizes(cover))
    clock.report("Assigning members")
    dominator_of = shrink_groups(cover, chosen, clock)
    weights = (dominator_of == np.arange(len(chosen))) * FULL_WEIGHT
    return Solution(weights, bound, bound == chosen.sum(), dominator_of)


def _try_every_set(cover: Matrix) -> Mask:
    nodes = cover.shape[0]
    reach = np.bincount(cover.indices, 1 << entry_rows(cover), nodes).astype(int).tolist()
    for size in range(nodes + 1):
        for dominators in combinations(range(nodes), size):
            covered = 0
            for dominator in dominators:
                covered |= reach[dominator]
            if covered == (1 << nodes) - 1:
                return np.array([node in dominators for node in range(nodes)], bool)
    raise AssertionError("every node covers itself")


def _cover(kernel: Kernel, columns: int, clock: Clock) -> tuple[Mask, int]:
    """A cover of the matrix that `kernel` came from, and a lower bound on the size of any."""
    chosen, bound = np.zeros(columns, bool), len(kernel.taken)
    chosen[kernel.taken] = True
    if kernel.matrix.nnz:
        parts = _Components(kernel.matrix, len(kernel.taken), clock)
        if parts.provable(clock).size:
            parts.search(clock.part(0.2), patience=2)
            parts.prove(clock.part(0.65))
        parts.search(clock, patience=math.inf)
        chosen[kernel.columns[parts.chosen]] = True
        bound += int(parts.bounds.sum())
    return chosen, bound


class _Components:
    """A cover, and a lower bound for each connected component. One is solved when they meet."""

    def __init__(self, matrix: Matrix, taken: int, clock: Clock) -> None:
        clock.report("Solving the linear relaxation")
        self.matrix, self.taken = matrix, taken
        self.row_label = component_labels(matrix)
        self.column_label = np.empty(matrix.shape[1], int)
        entry_label = self.row_label[entry_rows(matrix)]
        self.column_label[matrix.indices] = entry_label
        self.entries = np.bincount(entry_label)

        model = highs.cover_model(matrix)
        relaxed, duals = approximate(model, clock.part(0.3), steps=200 + matrix.nnz // 200)
        by_row, by_column = bound_terms(model, duals)
        totals = np.zeros(self.row_label.max() + 1, np.int64)
        np.add.at(totals, self.row_label, by_row)
        np.add.at(totals, self.column_label, by_column)
        self.bounds = np.maximum(1, -(-totals // DUAL_UNIT))
        self.chosen = greedy_cover(matrix, appeal=relaxed + 0.05)

    def unsolved(self) -> Mask:
        sizes = np.bincount(self.column_label[self.chosen], minlength=len(self.bounds))
        unsolved: Mask = sizes > self.bounds
        return unsolved

    def provable(self, clock: Clock) -> Array:
        """The unsolved components that are worth handing to HiGHS, smallest first."""
        most = _HIGHS_ENTRIES_PER_SECOND * clock.left
        labels = np.flatnonzero(self.unsolved() & (self.entries <= most))
        return labels[np.argsort(self.entries[labels], kind="stable")]

    def report(self, clock: Clock, size: SupportsInt, bound: SupportsInt) -> None:
        best, least = self.taken + int(size), self.taken + int(bound)
        clock.report(f"Best noise weight so far {best:,}, at least {least:,}")

    def search(self, clock: Clock, patience: float) -> None:
        """Local search on the unsolved components, until `patience` steps a row gain nothing."""
        unsolved = self.unsolved()
        if not unsolved.any() or clock.left * _SEARCH_ENTRIES_PER_SECOND < self.matrix.nnz:
            return
        matrix, columns = drop_empty_columns(self.matrix[unsolved[self.row_label]])
        elsewhere = int(self.chosen.sum() - self.chosen[columns].sum())
        target = int(self.bounds[unsolved].sum())
        bound = int(self.bounds.sum())
        search = CoverSearch(matrix, self.chosen[columns])
        search.run(
            clock,
            steps=patience * matrix.shape[0],
            target=target,
            found=lambda size: self.report(clock, elsewhere + size, bound),
        )
        self.chosen[columns] = search.best

    def prove(self, clock: Clock) -> None:
        labels = self.provable(clock)
        by_label = np.argsort(self.row_label, kind="stable")
        starts = pointers(np.bincount(self.row_label))
        for done, label in enumerate(labels):
            if not clock.left:
                return
            self.report(clock, np.count_nonzero(self.chosen), self.bounds.sum())
            rows = by_label[starts[label] : starts[label + 1]]
            if self.entries[label] <= _EASY_ENTRIES:
                self.solve(label, rows, min(highs.SHORT_SECONDS, clock.left))
            self.solve(label, rows, clock.left / min(len(labels) - done, 3))

    def solve(self, label: int, rows: Array, seconds: float) -> None:
        matrix, columns = drop_empty_columns(self.matrix[rows])
        start = self.chosen[columns]
        if start.sum() == self.bounds[label]:
            return
        answer = highs.solve(
            highs.cover_model(matrix),
            seconds,
            integer=True,
            start=start,
            # Local search does better than these heuristics.
            mip_heuristic_run_feasibility_jump=False,
            mip_heuristic_run_root_reduced_cost=False,
        )
        if answer.x is not None and (found := answer.x > 0.5).sum() < start.sum():
            self.chosen[columns] = found
        self.bounds[label] = math.ceil(max(self.bounds[label], answer.bound - 1e-4))
