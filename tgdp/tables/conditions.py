"""What a filter means. Every step runs over the whole capacity, without a branch on any cell.

Logic has three values, as in SQL: a condition gives the rows where it is true and those where it
is false. A comparison with a missing cell is neither.
"""

import operator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tgdp.tables.column import ABSENT
from tgdp.tables.table import Table

Rows = NDArray[np.bool_]

ORDERINGS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


@dataclass(frozen=True)
class Ordering:
    """Numbers are compared with numbers, dates with dates, and text with text."""

    column: str
    symbol: str
    value: float | str

    def decide(self, table: Table) -> tuple[Rows, Rows]:
        column, compare = table.column(self.column), ORDERINGS[self.symbol]
        if isinstance(self.value, str):
            holds = compare(column.codes, np.float64(column.rank(self.value)))
            known = column.comparable_with(self.value)
        else:
            holds, known = compare(column.numbers, self.value), ~np.isnan(column.numbers)
        return known & holds, known & ~holds


@dataclass(frozen=True)
class AmongNumbers:
    column: str
    numbers: tuple[float, ...]

    def decide(self, table: Table) -> tuple[Rows, Rows]:
        cells = table.numbers(self.column)
        holds = np.zeros(table.capacity, np.bool_)
        for number in self.numbers:
            holds |= cells == number
        return holds, ~np.isnan(cells) & ~holds


@dataclass(frozen=True)
class AmongLabels:
    column: str
    labels: tuple[str, ...]

    def decide(self, table: Table) -> tuple[Rows, Rows]:
        holds = table.positions(self.column, self.labels) >= 0
        return holds, (table.column(self.column).codes != ABSENT) & ~holds


@dataclass(frozen=True)
class Not:
    part: "Condition"

    def decide(self, table: Table) -> tuple[Rows, Rows]:
        true, false = self.part.decide(table)
        return false, true


@dataclass(frozen=True)
class AnyOf:
    parts: tuple["Condition", ...]

    def decide(self, table: Table) -> tuple[Rows, Rows]:
        true, false = self.parts[0].decide(table)
        for part in self.parts[1:]:
            part_true, part_false = part.decide(table)
            true, false = true | part_true, false & part_false
        return true, false


Condition = Ordering | AmongNumbers | AmongLabels | Not | AnyOf


def any_of(parts: list[Condition]) -> Condition:
    return parts[0] if len(parts) == 1 else AnyOf(tuple(parts))


def all_of(parts: list[Condition]) -> Condition:
    return parts[0] if len(parts) == 1 else Not(AnyOf(tuple(map(Not, parts))))
