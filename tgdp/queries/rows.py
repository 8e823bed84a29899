"""The rows of one table that a query counts, and sums over them.

Everything here works on arrays of the table's capacity. Rows are left out by multiplying by
zero, never by selecting, so that the work is the same however many rows there are or match.
"""

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from tgdp.queries.lattice import GRID_BITS, Flags, Floats, Integers, clamp
from tgdp.tables import Table, Where

if TYPE_CHECKING:
    from tgdp.queries.query import Query

Cells = NDArray[np.signedinteger[Any]]

# Additions to one total wait for each other. Taking turns among several copies of each total
# keeps a table whose rows all fall in one cell from being slower than any other.
_LANES = 8
FAR = 2.0**GRID_BITS  # in spans: where a cell is cut off if only its node's total is bounded


class Rows:
    """`kept` marks the rows that count, and `group` holds each row's place in `query.groups`."""

    def __init__(self, query: "Query", where: Where | None, table: Table) -> None:
        self.table = table
        self.kept: Flags = table.present & where.matches(table) if where else table.present.copy()
        self._fill = query.fill
        self._groups = len(query.groups or "1")
        self.group: Integers | int = 0
        if query.by and query.groups:
            self.group = self.positions(query.by, query.groups)

    def divide(self, group: Integers, groups: int) -> None:
        """Puts each row in the given group, as a simulation does with each user's rows."""
        self.group, self._groups = group, groups

    def positions(self, column: str, labels: tuple[str, ...]) -> Integers:
        """Each row's place among `labels`. Rows with any other value stop counting."""
        positions = self.table.positions(column, labels)
        self.kept &= positions >= 0
        return np.maximum(positions, 0, dtype=np.int64)

    def values(self, column: str, low: float, high: float) -> Floats:
        """The column, clamped. Rows without a finite number are filled, or stop counting."""
        numbers = self.table.numbers(column)
        known = np.isfinite(numbers)
        values = clamp(numbers, low, high)
        if self._fill is None:
            self.kept &= known
            return values
        self.kept[0] |= np.count_nonzero(self.kept) == 0  # an empty table is one missing value
        return values * known + self._fill * ~known

    def scaled(self, column: str, low: float, high: float) -> Floats:
        """`values`, with low at 0 and high at 1."""
        return (self.values(column, low, high) - low) / (high - low)

    def total(self, values: Integers | int) -> Integers:
        """Each group's sum of `values` over its kept rows."""
        return self.tally(values, 0, 1)

    def tally(self, values: Integers | int, cell: Cells | int, cells: int) -> Integers:
        """Like `total`, with each group split into `cells` and each row added to its `cell`."""
        counted: Integers = np.multiply(self.kept, values, dtype=np.int64)
        size = self._groups * cells
        if size == 1:
            return np.array([counted.sum()])
        lanes = np.arange(counted.size) & (_LANES - 1)
        totals = np.zeros((size, _LANES), np.int64)
        places = np.add(self.group * cells, cell, dtype=np.int64)
        np.add.at(totals.ravel(), places * _LANES + lanes, counted)
        return totals @ np.ones(_LANES, np.int64)

    def real_total(self, spans: Floats) -> Floats:
        """`total` for numbers within ±FAR, whatever their order: whole parts, then fractions."""
        whole = np.rint(spans)
        fraction = np.rint((spans - whole) * FAR).astype(np.int64)
        return self.total(whole.astype(np.int64)) + self.total(fraction) / FAR
