"""The sum of vectors clipped in norm: L2 with delta, and otherwise L1.

The vector is a node's column totals, what its owner's function returns, or under unit `row`
each row.
"""

import math
from collections.abc import Iterator
from fractions import Fraction
from typing import TYPE_CHECKING

import numpy as np

from tgdp.errors import InputError
from tgdp.noise import Randomness
from tgdp.queries.ball import Ball
from tgdp.queries.lattice import MAX_STEPS, Floats, Integers, clamp
from tgdp.queries.rows import FAR, Rows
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

    def measure(self, rows: Rows, parameters: Floats | None) -> Integers:
        if self.per_node:
            totals = np.array([rows.real_total(cells) for cells in self._columns(rows)]).T.ravel()
            norm = np.linalg.norm(totals, 2 if self.ball.euclidean else 1)
            return self.lattice.fine(totals / np.maximum(norm, 1))
        # A column at a time, so that memory does not grow with their number.
        power = np.square if self.ball.euclidean else np.abs
        excess = np.maximum(sum(power(cells) for cells in self._columns(rows)), 1)
        excess = np.sqrt(excess) if self.ball.euclidean else excess
        clipped = (self.lattice.fine(cells / excess) for cells in self._columns(rows))
        return np.array([rows.total(cells) for cells in clipped]).T.ravel()

    def _columns(self, rows: Rows) -> Iterator[Floats]:
        """Each column, in clips. A cell without a finite number counts as 0."""
        for column in self.query.columns:
            cells = rows.table.numbers(column)
            yield clamp(cells, -FAR * self.clip, FAR * self.clip) * np.isfinite(cells) / self.clip

    def round(self, fine: Integers, rng: Randomness) -> Integers:
        if not self.per_node:
            return self.lattice.round_each(fine, rng)
        return self.ball.encode(fine.astype(np.float64), self.lattice.full, rng, np.int64)
