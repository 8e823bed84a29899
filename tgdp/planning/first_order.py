"""Approximate linear programming for models too large for HiGHS, and exact bounds from it."""

import numpy as np

from tgdp.planning.clock import Clock
from tgdp.planning.highs import Model
from tgdp.planning.sparse import Array

DUAL_UNIT = 1 << 30
_BALANCE = 3  # of primal to dual steps; the duals of a cover are the smaller numbers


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


def approximate(model: Model, clock: Clock, steps: int) -> tuple[Array, Array]:
    """A nearly feasible point and nearly optimal duals, by primal-dual hybrid gradient steps.

    The step sizes are diagonal, and the iteration is Halpern's, reflected and restarted: each step
    overshoots to twice its length and is then drawn back towards an anchor.
    """
    matrix = model.matrix.astype(np.float32)
    across, sizes = matrix.T, abs(matrix)
    cost, need = model.cost.astype(np.float32), model.need.astype(np.float32)
    x_step = _BALANCE / sizes.sum(axis=0).clip(1)
    dual_step = 1 / _BALANCE / sizes.sum(axis=1).clip(1)
    x = x_anchor = next_x = np.zeros_like(cost)
    duals = dual_anchor = next_duals = np.zeros_like(need)
    restarted = 0
    for step in range(1, steps + 1):
        if not clock.left:
            break
        next_x = (x - x_step * (cost - across @ duals)).clip(0, 1)
        reflected = 2 * next_x - x
        next_duals = np.maximum(duals + dual_step * (need - matrix @ reflected), 0)
        if step - restarted >= max(10, step / 3):
            x, duals = x_anchor, dual_anchor = next_x, next_duals
            restarted = step
        else:
            pull = 1 / (step - restarted + 1)
            x = (1 - pull) * reflected + pull * x_anchor
            duals = (1 - pull) * (2 * next_duals - duals) + pull * dual_anchor
    return next_x.astype(float), next_duals.astype(float)
