"""What was read from a table and what was not. It holds private values: for the owner only."""

import re
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from tgdp.tables.column import ABSENT, FIRST_TEXT, Column
from tgdp.tables.delimited import BadRow
from tgdp.tables.names import shown

# Everything is counted. This many rows, and cells of each column, are also listed.
MAX_LISTED = 1_000
_MAX_LOGGED = 5

# Such as $5, 12 %, (3), <0.1, 70 kg, a number with the other decimal mark, or a word for none.
_NEARLY_A_NUMBER = re.compile(
    r"[^\w]{0,3}[0-9][0-9.,' ]*+(?:[^\w]{0,3}|(?<= )[^\W\d]{1,3})"
    r"|(?i:[#+-]?(?:nan|inf|infinity|n/?a|null))"
)

_OTHER_DATE = re.compile(
    r"(?:\d{1,2}[-/. ](?:\d{1,2}|[A-Za-z]{3,9})[-/. ]\d{4}|\d{4}[/.]\d{1,2}[/.]\d{1,2})(?: .*)?"
)


class BadCell(msgspec.Struct, frozen=True):
    line: int
    value: str


class ColumnReport(msgspec.Struct, frozen=True):
    name: str
    numbers: int
    text: int
    missing: int
    # The text cells, if the column seems meant to hold numbers.
    unreadable: tuple[BadCell, ...]
    # A date that is not written year first, which a filter cannot put in order.
    odd_date: BadCell | None


class Report(msgspec.Struct, frozen=True):
    """For Parquet, a line is a row's number, from 1."""

    rows: int
    capacity: int
    columns: tuple[ColumnReport, ...]
    rows_left_out: int
    bad_rows: tuple[BadRow, ...]

    def to_json(self) -> dict[str, Any]:
        plain: dict[str, Any] = msgspec.json.decode(msgspec.json.encode(self))
        return plain

    def problems(self) -> list[str]:
        """A few lines for the owner's log; none if everything was read."""
        problems = [f"Left out: {row}" for row in self.bad_rows[:_MAX_LOGGED]]
        if self.rows_left_out > _MAX_LOGGED:
            problems.append(f"In all, {self.rows_left_out:,} lines were left out.")
        for column in self.columns:
            if cells := column.unreadable[:_MAX_LOGGED]:
                examples = ", ".join(f"{shown(cell.value)} on line {cell.line}" for cell in cells)
                more = f" and {column.text - len(cells):,} more" if column.text > len(cells) else ""
                problems.append(
                    f"Column {shown(column.name)} has cells that are not numbers, which numeric "
                    f"statistics treat as missing: {examples}{more}."
                )
            if cell := column.odd_date:
                problems.append(
                    f"Column {shown(column.name)} has dates such as {shown(cell.value)} on line "
                    f"{cell.line}. Filters put dates in order only if written as 2024-01-31."
                )
        return problems


def report_column(name: str, column: Column, lines: NDArray[np.int64]) -> ColumnReport:
    """`lines` holds the line number of each real row."""
    codes = column.codes[: len(lines)]
    blank = np.isnan(column.numbers[: len(lines)])
    text_rows = np.flatnonzero(blank & (codes != ABSENT))
    numbers = len(lines) - int(np.count_nonzero(blank))
    cells = tuple(
        BadCell(int(lines[row]), column.texts[int(codes[row]) - FIRST_TEXT][:200])
        for row in text_rows[:MAX_LISTED]
    )
    nearly = sum(bool(_NEARLY_A_NUMBER.fullmatch(cell.value)) for cell in cells)
    missing = len(lines) - numbers - len(text_rows)
    odd_date = next((cell for cell in cells if _OTHER_DATE.fullmatch(cell.value)), None)
    numeric = numbers >= len(text_rows) or (2 * nearly > len(cells) and not odd_date)
    unreadable = cells if numeric else ()
    return ColumnReport(name, numbers, len(text_rows), missing, unreadable, odd_date)
