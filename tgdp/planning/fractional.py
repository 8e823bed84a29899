"""Fractional weights, for the LP and robust protocols."""

import numpy as np

from tgdp.planning import highs
from tgdp.planning.clock import Clock
from tgdp.planning.first_order import approximate, proven_bound
from tgdp.planning.greedy import greedy_cover
from tgdp.planning.problem import Problem, Solution
from tgdp.planning.program import linear_program
from tgdp.planning.routes import shortfall
from tgdp.planning.sparse import Array, Matrix, entry_rows, keep_entries, row_sizes
from tgdp.weights import FULL_WEIGHT

_SIMPLEX_ENTRIES = 3_000  # above this, interior point is faster
_STEPS = 50_000  # of the approximation, at most
_ROBUST_ENTRIES_PER_SECOND = 300_000  # with less time, the robust model's approximation is useless
_HIGHS_ENTRIES_PER_SECOND = 100_000  # HiGHS is not tried where even this rate would be too slow


def solve_fractional(problem: Problem, clock: Clock, kept: Array | None = None) -> Solution:
    """With `kept` weights, the solver only adds to them, and proves no bound."""
    clock = clock.before_end(problem.cover.nnz * 3e-7)  # leaves time for rounding
    if kept is None and not problem.robust and not problem.is_tiny:
        kernel = problem.kernel(clock.part(0.3))
        floor = np.zeros(problem.graph.nodes, np.int64)
        floor[kernel.taken] = FULL_WEIGHT
        model, columns = highs.cover_model(kernel.matrix), kernel.columns
    else:
        # A node whose peers may all be corrupt has only its own noise.
        floor = (row_sizes(problem.cover) <= problem.tolerance + 1) * FULL_WEIGHT
        floor = floor if kept is None else np.maximum(floor, kept)
        most = _ROBUST_ENTRIES_PER_SECOND * max(clock.left, 0.1)
        if problem.robust and problem.cover.nnz > most and _unmet(problem, floor).nnz > most:
            return _without_robust_model(problem, floor, clock, proving=kept is None)
        model, columns = linear_program(problem, floor)

    clock.report("Solving the linear program")
    search = _Search(problem, floor)
    if problem.robust and model.matrix.nnz > _SIMPLEX_ENTRIES:
        search.best = _whole_robust(problem, floor, clock.part(0.1))
        search.solve_what_binds(model, columns, clock.part(0.75))
    else:
        search.solve(model, columns, clock.part(0.7))
    if not search.solved:
        clock.report("Approximating the linear program")
        search.approximate(model, columns, clock)

    weights = search.best
    if kept is not None:
        return Solution(weights, 0, False)
    bound = max(search.bound + floor.sum() / FULL_WEIGHT, min(1, len(weights)))
    rounding = 2 * np.count_nonzero(weights % FULL_WEIGHT) / FULL_WEIGHT if search.solved else 0
    optimal = weights.sum() / FULL_WEIGHT <= bound * (1 + 1e-7) + rounding
    return Solution(weights, bound, optimal)


def _unmet(problem: Problem, weights: Array) -> Matrix:
    """The rows of the nodes that are short, without the receivers that have full weight already."""
    short = problem.cover[shortfall(problem.cover, weights, problem.tolerance) > 0]
    return keep_entries(short, weights[short.indices] < FULL_WEIGHT)


def _without_robust_model(problem: Problem, floor: Array, clock: Clock, proving: bool) -> Solution:
    """Whole weights by the greedy method, and a bound that takes the other peers to be honest."""
    clock.report("Choosing aggregators greedily")
    weights = _whole_robust(problem, floor, clock)
    if not proving:
        return Solution(weights, 0, False)
    model = highs.cover_model(_unmet(problem, floor))
    bound = floor.sum() / FULL_WEIGHT + proven_bound(model, approximate(model, clock, _STEPS)[1])
    return Solution(weights, max(1, bound), weights.sum() <= bound * FULL_WEIGHT)


def _whole_robust(problem: Problem, floor: Array, clock: Clock) -> Array:
    """Greedy covers, one after another: each gives every node still short one more receiver."""
    weights = floor.copy()
    while clock.left and (unmet := _unmet(problem, weights)).nnz:
        weights[greedy_cover(unmet)] = FULL_WEIGHT
    weights += shortfall(problem.cover, weights, problem.tolerance).clip(0)
    return weights


