"""The variance of the rows, divided by their number. Under unit `node` each node weighs the same.

A value u, scaled to [0, 1], is sent as ((1-u)^2, 2u(1-u), u^2). These add up to 1, and every
quadratic in u is a linear combination of them.
"""

from dataclasses import replace
from fractions import Fraction

import numpy as np

from tgdp.queries.lattice import Floats, Integers
from tgdp.queries.ratios import fieller, proportions, ratio_stderr
from tgdp.queries.rows import Rows
from tgdp.queries.statistic import Bound, Shares, decimal
from tgdp.queries.uncertainty import Reading, Uncertainty

_MEAN = np.array([0, 0.5, 1])
_CENTRES = np.linspace(0, 1, 9)
_RISK_FOR_MEAN = 0.1  # of 1 - confidence. An error in the mean matters only in its square.


class Variance(Shares):
    needs = frozenset({"columns", "bounds"})
    takes = frozenset({"fill"})
    width_assumes = "values are spread evenly over the bounds"

    @property
    def width(self) -> int:
        return 3

    @property
    def linear(self) -> bool:
        return False

    @property
    def span(self) -> Fraction:
        return decimal(self.high) - decimal(self.low)

    def bound(self) -> Bound:
        bound = super().bound()
        if self.per_node:
            return bound
        # A row's first part may round up and its first two down: the middle one then falls by 1.
        return replace(bound, l1=bound.l1 + 2, l2_squared=bound.l2_squared + 2)

    def spread(self, rows: Rows) -> Integers:
        u = rows.scaled(self.query.columns[0], self.low, self.high)
        first = rows.total(self.lattice.fine((1 - u) ** 2))
        first_two = rows.total(self.lattice.fine(np.maximum(1 - u**2, (1 - u) ** 2)))
        return np.array([first, first_two - first, rows.total(self.lattice.full) - first_two]).T

    def read(self, totals: Floats, error: Uncertainty, senders: int) -> Reading:
        triples = totals.reshape(len(totals), -1, 3)
        shares = proportions(triples, self.typical())
        mean = (shares * _MEAN).sum(axis=-1)
        variance = shares[..., 2] - mean**2
        slopes = _squared_distance(mean) - variance[..., None]
        stderr = ratio_stderr(triples, slopes, error.stderr, most=0.125)
        low, high = _interval(triples, error)
        # No variance in [0, 1] exceeds a quarter.
        most = float(self.span**2 / 4)
        return Reading.within(0, most, 4 * variance, 4 * stderr, 4 * low, 4 * high)


def _squared_distance(centre: Floats) -> Floats:
    """The combination of a triple that gives (u - centre)^2."""
    return np.stack([centre**2, centre * (centre - 1), (1 - centre) ** 2], axis=-1)


def _interval(triples: Floats, error: Uncertainty) -> tuple[Floats, Floats]:
    """The variance is the average squared distance from the true mean, which is a plain ratio.

    So take that ratio's interval for every mean that is plausible. Its upper end is convex in the
    mean, and between two centres h apart its lower end dips by at most (h / 2)^2.
    """
    means = fieller(triples, _MEAN, error.radius(terms=3, risk=_RISK_FOR_MEAN))
    least, most = (np.clip(end, 0, 1)[..., None] for end in means)
    centres = least + (most - least) * _CENTRES
    radius = error.radius(terms=3, risk=1 - _RISK_FOR_MEAN)
    low, high = fieller(triples[..., None, :], _squared_distance(centres), radius)
    dip = ((centres[..., 1] - centres[..., 0]) / 2) ** 2
    return low.min(axis=-1) - dip, high.max(axis=-1)
