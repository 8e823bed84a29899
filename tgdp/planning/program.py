"""The linear program of the robust protocol. With no tolerance, it is that of the LP protocol."""

import numpy as np
from scipy.sparse import csr_array

from tgdp.planning.highs import Model
from tgdp.planning.problem import Problem
from tgdp.planning.routes import shortfall
from tgdp.planning.sparse import Array, Mask, entry_rows
from tgdp.weights import FULL_WEIGHT


def linear_program(
    problem: Problem, floor: Array, rows: Mask | bool = True, heavy: Mask | None = None
) -> tuple[Model, Array]:
    """The linear program for the nodes that `floor` leaves short, and the nodes that it weighs.

    The t largest of some weights sum to the least, over m >= 0, of `t * m + sum(max(0, y - m))`.
    So node v needs `y[v] + sum(y[u]) - t * m[v] - sum(z[v, u]) >= 1` over its peers u, where
    `z[v, u] + m[v] - y[u] >= 0`. The variables are y, then m, then z.

    Keeping only some `rows`, and a z only for `heavy` peers, relaxes it: its bounds still hold.
    """
    cover, tolerance = problem.cover, problem.tolerance
    short = (shortfall(cover, floor, tolerance) > 0) & rows
    owner, column = entry_rows(cover), cover.indices
    # A peer of full weight is always among the heaviest: it uses up one of the t, and drops out.
    full = floor[column] == FULL_WEIGHT
    tolerance = tolerance - np.bincount(owner[full], minlength=len(floor))
    live = short[owner] & ~full
    owner, column = owner[live], column[live]
    weighed = np.bincount(column, minlength=len(floor)) > 0
    wary = short & (tolerance > 0)
    exposed = wary[owner] & (owner != column)
    if heavy is not None:
        exposed &= heavy[column]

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
    row, variable, value = (
        np.concatenate(part, dtype=np.int32)
        for part in zip(*((r, c, np.full(len(r), v)) for r, c, v in blocks), strict=True)
    )
    height, width = short.sum() + len(z), weighed.sum() + wary.sum() + len(z)
    least = np.zeros(width)
    least[: weighed.sum()] = floor[weighed] / FULL_WEIGHT
    matrix = csr_array((value, (row, variable)), shape=(height, width))
    cost, need = np.arange(width) < weighed.sum(), np.arange(height) < short.sum()
    return Model(cost, matrix, need, least), np.flatnonzero(weighed)
