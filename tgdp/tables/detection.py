"""Works out a file's dialect, once, at registration. What is ambiguous is refused, not guessed."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from itertools import chain, islice, pairwise
from typing import BinaryIO, NamedTuple

from msgspec.structs import replace

from tgdp.errors import InputError
from tgdp.tables.cells import DecimalMark, read_cell
from tgdp.tables.delimited import (
    BadRow,
    DelimitedReader,
    Dialect,
    Separator,
    line_blocks,
    refuse,
    split_line,
)
from tgdp.tables.files import starts_with
from tgdp.tables.names import MAX_COLUMNS, column_key, shown

SAMPLE_LINES = 200

# Where two fit equally well, the earlier wins: cells hold commas more often than tabs.
_SEPARATORS: tuple[Separator, ...] = ("\t", ";", ",", "|")
_SAY_HEADER = "give the header's line with --header-line"
_SAY_DECIMAL = "Give the decimal mark with --decimal . or --decimal ,"
_NO_VALUE = ("", "?", "na", "n/a", "nan", "null")
_TOTAL = re.compile(r"\s*((grand |sub)?totals?|sum|summe|gesamt|average|mean)\s*:?\s*", re.I)


class _Line(NamedTuple):
    number: int
    cells: list[str]

    def filled(self) -> set[int]:
        return {index for index, cell in enumerate(self.cells) if cell}


def detect_dialect(stream: BinaryIO, decimal: str | None, header_line: int | None) -> Dialect:
    if decimal not in (None, ".", ","):
        raise InputError("The decimal mark must be '.' or ','.")
    if header_line is not None and header_line < 1:
        raise InputError("The header's line must be 1 or more.")
    # The last byte opens Parquet's first record, and tells it from a column named PAR1.
    if starts_with(stream, b"PAR1\x15"):
        return Dialect(format="parquet")

    sample = _sample(stream, header_line or 1)
    separator = _find_separator(sample)
    lines = _split(sample, separator)
    if not lines:
        raise InputError("The file has no header. Its first line should name the columns.")
    header = lines[0] if header_line else _find_header(lines)
    rows = lines[lines.index(header) + 1 :]
    if len(header.cells) == 1:
        separator = ";" if _only_decimal_commas(rows) else ","
    dialect = Dialect(separator=separator, header_line=header.number)

    marks = _DecimalEvidence()
    reader = DelimitedReader(stream, dialect, refuse)
    last = None
    for numbers, columns in reader:
        _refuse_repeated_header(reader.columns, numbers, columns)
        marks.add(numbers, columns)
        last = _Line(numbers[-1], [cells[-1] for cells in columns])
    if last and header_line is None:
        _refuse_units(rows)
        _refuse_totals(last)
    if decimal is None:
        decimal = marks.decide(separator)
    return replace(dialect, decimal=decimal)


def _sample(stream: BinaryIO, first: int) -> dict[int, str]:
    """The first lines that are not blank, by number."""
    lines = enumerate(chain.from_iterable(line_blocks(stream)), 1)
    return dict(
        islice(((n, line) for n, line in lines if n >= first and line.strip()), SAMPLE_LINES)
    )


def _split(sample: dict[int, str], separator: Separator) -> list[_Line]:
    lines = []
    for number, text in sample.items():
        cells = split_line(text, separator)
        if isinstance(cells, str):
            refuse(BadRow(number, cells, text))
        if len(cells) > MAX_COLUMNS:
            raise InputError(
                f"Line {number} has {len(cells):,} cells, and a table has at most "
                f"{MAX_COLUMNS:,} columns. Remove some."
            )
        lines.append(_Line(number, [cell.strip() for cell in cells]))
    return [line for line in lines if line.filled()]


def _find_separator(sample: dict[int, str]) -> Separator:
    """The one that cuts the most lines into equally many cells."""

    def agreeing(separator: Separator) -> int:
        rows = (split_line(text, separator) for text in sample.values())
        widths = Counter(len(row) for row in rows if isinstance(row, list) and len(row) > 1)
        return max(widths.values(), default=0)

    best = max(_SEPARATORS, key=agreeing)
    return best if agreeing(best) else ","


def _find_header(lines: list[_Line]) -> _Line:
    """The first line below any title. Column names are public, so a row must never pass for it."""
    widths = Counter(len(line.cells) for line in reversed(lines[len(lines) // 2 :]))
    width = max(widths, key=lambda width: (widths[width], width))
    start = next(i for i, line in enumerate(lines) if not _is_title(line, lines[i + 1 :], width))
    header, rows = lines[start], [row for row in lines[start + 1 :] if len(row.cells) == width]
    value = _value_in(header, rows)
    if value is not None and start > 0 and _value_in(lines[start - 1], []) is None:
        # The line above is the header after all; the reader will say which rows do not fit it.
        return lines[start - 1]
    if value is not None:
        raise InputError(
            f"Line {header.number} looks like a row, not a header: it holds {shown(value)}. Add a "
            f"line that names the columns or, if these are their names, {_SAY_HEADER}."
        )
    if start > 0 and rows and not _set_apart(lines[start - 1], header, rows):
        raise InputError(
            f"The header could be line {lines[start - 1].number} or line {header.number}. "
            f"Remove what is above the header, or {_SAY_HEADER}."
        )
    return header


def _is_title(line: _Line, below: list[_Line], width: int) -> bool:
    if len(line.cells) != width:
        return True
    below = [row for row in below[:10] if len(row.cells) == width]
    if not below:
        return False
    if line.cells[0].startswith("#") and _value_in(below[0], below[1:]) is None:
        return True
    # A spreadsheet pads its title with empty cells. Only an index column goes without a name.
    return bool(below[0].filled() - line.filled() - {0})


def _value_in(header: _Line, rows: list[_Line]) -> str | None:
    """A would-be name that looks like a value: a number, a date, or a cell of its own column."""
    names = header.cells
    rows = [row for row in rows if row.cells != names]
    numbered = [int(name) for name in names if name.isdecimal() and len(name) < 5]
    in_series = len(numbered) > 2 and all(b == a + 1 for a, b in pairwise(numbered))
    for index, name in enumerate(names):
        if in_series and name.isdecimal():
            continue
        if _is_number(name) or re.fullmatch(r"\d+[-/.]\d+[-/.]\d+", name):
            return name
        if name and any(row.cells[index : index + 1] == [name] for row in rows):
            return name
    return None


def _set_apart(above: _Line, header: _Line, rows: list[_Line]) -> bool:
    """Whether something shows that `header` is not just the first row under `above`."""
    if above.number < header.number - 1 or above.cells[0].startswith(("#", "sep=")):
        return True
    columns = zip(*(row.cells for row in rows), strict=True)
    numeric = [
        name for name, cells in zip(header.cells, columns, strict=True) if _mostly_numbers(cells)
    ]
    # A row could hold a missing value where the others hold numbers, and that is no name.
    return any(name.lower() not in (*_NO_VALUE, "-") for name in numeric)


def _is_number(cell: str) -> bool:
    return not (math.isnan(read_cell(cell)[0]) and math.isnan(read_cell(cell, ",")[0]))


def _mostly_numbers(cells: Sequence[str]) -> bool:
    return 2 * sum(map(_is_number, cells)) > len(cells)


def _only_decimal_commas(lines: list[_Line]) -> bool:
    """Whether the commas in a file of one column are all inside numbers."""
    split = [",".join(line.cells) for line in lines if len(line.cells) > 1]
    return bool(split) and all(map(_is_number, split))


def _refuse_repeated_header(
    names: Sequence[str], numbers: Sequence[int], columns: list[list[str]]
) -> None:
    if len(names) > 1 and names[-1] in columns[-1]:
        row = columns[-1].index(names[-1])
        if [column_key(cells[row]) for cells in columns] == list(map(column_key, names)):
            raise InputError(f"Line {numbers[row]} repeats the header. Remove it.")


def _refuse_units(rows: list[_Line]) -> None:
    """Refuse a first row without numbers that has words or dashes where other rows have numbers."""
    if len(rows) < 3 or any(map(_is_number, rows[0].cells)):
        return
    for first, *others in zip(*(row.cells for row in rows), strict=False):
        if first.lower() not in _NO_VALUE and _mostly_numbers(others):
            raise InputError(
                f"Line {rows[0].number} looks like units or a second header ({shown(first)}). "
                f"Remove it or, to read all lines as they are, {_SAY_HEADER}."
            )


def _refuse_totals(last: _Line) -> None:
    words = [cell for cell in last.cells if cell.strip() and not _is_number(cell)]
    if len(words) == 1 and _TOTAL.fullmatch(words[0]) and any(map(_is_number, last.cells)):
        raise InputError(
            f"Line {last.number} looks like a row of totals ({shown(words[0])}), which would count "
            f"everything twice. Remove it or, to read all lines as they are, {_SAY_HEADER}."
        )


def _cell_pattern(pattern: str) -> re.Pattern[str]:
    return re.compile(rf"\n *+([-+\N{{MINUS SIGN}}]?+{pattern}) *+(?=\n)")


class _DecimalEvidence:
    """The first cell that needs each decimal mark, and the first that either would read."""

    # As in 1,234: a fraction under one mark, and thousands under the other.
    _EITHER = r"[1-9][0-9]{{0,2}}[{mark}][0-9]{{3}}"
    _ONLY = (
        rf"(?!{_EITHER} *\n)"
        r"(?:[0-9]{{1,3}}(?:[{other} '\u00a0\u202f][0-9]{{3}})++|[0-9]*+)"
        r"[{mark}][0-9]++(?:[eE][+-]?[0-9]++)?"
    )

    def __init__(self) -> None:
        self._found: dict[tuple[str, str], str] = {}
        self._patterns = {
            (kind, mark): _cell_pattern(pattern.format(mark=mark, other=other))
            for kind, pattern in (("either", self._EITHER), ("only", self._ONLY))
            for mark, other in (".,", ",.")
        }

    def add(self, numbers: Sequence[int], columns: list[list[str]]) -> None:
        for cells in columns:
            text = "\n".join(["", *cells, ""])
            for (kind, mark), pattern in self._patterns.items():
                settled = ("only", mark) in self._found or (kind, mark) in self._found
                if not settled and mark in text and (match := pattern.search(text)):
                    line = numbers[text.count("\n", 0, match.start())]
                    self._found[kind, mark] = f"{shown(match[1])} on line {line}"

    def decide(self, separator: Separator) -> DecimalMark:
        point, comma = self._found.get(("only", ".")), self._found.get(("only", ","))
        if point and comma:
            raise InputError(
                f"Numbers use both decimal marks: {point} and {comma}. {_SAY_DECIMAL} and "
                "cells with the other mark will be read as text."
            )
        if point or comma:
            return "." if point else ","
        unclear = self._found.get(("either", ","))
        if separator != ",":
            unclear = unclear or self._found.get(("either", "."))
        if unclear:
            raise InputError(f"{unclear} could be a fraction or thousands. {_SAY_DECIMAL}")
        return "," if separator == ";" else "."
