"""The sum of each node's clipped total or, under unit `row`, of each clipped row."""

import math
from fractions import Fraction

import numpy as np

from tgdp.noise import Randomness
from tgdp.queries.lattice import Floats, Integers, clamp
from tgdp.queries.rows import FAR, Rows
from tgdp.queries.statistic import Bound, Statistic, decimal


class Sum(Statistic):
    needs = frozenset({"columns", "bounds"})
    takes = frozenset({"fill"})

    @property
    def span(self) -> Fraction:
        return decimal(max(-self.low, self.high))

    def bound(self) -> Bound:
        steps = self.lattice.steps
        # Having no rows counts as 0, so 0 is always in range.
        low = math.floor(decimal(min(self.low, 0)) / self.span * steps)
        high = math.ceil(decimal(max(self.high, 0)) / self.span * steps)
        if not self.per_node:
            return Bound(steps, steps**2, low, high)
        if self.groups == 1:
            return Bound(high - low, (high - low) ** 2, low, high)
        # Vectors of one sign are at most a right angle apart.
        return Bound(2 * steps, (4 if low < 0 < high else 2) * steps**2, low, high)

    def measure(self, rows: Rows, parameters: Floats | None) -> Integers:
        column, span = self.query.columns[0], max(-self.low, self.high)
        if not self.per_node:
            return rows.total(self.lattice.fine(rows.values(column, self.low, self.high) / span))
        far = span * FAR
        totals = rows.real_total(rows.values(column, -far, far) / span)
        totals = clamp(totals, self.low / span, self.high / span)
        totals *= rows.total(1) > 0
        return self.lattice.fine(totals / max(np.abs(totals).sum(), 1))

    def round(self, fine: Integers, rng: Randomness) -> Integers:
        if not self.per_node:
            return self.lattice.round_each(fine, rng)
        bound = self.bound()
        sizes = self.lattice.round_together(np.abs(fine), rng, self.lattice.steps)
        return np.minimum(np.maximum(np.sign(fine) * sizes, bound.low), bound.high)
