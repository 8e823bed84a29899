"""Packings: nodes with no possible receiver in common, so that each needs noise of its own."""

import numpy as np

from tgdp.planning import highs
from tgdp.planning.clock import Clock
from tgdp.planning.first_order import approximate
from tgdp.planning.greedy import greedy_packing
from tgdp.planning.problem import Problem
from tgdp.planning.sparse import Array, column_sizes, transposed

_EXACT_ENTRIES = 2_000


def find_packing(problem: Problem, clock: Clock) -> Array:
    """The nodes of a large packing. It is the largest if little is left after the reductions."""
    kernel = problem.kernel(clock)
    matrix, nodes = kernel.matrix, kernel.witnesses
    if matrix.nnz:
        _, duals = approximate(highs.cover_model(matrix), clock.part(0.3), steps=300)
        packed = greedy_packing(matrix, clock, appeal=duals + 0.01)
        if clock.left:
            packed = max(packed, greedy_packing(matrix, clock), key=np.sum)
        if matrix.nnz <= _EXACT_ENTRIES:
            rows, columns = matrix.shape
            model = highs.Model(-np.ones(rows), -transposed(matrix), -np.ones(columns))
            answer = highs.solve(model, min(0.3, clock.left), integer=True, start=packed)
            if answer.x is not None:
                packed = max(packed, answer.x > 0.5, key=np.sum)
        nodes = np.concatenate([nodes, kernel.rows[packed]])
    if (column_sizes(problem.cover[nodes]) > 1).any():
        raise AssertionError("The planner made an invalid packing.")
    return nodes
