"""Registering a table, while its owner is there to ask, and loading it later, when they are not."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO, Literal

import msgspec
import numpy as np

from tgdp.errors import InputError
from tgdp.tables.delimited import BadRow, DelimitedReader, Dialect, refuse
from tgdp.tables.detection import detect_dialect
from tgdp.tables.files import open_table
from tgdp.tables.names import column_key, listed
from tgdp.tables.parquet import ParquetReader
from tgdp.tables.report import MAX_LISTED, Report, report_column
from tgdp.tables.table import Table, build_table, choose_capacity

Reader = DelimitedReader | ParquetReader


class Registration(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """All that is fixed about a table. Its columns and capacity are public."""

    version: Literal[1] = 1
    path: str
    dialect: Dialect
    columns: tuple[str, ...]
    capacity: int


def register_table(
    path: str | os.PathLike[str],
    *,
    capacity: int | None = None,
    decimal: str | None = None,
    header_line: int | None = None,
) -> Registration:
    """Fix how a file is read. Anything ambiguous or malformed is refused, with its line."""
    with open_strictly(path, decimal, header_line) as (dialect, reader):
        rows = 0
        for lines, _ in reader:
            rows += len(lines)
            choose_capacity(rows, len(reader.columns), capacity)
        return Registration(
            path=str(Path(path).expanduser().absolute()),
            dialect=dialect,
            columns=reader.columns,
            capacity=choose_capacity(rows, len(reader.columns), capacity),
        )


def load_table(registration: Registration) -> tuple[Table, Report]:
    """Read the file as it is now. A bad row is left out and reported, and affects no other.

    The report, and the message of any InputError, are for the owner only.
    """
    bad_rows: list[BadRow] = []
    left_out = 0
    line_numbers = [np.empty(0, np.int64)]

    def leave_out(row: BadRow) -> None:
        nonlocal left_out
        left_out += 1
        if left_out <= MAX_LISTED:
            bad_rows.append(row)

    def batches(reader: Reader, order: list[int]) -> Iterator[list[list[str]]]:
        for lines, cells in reader:
            line_numbers.append(np.array(lines, np.int64))
            yield [cells[index] for index in order]

    names, dialect = registration.columns, registration.dialect
    with open_table(Path(registration.path)) as stream:
        reader = _reader(stream, dialect, leave_out)
        found = {column_key(name): index for index, name in enumerate(reader.columns)}
        keys = list(map(column_key, names))
        if found.keys() != set(keys):
            raise InputError(
                f"The columns were {listed(names)} and are now {listed(reader.columns)}. "
                "Restore the header, or register the table again."
            )
        order = [found[key] for key in keys]
        table = build_table(names, batches(reader, order), dialect.decimal, registration.capacity)
    lines = np.concatenate(line_numbers)
    columns = tuple(report_column(name, table.column(name), lines) for name in names)
    return table, Report(len(table), table.capacity, columns, left_out, tuple(bad_rows))


def read_table(source: Any, *, decimal: str | None = None, header_line: int | None = None) -> Table:
    """A table from a path, a data frame or a mapping of columns, as strictly as at registration."""
    if not isinstance(source, str | os.PathLike):
        return Table.from_columns(source)
    with open_strictly(source, decimal, header_line) as (dialect, reader):
        return build_table(reader.columns, (cells for _, cells in reader), dialect.decimal, None)


@contextmanager
def open_strictly(
    path: str | os.PathLike[str], decimal: str | None, header_line: int | None
) -> Iterator[tuple[Dialect, Reader]]:
    """The file's dialect, and a reader that stops at the first bad row."""
    with open_table(Path(path).expanduser()) as stream:
        dialect = detect_dialect(stream, decimal, header_line)
        yield dialect, _reader(stream, dialect, refuse)


def _reader(stream: BinaryIO, dialect: Dialect, on_bad_row: Callable[[BadRow], None]) -> Reader:
    if dialect.format == "parquet":
        return ParquetReader(stream)
    return DelimitedReader(stream, dialect, on_bad_row)
