"""The mean of the nodes' means or, under unit `row`, of the rows.

A value x is sent as the pair (x - low, high - x), whose totals give sum and count together. With
`fill` every node has a value, the count is public, and the first of the pair is enough.
"""

from fractions import Fraction

import numpy as np

from tgdp.queries.lattice import Floats, Integers
from tgdp.queries.ratios import fieller, proportions, ratio_stderr
from tgdp.queries.rows import Rows
from tgdp.queries.statistic import Shares, decimal
from tgdp.queries.uncertainty import Reading, Uncertainty

_FIRST = np.array([1.0, 0.0])


class Mean(Shares):
    needs = frozenset({"columns", "bounds"})
    takes = frozenset({"fill"})
    width_assumes = "the mean is in the middle of the bounds"

    @property
    def linear(self) -> bool:
        return self.query.fill is not None

    @property
    def width(self) -> int:
        return 1 if self.linear else 2

    @property
    def span(self) -> Fraction:
        return decimal(self.high) - decimal(self.low)

    def spread(self, rows: Rows) -> Integers:
        first = rows.total(
            self.lattice.fine(rows.scaled(self.query.columns[0], self.low, self.high))
        )
        if self.linear:
            return first
        return np.array([first, rows.total(self.lattice.full) - first]).T

    @property
    def widest(self) -> float:
        return float(self.span)

    def scale(self, senders: int) -> float:
        return float(self.span) / (max(senders, 1) if self.linear else 1)

    def read(self, totals: Floats, error: Uncertainty, senders: int) -> Reading:
        if self.linear:
            count = max(senders, 1)
            mean = totals / count
            half = error.half_width / count if senders else np.inf
            stderr = np.full((1, 1), error.stderr / count)
            return Reading.within(self.low, self.high, mean, stderr, mean - half, mean + half)
        pairs = totals.reshape(len(totals), -1, 2)
        mean = proportions(pairs, self.typical())[..., 0]
        stderr = ratio_stderr(pairs, _FIRST - mean[..., None], error.stderr, most=0.5)
        ends = fieller(pairs, _FIRST, error.radius(terms=2))
        return Reading.within(self.low, self.high, mean, stderr, *ends)
