import numpy as np
from tgdp.planning import highs
from tgdp.planning.clock import Clock
from tgdp.planning.greedy import greedy_cover
from tgdp.planning.problem import Problem, Solution
from tgdp.weights import FULL_WEIGHT


def solve_dominating(problem: Problem, clock: Clock) -> Solution:
    kernel = problem.kernel(clock)
    weights = np.zeros(problem.graph.nodes, np.int64)
    weights[kernel.taken] = FULL_WEIGHT
    bound = len(kernel.taken)
    if kernel.matrix.nnz:
        model = highs.cover_model(kernel.matrix)
        answer = highs.solve(model, min(1.0, clock.left), integer=True)
        chosen = greedy_cover(kernel.matrix) if answer.x is None else answer.x > 0.5
        weights[kernel.columns[chosen]] = FULL_WEIGHT
        bound += int(np.ceil(max(0, answer.bound - 1e-6)))
    return Solution(weights, bound, bound == np.count_nonzero(weights))
