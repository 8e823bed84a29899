"""Counts in equal bins or listed categories. Under unit `node` a node's rows share one count."""

from dataclasses import replace
from functools import cached_property
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np

from tgdp.errors import InputError
from tgdp.queries.lattice import Floats, Integers
from tgdp.queries.rows import Rows
from tgdp.queries.statistic import Shares, decimal

if TYPE_CHECKING:
    from tgdp.queries.query import Query


class Histogram(Shares):
    needs = frozenset({"columns"})
    takes = frozenset({"bounds", "bins", "categories", "fill"})
    default_bins = 10

    @classmethod
    def complete(cls, query: "Query") -> "Query":
        if query.categories:
            if query.bounds or query.bins or query.fill is not None:
                raise InputError("categories excludes bounds, bins and fill; give one or the other")
            return query
        if query.bounds is None:
            raise InputError("histogram needs categories, or bounds to divide into bins")
        low, high = query.bounds
        bins = query.bins or cls.default_bins
        if (high - low) / bins < 1e-13 * max(-low, high):
            raise InputError("these bins are too narrow to tell apart; use wider bounds")
        return replace(query, bins=bins)

    @property
    def width(self) -> int:
        return self.query.bins or len(self.query.categories or ())

    @property
    def whole_numbers(self) -> bool:
        return not self.per_node

    @cached_property
    def edges(self) -> Floats:
        """Worked out in decimals, so that the third of ten bins from 0 to 1 ends at 0.3."""
        low, size = decimal(self.low), (decimal(self.high) - decimal(self.low)) / self.width
        return np.array([float(low + size * edge) for edge in range(self.width + 1)])

    @property
    def names(self) -> tuple[str, ...] | None:
        if self.query.categories:
            return self.query.categories
        digits = next(
            digits
            for digits in (6, 10, 17)
            if len({f"{edge:.{digits}g}" for edge in self.edges}) > self.width
        )
        names = [f"[{low:.{digits}g}, {high:.{digits}g})" for low, high in pairwise(self.edges)]
        return (*names[:-1], names[-1][:-1] + "]")

    def spread(self, rows: Rows) -> Integers:
        column = self.query.columns[0]
        if self.query.categories:
            cell = rows.positions(column, self.query.categories)
        else:
            cell = self._bin(rows.values(column, self.low, self.high))
        return rows.tally(self.lattice.full, cell, self.width)

    def _bin(self, values: Floats) -> Integers:
        """Finds the nearest edge by arithmetic, which has no branches, then the side of it."""
        per_unit = self.width / (self.high - self.low)
        nearest = np.rint((values - self.low) * per_unit).astype(np.int64)
        return np.minimum(nearest - (values < self.edges[nearest]), self.width - 1)
