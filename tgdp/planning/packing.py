import numpy as np
from tgdp.planning.clock import Clock
from tgdp.planning.greedy import greedy_packing
from tgdp.planning.problem import Problem
from tgdp.planning.sparse import Array


def find_packing(problem: Problem, clock: Clock) -> Array:
    kernel = problem.kernel(clock)
    return np.concatenate([kernel.witnesses, kernel.rows[greedy_packing(kernel.matrix)]])
