"""Raising a cover's lower bound above its linear relaxation, by {0, 1/2}-cuts.

Add up some rows whose needs have an odd sum, halve, and round everything up: each whole cover
satisfies the result. It cuts off the relaxation's optimum if those rows are tight, and the columns
that they hold an odd number of times have a weight below 1 in all. Elimination modulo 2 finds such
rows. On sparse graphs this proves in a few rounds what takes branch and bound seconds.
"""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
from scipy.sparse import csr_array, vstack

from tgdp.planning import highs
from tgdp.planning.clock import Clock
from tgdp.planning.first_order import proven_bound
from tgdp.planning.sparse import Array, Matrix, column_sizes, ones_matrix, pointers, row_sizes

_ROUNDS = 60
_MOST_ROWS = 100  # in one cut; denser cuts slow the relaxation more than they raise it
_LEAST_GAIN = 0.02  # of a round, or the rounds end
_ZERO = 1e-6


def tighten(matrix: Matrix, best: int, clock: Clock) -> tuple[float, Array]:
    """A proven bound on any cover's size, and how much taking each column would add to it.

    It stops once the bound proves a cover of `best` columns optimal.
    """
    triangles = _triangles(matrix)
    model = _with_rows(highs.cover_model(matrix), triangles, np.full(triangles.shape[0], 2))
    relaxation = highs.Relaxation(model.cost)
    bound, extra = 0.0, np.zeros(matrix.shape[1])
    rows, need = model.matrix, model.need
    for _ in range(_ROUNDS):
        answer = relaxation.solve_with(rows, need, clock.left)
        if answer.x is None or answer.duals is None:
            break
        before, bound = bound, max(bound, proven_bound(model, answer.duals))
        extra = model.cost - model.matrix.T @ answer.duals
        if bound > best - 1 or bound < before + _LEAST_GAIN:
            break
        rows, need = find_cuts(model, answer.x, clock)
        model = _with_rows(model, rows, need)
    return bound, extra


def _with_rows(model: highs.Model, rows: Matrix, need: Array) -> highs.Model:
    matrix = vstack([model.matrix, rows], "csr", np.int64)
    return highs.Model(model.cost, matrix, np.concatenate([model.need, need]))


def _triangles(matrix: Matrix) -> Matrix:
    """Triples of columns of which each two are a row. A cover holds two of each triple.

    These are the shortest cuts, and elimination tends to find long ones in their place.
    """
    pairs = matrix[row_sizes(matrix) == 2]
    pairs = pairs[pairs @ column_sizes(pairs) <= _MOST_ROWS]
    first, second = pairs.indices.reshape(-1, 2).T
    later = csr_array((np.ones(len(first), bool), (first, second)), (matrix.shape[1],) * 2)
    pair, third = (later[first] * later[second]).nonzero()
    triples = np.column_stack([first[pair], second[pair], third])[: len(first)]
    return ones_matrix(3 * np.arange(len(triples) + 1), triples.ravel(), matrix.shape[1])


def find_cuts(model: highs.Model, point: Array, clock: Clock) -> tuple[Matrix, Array]:
    """Rows, and their needs, that every whole solution satisfies and `point` does not."""
    tight = np.flatnonzero(model.matrix @ point < model.need + _ZERO)
    tight = tight[np.argsort(row_sizes(model.matrix)[tight], kind="stable")]
    used = np.flatnonzero(point > _ZERO)
    used = used[np.argsort(point[used])]
    parity = model.matrix[tight][:, used]
    parity.data %= 2
    parity.eliminate_zeros()

    found = _odd_sums(parity, model.need[tight], point[used].tolist(), clock)
    sums = sorted(found, key=len)[: max(100, len(tight) // 5)]
    members = tight[[row for rows in sums for row in rows]]
    parts = np.ones(len(members), np.int64), members, pointers(np.array(list(map(len, sums)), int))
    adder = csr_array(parts, shape=(len(sums), len(model.need)))
    rows = adder @ model.matrix
    rows.data = (rows.data + 1) // 2
    return rows, (adder @ model.need + 1) // 2


def _odd_sums(
    parity: Matrix, need: Array, weight: list[float], clock: Clock
) -> Iterator[list[int]]:
    """Sets of rows with an odd need and light odd columns. Sets are held as bits of an integer."""
    pivots: dict[int, tuple[int, int, int]] = {}  # by heaviest column
    indices = parity.indices.tolist()
    for row, (start, end) in enumerate(pairwise(parity.indptr.tolist())):
        if not clock.left:
            return
        columns, rows, odd = sum(1 << c for c in indices[start:end]), 1 << row, int(need[row]) % 2
        while pivot := pivots.get(columns.bit_length()):
            columns, rows, odd = columns ^ pivot[0], rows ^ pivot[1], odd ^ pivot[2]
        if columns:
            pivots[columns.bit_length()] = columns, rows, odd
        if odd and rows.bit_count() <= _MOST_ROWS and _is_light(columns, weight):
            yield list(_bits(rows))


def _is_light(columns: int, weight: list[float]) -> bool:
    total = 0.0
    return all((total := total + weight[column]) < 0.9 for column in _bits(columns))


def _bits(number: int) -> Iterator[int]:
    while number:
        yield (highest := number.bit_length() - 1)
        number ^= 1 << highest
