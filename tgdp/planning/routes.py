"""From weights to routes, in exact integer arithmetic."""

from dataclasses import dataclass

import numpy as np

from tgdp.planning.folding import assign_members
from tgdp.planning.problem import Solution
from tgdp.planning.sparse import Array, Matrix, entry_rows, ones_matrix, pointers
from tgdp.weights import FULL_WEIGHT


@dataclass(frozen=True)
class _Peers:
    """Each row's peers of positive weight, heaviest first."""

    rows: Array
    columns: Array
    counted: Array  # a peer's weight, or 0 if it is among the heaviest, who may be corrupt
    indptr: Array

    @classmethod
    def of(cls, matrix: Matrix, weights: Array, tolerance: Array) -> "_Peers":
        rows, columns = entry_rows(matrix), matrix.indices
        useful = (weights[columns] > 0) & (rows != columns)
        rows, columns = rows[useful], columns[useful]
        order = np.argsort(rows * np.int64(2 * FULL_WEIGHT) - weights[columns], kind="stable")
        rows, columns = rows[order], columns[order]
        indptr = pointers(np.bincount(rows, minlength=len(weights)))
        place = np.arange(len(rows)) - indptr[rows]
        return cls(rows, columns, weights[columns] * (place >= tolerance[rows]), indptr)


def shortfall(matrix: Matrix, weights: Array, tolerance: Array) -> Array:
    """How much weight each node lacks among its row, when its heaviest peers are corrupt."""
    peers = _Peers.of(matrix, weights, tolerance)
    lacking: Array = FULL_WEIGHT - weights - np.diff(pointers(peers.counted)[peers.indptr])
    return lacking


def choose_routes(cover: Matrix, solution: Solution, tolerance: Array) -> Matrix:
    """Each node's receivers: as few as give it full weight, and itself if it aggregates."""
    weights = solution.weights
    if solution.dominator_of is not None:
        return ones_matrix(np.arange(len(weights) + 1), solution.dominator_of, len(weights))
    everyone = np.arange(len(weights), dtype=np.int32)
    # A node that tolerates no one and trusts a dominator needs no other receiver.
    dominator = assign_members(cover, weights == FULL_WEIGHT)
    member = (dominator >= 0) & (weights == 0) & (tolerance == 0)

    peers = _Peers.of(cover, weights, tolerance)
    running = pointers(peers.counted)
    so_far = weights[peers.rows] + running[:-1] - running[peers.indptr[peers.rows]]
    needed = (so_far < FULL_WEIGHT) & ~member[peers.rows]

    aggregators = everyone[weights > 0]
    rows = np.concatenate([aggregators, everyone[member], peers.rows[needed]])
    columns = np.concatenate([aggregators, dominator[member], peers.columns[needed]])
    indptr = pointers(np.bincount(rows, minlength=len(weights)))
    return ones_matrix(indptr, columns[np.lexsort((columns, rows))], len(weights))


def verify(cover: Matrix, weights: Array, tolerance: Array, routes: Matrix) -> None:
    """Check a plan as each node will. A failure is a fault in the planner."""
    size = np.int64(len(weights))
    allowed = entry_rows(cover) * size + cover.indices
    used = entry_rows(routes) * size + routes.indices
    own = np.bincount(routes.indices[used % (size + 1) == 0], minlength=size)
    checks = {
        "a weight is out of range": (weights >= 0) & (weights <= FULL_WEIGHT),
        "a receiver is repeated": np.diff(used) > 0,
        "a receiver is not trusted": allowed[np.searchsorted(allowed, used)] == used,
        "a receiver has no weight": weights[routes.indices] > 0,
        "an aggregator is outside its group": (own > 0) == (weights > 0),
        "a node's weights fall short": shortfall(routes, weights, tolerance) <= 0,
    }
    for fault, holds in checks.items():
        if not holds.all():
            raise AssertionError(f"The planner made an invalid plan: {fault}.")
