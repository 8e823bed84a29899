"""One column, parsed at load and padded, so that a query's work is sized by capacity alone."""

import re
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import filterfalse, repeat
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tgdp.tables.cells import (
    IDENTIFIER,
    DecimalMark,
    is_date,
    read_cell,
    trimmed,
    with_decimal_point,
)

PLAIN, ABSENT, FIRST_TEXT = 0, 1, 2

# The usual plain numbers, for which `float` agrees with `read_cell`.
_USUAL = r"[+-]?+(?:(?:[1-9][0-9]{0,14}+|0)(?:\.[0-9]*+)?+|\.[0-9]++)(?:[eE][+-]?+[0-9]{1,2}+)?+"
_UNUSUAL = re.compile(rf"\n(?! *+{_USUAL} *+\n)([^\n]*+)(?=\n)")
# Bit patterns from here up are NaNs, so no number's key is among them.
_TEXT_KEYS = 0x7FF8 << 48
_NO_KEY = 2**64 - 1
_REMEMBERED_CELLS = 50_000


@dataclass(frozen=True, slots=True, eq=False)
class Column:
    numbers: NDArray[np.float64]
    # PLAIN, ABSENT (missing, or padding), or FIRST_TEXT plus the cell's index in `texts`.
    codes: NDArray[np.unsignedinteger[Any]]
    # Distinct: the `dates` first and then the rest, each sorted, so that codes compare as texts do.
    texts: Sequence[str]
    dates: int

    def __post_init__(self) -> None:
        self.numbers.flags.writeable = self.codes.flags.writeable = False

    def rank(self, text: str) -> float:
        """The code of `text`; if no cell holds it, a value between its neighbours' codes."""
        wanted, beyond, count = (not is_date(text), text), (True, text + "\0"), len(self.texts)

        def entry(index: int) -> tuple[bool, str]:
            return (index >= self.dates, self.texts[index]) if index < count else beyond

        # Searching the whole capacity takes as many steps for one distinct text as for many.
        index = bisect_left(range(len(self.codes)), wanted, key=entry)
        return FIRST_TEXT + index - 0.5 * (entry(index) != wanted)

    def comparable_with(self, text: str) -> NDArray[np.bool_]:
        """Dates are ordered among dates only, since 31/01/2024 would sort in the wrong place."""
        others = self.codes >= FIRST_TEXT + self.dates
        return (self.codes >= FIRST_TEXT) & ~others if is_date(text) else others

    def positions(self, labels: Sequence[str]) -> NDArray[np.intp]:
        """For each cell, the index of the first label that it matches, or -1."""
        # Each label has two keys, as a number and as text; _NO_KEY pads to a power of two.
        wanted = np.full(1 << (2 * len(labels)).bit_length(), _NO_KEY, np.uint64)
        for index, label in enumerate(labels):
            number, text = read_cell(label)
            if text is None:
                wanted[2 * index] = np.float64(number).view(np.uint64)
            rank = self.rank(trimmed(label))
            wanted[2 * index + 1] = _TEXT_KEYS + int(rank) if rank % 1 == 0 else _NO_KEY
        order = np.argsort(wanted, kind="stable")

        plain = self.codes == PLAIN
        keys = self.numbers.view(np.uint64) * plain
        keys += (self.codes + np.uint64(_TEXT_KEYS)) * ~plain
        slots = _search(wanted[order], keys)
        found: NDArray[np.intp] = (order // 2 + 1)[slots] * (wanted[order][slots] == keys) - 1
        return found

    def values(self, rows: int) -> NDArray[Any]:
        """The first `rows` cells: as floats if most are plain numbers and none is an id."""
        mostly_numbers = np.sum(self.codes == PLAIN) >= np.sum(self.codes >= FIRST_TEXT)
        has_ids = any(text.isdecimal() and IDENTIFIER.match(text) for text in self.texts)
        return self.numbers[:rows].copy() if mostly_numbers and not has_ids else self.strings(rows)

    def strings(self, rows: int) -> NDArray[Any]:
        """The first `rows` cells as text, with None for missing."""
        numbers, codes = self.numbers[:rows], self.codes[:rows]
        cells: NDArray[Any] = np.array([None, None, *self.texts], object)[codes]
        plain = codes == PLAIN
        cells[plain] = [repr(number).removesuffix(".0") for number in numbers[plain].tolist()]
        return cells


def _search(ordered: NDArray[np.uint64], keys: NDArray[np.uint64]) -> NDArray[np.intp]:
    """`np.searchsorted`, without branches on the keys. `ordered` has a power-of-two length."""
    slots = np.zeros(len(keys), np.intp)
    step = len(ordered)
    while step := step // 2:
        slots += (ordered[step - 1 :][slots] < keys) * step
    return slots


class ColumnBuilder:
    """Reads a column in batches. The result is that of `read_cell` on each cell."""

    def __init__(self, decimal: DecimalMark) -> None:
        self._decimal = decimal
        self._numbers, self._codes = bytearray(), bytearray()
        self._code_of_text: dict[str | None, int] = {None: PLAIN, "": ABSENT}
        # Recent cells that `float` alone cannot read.
        self._number_of_cell: dict[str, float] = {}
        self._code_of_cell: dict[str, int] = {}

    def add(self, cells: Sequence[str]) -> None:
        """Append cells, none of which holds a line break."""
        numbers, codes = self._number_of_cell, self._code_of_cell
        if len(codes) > _REMEMBERED_CELLS:
            numbers.clear()
            codes.clear()
        if unseen := set(cells).difference(codes):
            joined = with_decimal_point("\n".join(unseen), self._decimal)
            for found in _UNUSUAL.findall(f"\n{joined}\n"):
                cell = with_decimal_point(found, self._decimal)
                numbers[cell], text = read_cell(cell, self._decimal)
                codes[cell] = self._code_of_text.setdefault(text, len(self._code_of_text))
        digits = cells if self._decimal == "." else [cell.replace(",", ".") for cell in cells]
        values = map(numbers.get, cells, digits) if numbers else digits
        self._numbers += np.fromiter(map(float, values), np.float64, len(cells)).tobytes()
        found_codes = map(codes.get, cells, repeat(PLAIN)) if codes else repeat(PLAIN)
        self._codes += np.fromiter(found_codes, np.uint32, len(cells)).tobytes()

    def finish(self, capacity: int) -> Column:
        ordered = sorted(filter(None, self._code_of_text))
        dates = list(filter(is_date, ordered))
        texts = [*dates, *filterfalse(is_date, ordered)]
        ranks = np.arange(FIRST_TEXT + len(texts), dtype=np.min_scalar_type(capacity + FIRST_TEXT))
        ranks[[self._code_of_text[text] for text in texts]] = ranks[FIRST_TEXT:].copy()

        numbers = np.full(capacity, np.nan)
        codes = np.full(capacity, ABSENT, ranks.dtype)
        read = np.frombuffer(self._numbers)
        np.add(read, 0.0, out=numbers[: len(read)])  # -0 becomes 0
        codes[: len(read)] = ranks[np.frombuffer(self._codes, np.uint32)]
        return Column(numbers, codes, texts, len(dates))
