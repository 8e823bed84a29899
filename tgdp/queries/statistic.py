"""What a statistic is: an encoder from a table to bounded integers, and a decoder back."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from tgdp.noise import Randomness
from tgdp.queries.lattice import Floats, Integers, Lattice, differences
from tgdp.queries.rows import Rows
from tgdp.queries.uncertainty import Reading, Uncertainty
from tgdp.tables import Table, parse_where

if TYPE_CHECKING:
    from tgdp.queries.query import Query


@dataclass(frozen=True)
class Bound:
    """In lattice steps: how far apart neighbours' encodings lie, and each coordinate's range.

    The range is that of one node's coordinate under unit `node`, and one row's under unit `row`.
    """

    l1: int
    l2_squared: int
    low: int
    high: int


class Statistic(ABC):
    """One query on one lattice. By default the answer is the totals themselves."""

    needs: ClassVar[frozenset[str]] = frozenset()  # options beyond those that every query has
    takes: ClassVar[frozenset[str]] = frozenset()
    several_columns: ClassVar[bool] = False

    width_assumes: ClassVar[str] = ""  # the data that `typical` stands for

    def __init__(self, query: "Query", steps: int) -> None:
        self.query = query
        self.lattice = Lattice(steps)
        self.per_node = query.unit == "node"
        self.groups = len(query.groups or "1")
        self.low, self.high = query.bounds or (0.0, 1.0)
        self._where = parse_where(query.where) if query.where else None

    @classmethod
    def complete(cls, query: "Query") -> "Query":
        """Checks what is particular to this statistic's options, and sets their defaults."""
        return query

    @property
    def width(self) -> int:
        """The number of coordinates for each group."""
        return 1

    @property
    def linear(self) -> bool:
        """Whether the answer's error is the totals' error times `scale`, whatever the data."""
        return True

    @property
    def dimension(self) -> int:
        return self.groups * self.width

    @property
    def span(self) -> Fraction:
        """What `lattice.steps` steps stand for, in the column's units."""
        return Fraction(1)

    @property
    def whole_numbers(self) -> bool:
        """Whether every encoding is a whole number of spans, so that one step will do."""
        return False

    def fine_steps(self) -> int:
        """A million steps or more, a power of ten apart, on which decimal data lie exactly."""
        steps = self.span
        while steps >= 10**7:
            steps /= 10
        while steps < 10**6:
            steps *= 10
        return math.ceil(steps)

    @property
    def names(self) -> tuple[str, ...] | None:
        """Labels of one group's values, or None if it has a single value."""
        return None

    @cached_property
    def labels(self) -> tuple[str, ...] | None:
        groups, names = self.query.groups, self.names
        if groups and names:
            return tuple(f"{group}: {name}" for group in groups for name in names)
        return groups or names

    @abstractmethod
    def bound(self) -> Bound: ...

    # The encoder

    def rows(self, table: Table) -> Rows:
        return Rows(self.query, self._where, table)

    @abstractmethod
    def measure(self, rows: Rows, parameters: Floats | None) -> Integers:
        """A node's clipped contribution on the fine grid, group after group."""

    @abstractmethod
    def round(self, fine: Integers, rng: Randomness) -> Integers:
        """`measure`'s result on the lattice, forced into `bound`."""

    # The decoder

    @property
    def rounding_variance(self) -> float:
        """What one node's rounding adds to each total's variance, at most, in steps squared."""
        if self.whole_numbers:
            return 0
        # One total moves by under a step. A ratio combines totals whose roundings are not
        # independent, which makes up to eight times as much.
        return 1 / 4 if self.linear else 2

    @property
    def widest(self) -> float:
        """The width to which a linear answer's interval is cut."""
        return math.inf

    def scale(self, senders: int) -> float:
        """The change in a linear answer when a total changes by one span."""
        return float(self.span)

    def read(self, totals: Floats, error: Uncertainty, senders: int) -> Reading:
        """Answers from noisy totals, in spans, of shape (trials, dimension). May overwrite them."""
        scale = self.scale(senders)
        totals *= scale
        return Reading(totals, np.full((1, 1), error.stderr * scale), error.half_width * scale)

    def truth(self, totals: Floats, tables: Iterable[Table], senders: int) -> Floats:
        """The answer without noise, given the exact `totals` of `tables`; NaN if there is none."""
        answer = self.read(totals[None].copy(), Uncertainty(), senders).estimate.ravel()
        if not self.linear:
            answer[totals.reshape(self.groups, -1).sum(axis=1) == 0] = np.nan
        return answer

    def typical(self) -> Floats:
        """One group's totals for each unit of mass, in the data that `width_assumes` names."""
        return np.full(self.width, 1 / self.width)


class Shares(Statistic):
    """A statistic in which each row spreads one span over its group's coordinates.

    Under unit `node` the rows are averaged, so the node as a whole spreads one span, or none.
    """

    def bound(self) -> Bound:
        steps = self.lattice.steps
        moved = 2 if self.per_node and self.dimension > 1 else 1  # out of one place, into another
        return Bound(moved * steps, moved * steps**2, 0, steps)

    @abstractmethod
    def spread(self, rows: Rows) -> Integers:
        """The kept rows' summed shares on the fine grid, group after group."""

    def measure(self, rows: Rows, parameters: Floats | None) -> Integers:
        totals = self.spread(rows).ravel()
        if not self.per_node:
            return totals
        return differences(np.cumsum(totals) // max(int(np.count_nonzero(rows.kept)), 1))

    def round(self, fine: Integers, rng: Randomness) -> Integers:
        # A row moves the running sums of later groups by a whole span, so their parts stay put.
        return self.lattice.round_together(fine, rng, self.lattice.steps if self.per_node else None)


@lru_cache(256)
def decimal(number: float) -> Fraction:
    """The number as it was typed: one tenth for 0.1."""
    return Fraction(repr(number))
