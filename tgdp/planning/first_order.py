"""Approximate linear programming for models too large for HiGHS, and exact bounds from it."""

import numpy as np

from tgdp.planning.clock import Clock
from tgdp.planning.highs import Model
from tgdp.planning.sparse import Array

DUAL_UNIT = 1 << 30


def bound_terms(model: Model, duals: Array) -> tuple[Array, Array]:
    """Integers by row and by column whose sum, over DUAL_UNIT, is at most the model's optimum.

    This holds however inaccurate `duals` are: for any d >= 0 and feasible x in [0, 1], the cost is
    at least `need @ d + (cost - d @ matrix) @ x`, which is least with x = 1 where the bracket is
    negative and 0 elsewhere.
    """
    whole = np.rint(duals.clip(0, 64) * DUAL_UNIT).astype(np.int64)
    reduced = model.cost.astype(np.int64) * DUAL_UNIT - model.matrix.T @ whole
    return model.need * whole, np.minimum(reduced, 0)


def proven_bound(model: Model, duals: Array) -> float:
    total = sum(sum(terms.tolist()) for terms in bound_terms(model, duals))
    return float(max(0, total) / DUAL_UNIT)


def approximate(model: Model, clock: Clock, rounds: int) -> tuple[Array, Array]:
    """A nearly feasible point and nearly optimal duals, by primal-dual hybrid gradient steps.

    The steps are diagonal (Pock and Chambolle, 2011). Each round restarts from its average.
    """
    matrix = model.matrix.astype(np.float32)
    across, sizes = matrix.T, abs(matrix)
    cost, need = model.cost.astype(np.float32), model.need.astype(np.float32)
    x_step, dual_step = 1 / sizes.sum(axis=0).clip(1), 1 / sizes.sum(axis=1).clip(1)
    x, duals = np.zeros_like(cost), np.zeros_like(need)
    for _ in range(rounds):
        x_total, dual_total, steps = np.zeros_like(x), np.zeros_like(duals), 0
        while steps < 100 and clock.left:
            moved = (x - x_step * (cost - across @ duals)).clip(0, 1)
            duals = np.maximum(duals + dual_step * (need - matrix @ (2 * moved - x)), 0)
            x = moved
            x_total += x
            dual_total += duals
            steps += 1
        if not steps:
            break
        x, duals = x_total / np.float32(steps), dual_total / np.float32(steps)
    return x.astype(float), duals.astype(float)
