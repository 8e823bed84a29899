"""Splits everyone's rows among their owners, for a local cluster or a simulation."""

import csv
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tgdp.errors import InputError
from tgdp.tables.cells import DecimalMark, trimmed
from tgdp.tables.delimited import MAX_LINE, Dialect
from tgdp.tables.frames import text_cell, text_columns
from tgdp.tables.names import column_key, listed, shown
from tgdp.tables.registration import Registration, open_strictly
from tgdp.tables.table import Table, build_table, choose_capacity

Cells = dict[str, list[str]]


class Split:
    """`users` are those given, then the `strangers` ids that only the table has."""

    def __init__(
        self, cells: Cells, decimal: DecimalMark, rows: Mapping[str, list[int]], strangers: int
    ) -> None:
        self._cells = cells
        self._decimal = decimal
        self._rows = rows
        self.users = tuple(rows)
        self.strangers = strangers
        self.columns = tuple(cells)

    def table(self, user: str) -> Table:
        return build_table(self.columns, [self._cells_of(user)], self._decimal, None)

    def capacity(self, user: str) -> int:
        """The capacity of the user's table, without building it."""
        return choose_capacity(len(self._rows[user]), len(self.columns), None)

    def write(self, user: str, path: str | os.PathLike[str]) -> Registration:
        """Save the user's rows as a CSV that only its owner can read."""
        target = Path(path).absolute()
        target.touch(0o600)
        with target.open("w", encoding="utf-8", newline="") as file:
            writer = csv.writer(file, lineterminator="\n")
            writer.writerow(self.columns)
            for row in zip(*self._cells_of(user), strict=True):
                # An empty line would not be read as a row.
                length = writer.writerow(row if any(map(str.strip, row)) else ["?"] * len(row))
                if length > MAX_LINE:
                    raise InputError(
                        f"A row of {shown(user)} is longer than {MAX_LINE:,} characters. "
                        "Remove or shorten its largest cells."
                    )
        return Registration(
            path=str(target),
            dialect=Dialect(decimal=self._decimal),
            columns=self.columns,
            capacity=self.capacity(user),
        )

    def whole(self) -> tuple[Table, NDArray[np.intp]]:
        """All rows in one table, and each row's index into `users`; -1 for padding."""
        table = build_table(self.columns, [list(self._cells.values())], self._decimal, None)
        owners = np.full(table.capacity, -1, np.intp)
        for index, rows in enumerate(self._rows.values()):
            owners[rows] = index
        return table, owners

    def _cells_of(self, user: str) -> list[list[str]]:
        return [[cells[row] for row in self._rows[user]] for cells in self._cells.values()]


def split_table(
    source: Any,
    users: Sequence[str],
    id_column: str = "id",
    *,
    decimal: str | None = None,
    header_line: int | None = None,
) -> Split:
    """`source` is a path or a data frame with an id column, or `{user: columns}`."""
    mark: DecimalMark = "."
    if isinstance(source, str | os.PathLike):
        with open_strictly(source, decimal, header_line) as (dialect, reader):
            mark = dialect.decimal
            cells: Cells = {name: [] for name in reader.columns}
            lines: list[int] = []
            for numbers, batch in reader:
                lines += numbers
                choose_capacity(len(lines), len(cells), None)
                for column, more in zip(cells.values(), batch, strict=True):
                    column += more
        owned = _rows_by_id(cells, id_column, "Line", lines)
    elif isinstance(source, Mapping) and all(map(_is_table, source.values())):
        cells, owned = _stack(source)
    else:
        cells = text_columns(source)
        owned = _rows_by_id(cells, id_column, "Row", None)

    rows: dict[str, list[int]] = {user: [] for user in users}
    known = len(rows)
    by_spelling = {_spelling(user, "."): user for user in users}
    for name, indices in owned.items():
        user = name if name in rows else by_spelling.get(_spelling(name, mark), name)
        rows[user] = sorted(rows.get(user, []) + indices)
    strangers = len(rows) - known
    if strangers == len(owned):
        raise InputError(
            f"The table and the graph have no id in common. The table has {listed(owned, 5)}; "
            f"the graph has {listed(users, 5)}. Name the column that holds the graph's names "
            "with --id-column."
        )
    return Split(cells, mark, rows, strangers)


def _spelling(name: str, decimal: DecimalMark) -> str:
    """A program that holds ids as floats writes 1 as 1.0. No other spelling is the same id."""
    whole = name.removesuffix(f"{decimal}0")
    return whole if whole.removeprefix("-").isdecimal() else trimmed(name)


def _is_table(value: object) -> bool:
    return isinstance(value, Mapping) or hasattr(value, "columns")


def _rows_by_id(
    cells: Cells, id_column: str, unit: str, lines: Sequence[int] | None
) -> dict[str, list[int]]:
    by_key = {column_key(name): column for name, column in cells.items()}
    if column_key(id_column) not in by_key:
        raise InputError(
            f"No column is named {shown(id_column)}. Use --id-column to say which of these "
            f"holds each row's user: {listed(cells)}."
        )
    owned: dict[str, list[int]] = {}
    for row, name in enumerate(map(trimmed, by_key[column_key(id_column)])):
        if not name:
            raise InputError(
                f"{unit} {lines[row] if lines else row + 1} has no {shown(id_column)}. "
                "Say which user owns it, or remove it."
            )
        owned.setdefault(name, []).append(row)
    return owned


def _stack(tables: Mapping[Any, Any]) -> tuple[Cells, dict[str, list[int]]]:
    """Users' tables end to end. A column that a user lacks is missing in that user's rows."""
    names: dict[str, str] = {}
    cells: Cells = {}
    owned: dict[str, list[int]] = {}
    end = 0
    for user, table in tables.items():
        columns = text_columns(table)
        start, end = end, end + max(map(len, columns.values()), default=0)
        owned.setdefault(text_cell(user), []).extend(range(start, end))
        for name, values in columns.items():
            column = cells.setdefault(names.setdefault(column_key(name), name), [])
            column += [""] * (start - len(column)) + values
    for column in cells.values():
        column += [""] * (end - len(column))
    return cells, owned
