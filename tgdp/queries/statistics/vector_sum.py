"""The sum of vectors clipped in norm: L2 with delta, and otherwise L1.

The vector is a node's column totals, what its owner's function returns, or under unit `row`
each row.
"""

import math
from fractions import Fraction
from typing import TYPE_CHECKING

import numpy as np

from tgdp.errors import InputError
from tgdp.noise import Randomness
from tgdp.queries.ball import Ball
from tgdp.queries.lattice import GRID_BITS, MAX_STEPS, Floats, Integers, clamp
from tgdp.queries.rows import Rows
from tgdp.queries.statistic import Bound, Statistic, decimal

if TYPE_CHECKING:
    from tgdp.queries.query import Query


class VectorSum(Statistic):
    needs = frozenset({"clip"})
    takes = frozenset({"columns", "function", "dimension"})
    several_columns = True

    @classmethod
    def complete(cls, query: "Query") -> "Query":
        if bool(query.columns) == bool(query.function):
            raise InputError("vector-sum needs either columns, such as a,b,c, or a function")
        if bool(query.function) != bool(query.dimension):
            raise InputError("function and dimension go together: say how many numbers it returns")
        if query.function and (query.unit != "node" or query.where or query.by):
            raise InputError("a function sees the whole table: it excludes where, by and unit row")
        return query

    @property
    def width(self) -> int:
        return self.query.dimension or len(self.query.columns)

    @property
    def clip(self) -> float:
        return self.query.clip or 1.0

    @property
    def span(self) -> Fraction:
        return decimal(self.clip)

    @property
    def names(self) -> tuple[str, ...] | None:
        return self.query.columns or None

    @property
    def ball(self) -> Ball:
        return Ball(self.lattice.steps, self.dimension, euclidean=self.query.delta is not None)

    def fine_steps(self) -> int:
        return MAX_STEPS

    def bound(self) -> Bound:
        steps = self.lattice.steps
        if self.per_node:
            l1 = l2 = 2 * steps
        else:
            # Rounding the totals adds under a step to each of a row's coordinates. One more step
            # covers the fine grid and the float norm, which are thousands of times finer.
            l1 = steps + self.width + 1 + (self.width >> self.lattice.fine_bits)
            l2 = steps + math.isqrt(self.width) + 2
        if self.ball.euclidean:
            l1 = l2 * (math.isqrt(self.dimension) + 1)
        return Bound(l1, l2**2, -steps, steps)

    def vectors(self, rows: Rows, parameters: Floats | None) -> Floats:
        """Finite, of shape (width, capacity), in clips. A cell without a number counts as 0."""
        far = self.clip * 2.0**GRID_BITS
        cells = np.array([rows.table.numbers(column) for column in self.query.columns])
        vectors: Floats = clamp(cells, -far, far) * np.isfinite(cells) / self.clip
        return vectors

    def measure(self, rows: Rows, parameters: Floats | None) -> Integers:
        vectors = self.vectors(rows, parameters)
        if self.per_node:
            totals = np.array([rows.real_total(vector) for vector in vectors]).T.ravel()
            return self.lattice.fine(self._clipped(totals))
        clipped = self.lattice.fine(self._clipped(vectors))
        return np.array([rows.total(coordinate) for coordinate in clipped]).T.ravel()

    def _clipped(self, vectors: Floats) -> Floats:
        norms = np.linalg.norm(vectors, 2 if self.ball.euclidean else 1, axis=0)
        clipped: Floats = vectors / np.maximum(norms, 1)
        return clipped

    def round(self, fine: Integers, rng: Randomness) -> Integers:
        if not self.per_node:
            return self.lattice.round_each(fine, rng)
        return self.ball.encode(fine.astype(np.float64), self.lattice.full, rng, np.int64)
