"""The smallest dominating set: reductions, a greedy start, local search, cuts, then HiGHS."""

import math
from collections.abc import Callable
from itertools import combinations

import numpy as np

from tgdp.planning import highs
from tgdp.planning.clock import Clock
from tgdp.planning.cuts import tighten
from tgdp.planning.first_order import DUAL_UNIT, approximate, bound_terms
from tgdp.planning.folding import shrink_groups
from tgdp.planning.greedy import greedy_cover, prune
from tgdp.planning.merging import Core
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
    keep_entries,
    pointers,
    row_sizes,
)
from tgdp.weights import FULL_WEIGHT

_EASY_ENTRIES = 500  # HiGHS is all but sure to finish such a component at once
_HIGHS_ENTRIES_PER_SECOND = 20_000  # with less time, it improves neither the cover nor the bound
_CUT_ROWS = 10_000  # above this, the simplex method is too slow for rounds of cuts
_PROMISING = 0.1  # what a column may add to the bound, if a best cover is likely to hold it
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
        chosen, bound = _complete(problem, kept > 0, searching), 0
    clock.report("Assigning members")
    dominator_of = shrink_groups(cover, chosen, clock)
    weights = (dominator_of == np.arange(len(chosen))) * FULL_WEIGHT
    return Solution(weights, bound, bound == chosen.sum(), dominator_of)


def _complete(problem: Problem, kept: Mask, clock: Clock) -> Mask:
    """A cover that keeps old choices only where the reductions, which lose nothing, make none."""
    kernel = problem.kernel(clock.part(0.5))
    matrix, kept = kernel.matrix, kept[kernel.columns]
    rest = reduce_cover(matrix[matrix @ kept.astype(np.int32) == 0], clock)
    kept |= _cover(rest, len(kept), Clock.start(clock.left))[0]
    chosen = np.zeros_like(problem.can_receive)
    chosen[kernel.taken] = chosen[kernel.columns[kept]] = True
    return prune(problem.cover, chosen, column_sizes(problem.cover))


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
    core = Core(kernel.matrix, clock.part(0.15))
    bound += core.taken
    best = np.zeros(core.matrix.shape[1], bool)
    if core.matrix.nnz:
        parts = _Components(core.matrix, bound, clock)
        if parts.provable(clock).size:
            parts.search(clock.part(0.2), patience=2)
            parts.each(parts.settle_quickly, clock.part(0.4))
            parts.each(parts.branch, clock.part(0.9))
        parts.search(clock)
        best, bound = parts.chosen, bound + int(parts.bounds.sum())
    chosen[kernel.columns[core.expand(best)]] = True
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
        self._search: tuple[CoverSearch, Array] | None = None  # and the columns that it works on

    def sizes(self, chosen: Mask) -> Array:
        return np.bincount(self.column_label[chosen], minlength=len(self.bounds))

    def unsolved(self) -> Mask:
        unsolved: Mask = self.sizes(self.chosen) > self.bounds
        return unsolved

    def provable(self, clock: Clock) -> Array:
        """The unsolved components that are worth handing to HiGHS, smallest first."""
        most = _HIGHS_ENTRIES_PER_SECOND * clock.left
        labels = np.flatnonzero(self.unsolved() & (self.entries <= most))
        return labels[np.argsort(self.entries[labels], kind="stable")]

    def report(self, clock: Clock) -> None:
        best, least = self.taken + np.count_nonzero(self.chosen), self.taken + self.bounds.sum()
        clock.report(f"Best noise weight so far {best:,}, at least {least:,}")

    def search(self, clock: Clock, patience: float = math.inf) -> None:
        """Local search on the unsolved components, until `patience` steps a row gain nothing."""
        while clock.left and (unsolved := self.unsolved()).any():
            live = unsolved[self.column_label]
            # A search keeps what it has learnt, until a fair part of its work is on solved ones.
            if not self._search or live.sum() < 0.9 * len(self._search[1]):
                if clock.left * _SEARCH_ENTRIES_PER_SECOND < self.entries[unsolved].sum():
                    return
                matrix, columns = drop_empty_columns(self.matrix[unsolved[self.row_label]])
                self._search = CoverSearch(matrix, self.chosen[columns]), columns
            search, columns = self._search
            target = self.bounds[np.unique(self.column_label[columns])].sum()
            search.run(clock.part(at_most=0.1 + len(columns) * 1e-6), patience, target)
            found = self.chosen.copy()
            found[columns] = search.best
            better = (self.sizes(found) < self.sizes(self.chosen))[self.column_label]
            self.chosen[better] = found[better]
            self.report(clock)
            if search.is_stale(patience):
                return

    def each(self, step: Callable[[int, Matrix, Array, Clock], None], clock: Clock) -> None:
        """Apply `step` to each provable component's label, matrix and columns."""
        labels = self.provable(clock)
        by_label = np.argsort(self.row_label, kind="stable")
        starts = pointers(np.bincount(self.row_label))
        for done, label in enumerate(labels):
            if not clock.left:
                return
            rows = by_label[starts[label] : starts[label + 1]]
            matrix, columns = drop_empty_columns(self.matrix[rows])
            if self.is_open(label, columns):
                step(label, matrix, columns, clock.part(1 / min(len(labels) - done, 3)))
                self.report(clock)

    def is_open(self, label: int, columns: Array) -> bool:
        return bool(self.chosen[columns].sum() > self.bounds[label])

    def offer(self, columns: Array, cover: Mask) -> None:
        if cover.sum() < self.chosen[columns].sum():
            self.chosen[columns] = cover
            if len(columns) > len(self.chosen) // 10:
                self._search = None  # it has fallen behind

    def settle_quickly(self, label: int, matrix: Matrix, columns: Array, clock: Clock) -> None:
        """Raise the bound by cuts, then solve among only the columns that the cuts favour."""
        if matrix.shape[0] > _CUT_ROWS:
            return
        bound, extra = tighten(matrix, self.chosen[columns].sum(), clock.part(0.5))
        self.bounds[label] = max(self.bounds[label], math.ceil(bound))
        if not self.is_open(label, columns):
            return
        if matrix.nnz <= _EASY_ENTRIES:
            self.branch(label, matrix, columns, clock.part(at_most=highs.SHORT_SECONDS))
            return
        favoured = keep_entries(matrix, extra[matrix.indices] < _PROMISING)
        if row_sizes(favoured).all():
            kernel = reduce_cover(favoured, clock)
            if kernel.matrix.nnz < matrix.nnz / 2:
                self.offer(columns, _cover(kernel, len(columns), Clock.start(clock.left))[0])

    def branch(self, label: int, matrix: Matrix, columns: Array, clock: Clock) -> None:
        """Branch and bound by HiGHS, with the local search running beside it."""

        def meanwhile() -> bool:
            self.search(clock.part(at_most=0.1 + self.matrix.nnz * 1e-6))
            return self.is_open(label, columns)

        answer = highs.solve(
            highs.cover_model(matrix),
            clock.left,
            integer=True,
            start=self.chosen[columns],
            meanwhile=meanwhile,
            # Local search does better than these heuristics.
            mip_heuristic_run_feasibility_jump=False,
            mip_heuristic_run_root_reduced_cost=False,
        )
        if answer.x is not None:
            self.offer(columns, answer.x > 0.5)
        self.bounds[label] = math.ceil(max(self.bounds[label], answer.bound - 1e-4))
