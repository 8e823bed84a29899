"""Fractional weights, for the LP and robust protocols."""

import numpy as np
from scipy.sparse import csr_array

from tgdp.planning import highs
from tgdp.planning.clock import Clock
from tgdp.planning.first_order import approximate, proven_bound
from tgdp.planning.greedy import greedy_cover
from tgdp.planning.problem import Problem, Solution
from tgdp.planning.routes import shortfall
from tgdp.planning.sparse import Array, Matrix, entry_rows, row_sizes
from tgdp.weights import FULL_WEIGHT

_SIMPLEX_ENTRIES = 3_000  # above this, interior point is faster
_STEPS = 50_000  # of the approximation, at most
_HIGHS_ENTRIES_PER_SECOND = 100_000  # HiGHS is not tried where even this rate would be too slow


def solve_fractional(problem: Problem, clock: Clock, kept: Array | None = None) -> Solution:
    """With `kept` weights, the solver only adds to them, and proves no bound."""
    cover, tolerance = problem.cover, problem.tolerance
    # A node whose peers may all be corrupt has only its own noise.
    floor = (row_sizes(cover) <= tolerance + 1) * FULL_WEIGHT
    if kept is not None:
        floor = np.maximum(floor, kept)
    if kept is None and not problem.robust and not problem.is_tiny:
        kernel = problem.kernel(clock.part(0.4))
        floor = np.zeros_like(floor)
        floor[kernel.taken] = FULL_WEIGHT
        model, columns = highs.cover_model(kernel.matrix), kernel.columns
    else:
        model, columns = _model(cover, tolerance, floor)

    clock.report("Solving the linear program")
    bound, points = _solve(model, clock.before_end(cover.nnz * 3e-7), problem.robust)
    candidates = []
    for point in points:
        weights = floor.copy()
        weights[columns] = np.maximum(floor[columns], _whole(point[: len(columns)]))
        candidates.append(_make_up_shortfall(cover, weights, tolerance))
    weights = min(candidates, key=np.sum)
    if kept is not None:
        return Solution(weights, 0, False)
    bound = max(bound + floor.sum() / FULL_WEIGHT, min(1, len(weights)))
    rounding = 2 * np.count_nonzero(weights % FULL_WEIGHT) / FULL_WEIGHT + 1e-7 * bound
    return Solution(weights, bound, weights.sum() / FULL_WEIGHT <= bound + rounding)


def _solve(model: highs.Model, clock: Clock, robust: bool) -> tuple[float, list[Array]]:
    """A proven bound, and one or more points that are feasible or nearly so."""
    entries = model.matrix.nnz
    if not entries:
        return 0, [np.zeros(0)]
    answer = highs.Answer()
    if entries <= _SIMPLEX_ENTRIES:
        answer = highs.solve(model, highs.SHORT_SECONDS, integer=False, presolve="off")
    elif entries <= _HIGHS_ENTRIES_PER_SECOND * clock.left:
        answer = highs.solve(model, clock.left * 0.7, integer=False, solver="ipm")
    if answer.optimal and answer.x is not None and answer.duals is not None:
        return proven_bound(model, answer.duals), [answer.x]

    clock.report("Approximating the linear program")
    point, duals = approximate(model, clock.part(0.8), _STEPS)
    # Dropping the dust that an approximation leaves keeps the aggregators few.
    points = [point * (point > dust) for dust in (0.02, 0.001)]
    if not robust:
        points.append(greedy_cover(model.matrix, appeal=point + 0.05))
    return proven_bound(model, duals), points


def _model(cover: Matrix, tolerance: Array, floor: Array) -> tuple[highs.Model, Array]:
    """The linear program for the nodes that `floor` leaves short, and the nodes that it weighs.

    The t largest of some weights sum to the least, over m >= 0, of `t * m + sum(max(0, y - m))`.
    So node v needs `y[v] + sum(y[u]) - t * m[v] - sum(z[v, u]) >= 1` over its peers u, where
    `z[v, u] + m[v] - y[u] >= 0`. The variables are y, then m, then z.
    """
    short = shortfall(cover, floor, tolerance) > 0
    owner, column = entry_rows(cover), cover.indices
    # A peer of full weight is always among the heaviest: it uses up one of the t, and drops out.
    full = floor[column] == FULL_WEIGHT
    tolerance = tolerance - np.bincount(owner[full], minlength=len(floor))
    live = short[owner] & ~full
    owner, column = owner[live], column[live]
    weighed = np.bincount(column, minlength=len(floor)) > 0
    wary = short & (tolerance > 0)
    exposed = wary[owner] & (owner != column)

    row_of, y_of = np.cumsum(short) - 1, np.cumsum(weighed) - 1
    m_of = weighed.sum() + np.cumsum(wary) - 1
    links = np.arange(exposed.sum())
    z, z_row = weighed.sum() + wary.sum() + links, short.sum() + links
    blocks = [
        (row_of[owner], y_of[column], 1),
        (row_of[wary], m_of[wary], -tolerance[wary]),
        (row_of[owner[exposed]], z, -1),
        (z_row, z, 1),
        (z_row, m_of[owner[exposed]], 1),
        (z_row, y_of[column[exposed]], -1),
    ]
    rows, columns, values = (
        np.concatenate(part, dtype=np.int32)
        for part in zip(*((r, c, np.full(len(r), value)) for r, c, value in blocks), strict=True)
    )
    height, width = short.sum() + len(z), weighed.sum() + wary.sum() + len(z)
    least = np.zeros(width)
    least[: weighed.sum()] = floor[weighed] / FULL_WEIGHT
    matrix = csr_array((values, (rows, columns)), shape=(height, width))
    cost, need = np.arange(width) < weighed.sum(), np.arange(height) < short.sum()
    return highs.Model(cost, matrix, need, least), np.flatnonzero(weighed)


def _whole(weights: Array) -> Array:
    """Rounded up to multiples of 2^-16, except where the excess is only the solver's error."""
    whole: Array = np.ceil(weights * FULL_WEIGHT - 0.05).astype(np.int64)
    return whole.clip(0, FULL_WEIGHT)


def _make_up_shortfall(cover: Matrix, weights: Array, tolerance: Array) -> Array:
    """Scale up the receivers of a node that is a little short. One far short adds its own noise."""
    lacking = shortfall(cover, weights, tolerance)
    if (lacking <= 0).all():
        return weights
    nearly = np.flatnonzero((lacking > 0) & (lacking < FULL_WEIGHT // 2))
    rows = cover[nearly]
    worst = np.zeros_like(weights)
    np.maximum.at(worst, rows.indices, lacking[nearly][entry_rows(rows)])
    weights = np.minimum(FULL_WEIGHT, -(-weights * FULL_WEIGHT // (FULL_WEIGHT - worst)))
    topped_up: Array = weights + shortfall(cover, weights, tolerance).clip(0)
    return topped_up
