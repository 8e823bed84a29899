"""The least value with a share q of the rows at or below it, read from a histogram."""

from collections.abc import Iterable
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from tgdp.queries.lattice import Floats
from tgdp.queries.statistics.histogram import Histogram
from tgdp.queries.uncertainty import Reading, Uncertainty
from tgdp.tables import Table

if TYPE_CHECKING:
    from tgdp.queries.query import Query


class Quantile(Histogram):
    needs = frozenset({"columns", "bounds"})
    takes = frozenset({"bins", "q", "fill"})
    default_bins = 20
    width_assumes = "values are spread evenly over the bounds"

    @classmethod
    def complete(cls, query: "Query") -> "Query":
        return replace(super().complete(query), q=query.q or 0.5)

    @property
    def names(self) -> None:
        return None

    @property
    def linear(self) -> bool:
        return False

    @property
    def q(self) -> float:
        return self.query.q or 0.5

    def read(self, totals: Floats, error: Uncertainty, senders: int) -> Reading:
        q, bins = self.q, self.width
        below = np.zeros((len(totals), self.groups, bins + 1))
        np.cumsum(totals.reshape(len(totals), -1, bins), axis=-1, out=below[..., 1:])
        # At each edge: (1 - q) * mass below - q * mass above. It crosses 0 at the quantile.
        excess = below - q * below[..., -1:]
        edge = np.arange(bins + 1)
        norm = np.sqrt((1 - q) ** 2 * edge + q**2 * (bins - edge))

        # The true bin starts with an excess below 0 and ends with one of 0 or more. Noise hides
        # either fact with at most half the risk, so the bins that pass both tests include it.
        slack = error.radius(terms=bins) * norm
        starts, ends = (excess <= slack)[..., :-1], (excess >= -slack)[..., 1:]
        starts[..., 0] = ends[..., -1] = True
        passing = starts & ends
        low = passing.argmax(axis=-1) / bins
        high = 1 - passing[..., ::-1].argmax(axis=-1) / bins

        # Anywhere within one bin is as good a guess, which is an error of its own.
        wobble = error.stderr * norm
        spread = (_share_negative(excess - wobble) - _share_negative(excess + wobble)) / 2
        stderr = np.hypot(spread, 1 / (bins * np.sqrt(12)))
        return Reading.within(self.low, self.high, _share_negative(excess), stderr, low, high)

    def truth(self, totals: Floats, tables: Iterable[Table], senders: int) -> Floats:
        """The quantile of the values themselves, so that binning counts as error."""
        parts = []
        for table in tables:
            rows = self.rows(table)
            values = rows.values(self.query.columns[0], self.low, self.high)
            weight = 1 / max(rows.kept.sum(), 1) if self.per_node else 1
            parts.append(np.stack(np.broadcast_arrays(values, weight, rows.group))[:, rows.kept])
        values, weights, groups = np.concatenate(parts, axis=1)
        return np.array(
            [
                np.quantile(values[member], self.q, weights=weights[member], method="inverted_cdf")
                if (member := groups == group).any()
                else np.nan
                for group in range(self.groups)
            ]
        )


def _share_negative(excess: Floats) -> Floats:
    """How much of the line through these points lies below 0: its crossing, if it has just one."""
    start, end = excess[..., :-1], excess[..., 1:]
    negative = np.maximum(-start, 0) + np.maximum(-end, 0)
    share: Floats = (negative / np.maximum(np.abs(start) + np.abs(end), 1e-30)).mean(axis=-1)
    return share
