import numpy as np
from scipy.sparse import csr_array
from tgdp.planning import highs
from tgdp.planning.clock import Clock
from tgdp.planning.problem import Problem, Solution
from tgdp.planning.routes import shortfall
from tgdp.planning.sparse import entry_rows
from tgdp.weights import FULL_WEIGHT


def solve_fractional(problem: Problem, clock: Clock) -> Solution:
    cover, t = problem.cover, problem.tolerance
    n = len(t)
    r, c = entry_rows(cover), cover.indices
    peer = (r != c) & (t[r] > 0)
    k = int(peer.sum())
    e, v = np.arange(k), np.arange(n)
    rows = np.concatenate([r, v, r[peer], n + e, n + e, n + e])
    cols = np.concatenate([c, n + v, 2 * n + e, 2 * n + e, n + r[peer], c[peer]])
    data = np.concatenate([np.ones(len(r)), -t, -np.ones(k), np.ones(2 * k), -np.ones(k)])
    model = highs.Model(
        np.arange(2 * n + k) < n,
        csr_array((data, (rows, cols)), shape=(n + k, 2 * n + k)),
        np.arange(n + k) < n,
    )
    answer = highs.solve(model, min(1.0, clock.left), integer=False)
    y = np.zeros(n) if answer.x is None else answer.x[:n]
    weights = np.ceil(y * FULL_WEIGHT - 1e-4).astype(np.int64).clip(0, FULL_WEIGHT)
    weights += shortfall(cover, weights, t).clip(0)
    return Solution(weights, float(y.sum()), answer.optimal)