class _Search:
    """The best valid weights so far, and a bound on what must be added to `floor`."""

    def __init__(self, problem: Problem, floor: Array) -> None:
        self.problem, self.floor = problem, floor
        self.best: Array = np.full_like(floor, FULL_WEIGHT)
        self.bound, self.solved = 0.0, False

    def offer(self, point: Array, columns: Array) -> tuple[Array, Array]:
        """Keep a model's point if it is the best once made valid. Gives weights and shortfalls."""
        cover, tolerance = self.problem.cover, self.problem.tolerance
        weights = self.floor.copy()
        weights[columns] = np.maximum(weights[columns], _whole(point[: len(columns)]))
        lacking = shortfall(cover, weights, tolerance)
        self.best = min(self.best, _make_up(cover, weights, tolerance, lacking), key=np.sum)
        return weights, lacking

    def solve(self, model: highs.Model, columns: Array, clock: Clock) -> tuple[Array, Array] | None:
        """Offer the model's optimum, if HiGHS finds it in time."""
        entries = model.matrix.nnz
        if not entries:
            answer = highs.Answer(np.zeros(0), np.zeros(0), optimal=True)
        elif entries <= _SIMPLEX_ENTRIES:
            answer = highs.solve(model, highs.SHORT_SECONDS, integer=False, presolve="off")
        elif entries <= _HIGHS_ENTRIES_PER_SECOND * clock.left:
            answer = highs.solve(model, clock.left, integer=False, solver="ipm")
        else:
            return None
        if not answer.optimal or answer.x is None or answer.duals is None:
            return None
        self.bound = max(self.bound, proven_bound(model, answer.duals))
        weights, lacking = self.offer(answer.x, columns)
        self.solved = bool((lacking <= 1 + row_sizes(self.problem.cover) // 20).all())  # rounding
        return weights, lacking

    def solve_what_binds(self, model: highs.Model, columns: Array, clock: Clock) -> None:
        """Solve ever larger parts of a robust model, until a part's optimum fits the whole.

        Most nodes have weight to spare and most peers have none, so the parts stay small.
        """
        point, duals = approximate(model, clock.part(0.2), steps=1000)
        weights, lacking = self.offer(point, columns)
        rows, heavy = lacking > -FULL_WEIGHT // 2, weights > FULL_WEIGHT // 500
        heavy[columns] |= (model.matrix.T @ duals)[: len(columns)] > 0.95  # nearly worth a weight
        while clock.left and not self.solved:
            found = self.solve(*linear_program(self.problem, self.floor, rows, heavy), clock)
            if found is None:
                return
            weights, lacking = found
            rows |= lacking > -FULL_WEIGHT // 4
            heavy |= weights > 0

    def approximate(self, model: highs.Model, columns: Array, clock: Clock) -> None:
        point, duals = approximate(model, clock.part(0.9), _STEPS)
        self.bound = max(self.bound, proven_bound(model, duals))
        for dust in (0.02, 0.001):  # dropping the dust keeps the aggregators few
            self.offer(point * (point > dust), columns)
        if not self.problem.robust:
            self.offer(greedy_cover(model.matrix, appeal=point + 0.05), columns)


def _whole(weights: Array) -> Array:
    """Rounded up to multiples of 2^-16, except where the excess is only the solver's error."""
    whole: Array = np.ceil(weights * FULL_WEIGHT - 0.05).astype(np.int64)
    return whole.clip(0, FULL_WEIGHT)


def _make_up(cover: Matrix, weights: Array, tolerance: Array, lacking: Array) -> Array:
    """Scale up the receivers of a node that is a little short. One far short adds its own noise."""
    if (lacking <= 0).all():
        return weights
    nearly = np.flatnonzero((lacking > 0) & (lacking < FULL_WEIGHT // 2))
    rows = cover[nearly]
    worst = np.zeros_like(weights)
    np.maximum.at(worst, rows.indices, lacking[nearly][entry_rows(rows)])
    weights = np.minimum(FULL_WEIGHT, -(-weights * FULL_WEIGHT // (FULL_WEIGHT - worst)))
    topped_up: Array = weights + shortfall(cover, weights, tolerance).clip(0)
    return topped_up
