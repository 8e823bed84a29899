"""Reads CSV and TSV under a fixed dialect.

One line is one row, whatever its neighbours hold. A quote therefore never spans lines: if it did,
a stray one would swallow other people's rows.
"""

import csv
import io
import re
from collections.abc import Callable, Iterator, Sequence
from itertools import chain, repeat
from typing import BinaryIO, Literal, NoReturn

import msgspec

from tgdp.errors import InputError
from tgdp.tables.cells import NOT_TEXT, DecimalMark, readable
from tgdp.tables.names import column_names, shown

Separator = Literal[",", ";", "\t", "|"]

# In characters. Within the csv module's own limit on a cell, so that it never applies.
MAX_LINE = 131_072

# Matches every empty row, whatever the separator, and a few others.
_MAYBE_EMPTY = re.compile(r'\n(?:[,;|"]|[^\S\n])*+\n')


class Dialect(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """How a file is read. Only `format` matters for Parquet."""

    format: Literal["csv", "parquet"] = "csv"
    separator: Separator = ","
    decimal: DecimalMark = "."
    header_line: int = 1


class BadRow(msgspec.Struct, frozen=True):
    """A line that was left out."""

    line: int
    cause: str
    text: str

    def __str__(self) -> str:
        return f"Line {self.line} ({shown(self.text)}) {self.cause}."


def refuse(row: BadRow) -> NoReturn:
    raise InputError(str(row))


# The rows' line numbers, and one list of cells for each column.
Batch = tuple[Sequence[int], list[list[str]]]


def line_blocks(stream: BinaryIO) -> Iterator[list[str]]:
    """The file's lines, a block at a time. One that is too long is cut, but stays too long."""
    stream.seek(0)
    text = io.TextIOWrapper(stream, encoding="utf-8-sig", errors="surrogateescape")
    rest = ""
    try:
        while block := text.read(2 * MAX_LINE):
            *lines, rest = (rest + block).split("\n")
            rest = rest[: MAX_LINE + 1]
            if lines:
                yield lines
    finally:
        if not text.closed:
            text.detach()
    if rest:
        yield [rest]


def split_line(line: str, separator: str) -> list[str] | str:
    """The line's cells, or why it has none."""
    if NOT_TEXT.search(line):
        return "is not UTF-8 text. Save the file as CSV in UTF-8"
    if len(line) > MAX_LINE:
        return f"is longer than {MAX_LINE:,} characters. Shorten it"
    rows = _csv_rows([line], separator)
    if len(rows) == 1:
        return (
            "opens a quote and does not close it. Close the quote; "
            "if a cell holds line breaks, remove them or save the table as Parquet"
        )
    return rows[0]


def _csv_rows(lines: list[str], separator: str) -> list[list[str]]:
    """One row a line and then an empty one; fewer if a quote stays open at the end of a line."""
    return list(csv.reader([*lines, ""], delimiter=separator, skipinitialspace=True))


class DelimitedReader:
    def __init__(
        self, stream: BinaryIO, dialect: Dialect, on_bad_row: Callable[[BadRow], None]
    ) -> None:
        self._separator = dialect.separator
        self._on_bad_row = on_bad_row
        self._line = dialect.header_line
        blocks = line_blocks(stream)
        skip = self._line - 1
        for lines in blocks:
            if skip < len(lines):
                break
            skip -= len(lines)
        else:
            raise InputError(f"The file ends before its header, on line {self._line}.")
        self._blocks = chain([lines[skip + 1 :]], blocks)
        headings = split_line(lines[skip], self._separator)
        if isinstance(headings, str):
            refuse(BadRow(self._line, headings, lines[skip]))
        self._width = len(headings)
        # Columns without a name, such as a data frame's index, are left out.
        self._named = [index for index, name in enumerate(headings) if name.strip()]
        self.columns = column_names(headings[index] for index in self._named)

    def __iter__(self) -> Iterator[Batch]:
        for lines in self._blocks:
            numbered = range(self._line + 1, self._line + 1 + len(lines))
            self._line += len(lines)
            cells = self._all_at_once(lines)
            kept, cells = self._one_by_one(numbered, lines) if cells is None else (numbered, cells)
            if kept:
                yield kept, [cells[index :: self._width] for index in self._named]

    def _all_at_once(self, lines: list[str]) -> list[str] | None:
        """A faster `_one_by_one`, for a block in which every line is a good row."""
        text = "\n".join(["", *lines, ""])
        suspect = NOT_TEXT.search(text) if "\0" in text or not text.isascii() else None
        if suspect or _MAYBE_EMPTY.search(text) or max(map(len, lines), default=0) > MAX_LINE:
            return None
        if '"' not in text:
            widths = {count + 1 for count in set(map(str.count, lines, repeat(self._separator)))}
            cells = self._separator.join(lines).split(self._separator)
            return cells if widths == {self._width} else None
        try:
            *rows, last = _csv_rows(lines, self._separator)
        except csv.Error:
            return None
        if last or len(rows) != len(lines) or set(map(len, rows)) != {self._width}:
            return None
        return list(chain.from_iterable(rows))

    def _one_by_one(self, numbers: range, lines: list[str]) -> tuple[Sequence[int], list[str]]:
        kept: list[int] = []
        cells: list[str] = []
        for number, line in zip(numbers, lines, strict=True):
            row = self._row(line)
            if isinstance(row, str):
                self._on_bad_row(BadRow(number, row, readable(line[:200])))
            elif row:
                kept.append(number)
                cells += row
        return kept, cells

    def _row(self, line: str) -> list[str] | str:
        """The line's cells (none for an empty row), or why it is left out."""
        row = split_line(line, self._separator)
        if isinstance(row, str):
            return row
        if not any(map(str.strip, row)):
            return []
        if len(row) != self._width:
            return (
                f"has {len(row)} cell{'s' * (len(row) > 1)} where the header has {self._width}. "
                f"Give it one for each column, quoting any that holds {self._separator!r}, "
                "or remove the line"
            )
        return row
