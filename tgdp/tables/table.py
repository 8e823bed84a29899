"""A node's table in memory."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tgdp.errors import InputError
from tgdp.tables.cells import DecimalMark
from tgdp.tables.column import Column, ColumnBuilder
from tgdp.tables.frames import text_columns
from tgdp.tables.names import column_key, listed, shown

MIN_DEFAULT_CAPACITY = 1_000
MAX_CAPACITY = 10_000_000
MAX_CELLS = 200_000_000


class Table:
    """Named columns, each padded to the table's capacity. Immutable, so threads can share it.

    `present`, `numbers` and `positions` take a time set by capacity, and no cell can make them
    fail. `len`, indexing, `texts` and `to_pandas` show the real rows, for the owner's own code.
    """

    __slots__ = ("_by_key", "_names", "_present", "_rows")

    def __init__(self, columns: Mapping[str, Column], rows: int, capacity: int) -> None:
        self._names = tuple(columns)
        self._by_key = {column_key(name): column for name, column in columns.items()}
        self._rows = rows
        self._present = np.arange(capacity) < rows
        self._present.flags.writeable = False

    @classmethod
    def from_columns(cls, columns: Mapping[str, Any], capacity: int | None = None) -> "Table":
        """A table from lists, arrays or single values. None and NaN are missing."""
        cells = text_columns(columns)
        return build_table(tuple(cells), [list(cells.values())], ".", capacity)

    @classmethod
    def empty(cls) -> "Table":
        """The table of a node without data."""
        return cls({}, 0, MIN_DEFAULT_CAPACITY)

    @property
    def columns(self) -> tuple[str, ...]:
        return self._names

    @property
    def capacity(self) -> int:
        return len(self._present)

    @property
    def present(self) -> NDArray[np.bool_]:
        """True for real rows, False for padding."""
        return self._present

    def has(self, column: str) -> bool:
        return column_key(column) in self._by_key

    def column(self, name: str) -> Column:
        if not self.has(name):
            raise InputError(f"No column is named {shown(name)}. Columns: {listed(self._names)}.")
        return self._by_key[column_key(name)]

    def numbers(self, column: str) -> NDArray[np.float64]:
        """Each cell's finite value; NaN where it has none, and for padding."""
        return self.column(column).numbers

    def positions(self, column: str, labels: Sequence[str]) -> NDArray[np.intp]:
        """For each row, the index of the first label that its cell matches, or -1."""
        return self.column(column).positions(labels)

    def __len__(self) -> int:
        return self._rows

    def __getitem__(self, column: str) -> NDArray[Any]:
        """A copy of the real rows: floats if most are numbers, else as `texts` gives them."""
        return self.column(column).values(self._rows)

    def texts(self, column: str) -> NDArray[Any]:
        """The real rows as strings, with None for missing and numbers in their shortest form."""
        return self.column(column).strings(self._rows)

    def __contains__(self, column: str) -> bool:
        return self.has(column)

    def to_pandas(self) -> Any:
        import pandas

        return pandas.DataFrame({name: self[name] for name in self._names})

    def __repr__(self) -> str:
        # Public facts only, since this may reach a log.
        return f"Table(columns={self._names}, capacity={self.capacity})"


def choose_capacity(rows: int, columns: int, capacity: int | None) -> int:
    """The owner's capacity if the rows fit it; by default, a power of ten that holds them."""
    limit = min(MAX_CAPACITY, MAX_CELLS // max(columns, 1))
    if capacity is None:
        if rows > limit:
            raise InputError(f"A table of {columns} columns holds at most {limit:,} rows.")
        return min(limit, max(MIN_DEFAULT_CAPACITY, 10 ** len(str(rows - 1))))
    if not isinstance(capacity, int | np.integer) or not 1 <= capacity <= limit:
        raise InputError(f"The capacity must be a whole number from 1 to {limit:,}.")
    if rows > capacity:
        raise InputError(
            f"The table has more rows than its capacity of {capacity:,}. "
            "Register it with a larger capacity."
        )
    return int(capacity)


def build_table(
    names: Sequence[str],
    batches: Iterable[Sequence[Sequence[str]]],
    decimal: DecimalMark,
    capacity: int | None,
) -> Table:
    """A table from batches of rows, each given as one list of cells for each name."""
    builders = {name: ColumnBuilder(decimal) for name in names}
    rows = 0
    for batch in batches:
        rows += len(batch[0]) if batch else 0
        choose_capacity(rows, len(names), capacity)  # stop reading as soon as it cannot fit
        for builder, cells in zip(builders.values(), batch, strict=True):
            builder.add(cells)
    capacity = choose_capacity(rows, len(names), capacity)
    # Popping frees each builder before the next column is padded.
    return Table({name: builders.pop(name).finish(capacity) for name in names}, rows, capacity)
