"""Reads each option of a query from whatever a user or an untrusted coordinator gave."""

import csv
import math
from collections.abc import Callable, Iterable, Mapping
from decimal import Decimal
from functools import partial
from itertools import islice
from numbers import Integral, Real
from reprlib import repr as shown
from typing import Any

from tgdp.accounting import exact_decimal
from tgdp.errors import InputError

MAX_DIMENSION = 10_000_000
MAX_CELLS = 10_000  # of a statistic over a table: bins or columns, times groups
MAX_ROUNDS = 1_000_000
MAX_NAME = 200
MAX_WHERE = 10_000
# Far enough inside float64 that a variance's squared error is still finite.
LARGEST, SMALLEST = 1e50, 1e-50


def read_number(value: object, name: str) -> float:
    if isinstance(value, bool) or not isinstance(value, Real | Decimal | str):
        raise InputError(f"{name} must be a number, not {shown(value)}")
    try:
        number = float(value)
    except (ValueError, OverflowError):
        number = math.nan
    if not abs(number) <= LARGEST:
        raise InputError(f"{name} must be a number within ±{LARGEST:g}, not {shown(value)}")
    return number + 0.0  # minus zero would give one query two spellings


def read_positive(value: object, name: str) -> float:
    number = read_number(value, name)
    if number < SMALLEST:
        raise InputError(f"{name} must be above 0 (at least {SMALLEST:g}), not {number:g}")
    return number


def _share(value: object, name: str) -> float:
    number = read_number(value, name)
    if not 1e-6 <= number <= 1 - 1e-6:
        raise InputError(f"{name} must be between 0 and 1 (0.000001 to 0.999999), not {number:g}")
    return number


def read_whole(value: object, name: str, most: int) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or not 1 <= int(value) <= most:
        raise InputError(f"{name} must be a whole number from 1 to {most:,}")
    return int(value)


def _decimal(value: Any, name: str, least: str, most: str) -> Decimal:
    number = exact_decimal(value, name)
    if not Decimal(least) <= number <= Decimal(most):
        raise InputError(f"{name} must be from {least} to {most}, not {number}")
    return number


def read_text(value: object, name: str, longest: int = MAX_NAME) -> str:
    if not isinstance(value, str) or not 0 < len(value.strip()) <= longest:
        raise InputError(f"{name} must be text of 1 to {longest:,} characters, not {shown(value)}")
    text = value.strip()
    if any("\ud800" <= character <= "\udfff" for character in text):
        raise InputError(f"{name} is not valid Unicode: {shown(value)}")
    return text


def read_items(value: object, name: str) -> list[object]:
    """A list, or one line of CSV."""
    if isinstance(value, str):
        try:
            return list(next(csv.reader([value], skipinitialspace=True, strict=True)))
        except csv.Error as error:
            raise InputError(f"{name} must be separated by commas, as in CSV: {error}") from None
    if not isinstance(value, Iterable) or isinstance(value, Mapping | bytes | set | frozenset):
        raise InputError(f"{name} must be a list, not {shown(value)}")
    return list(islice(value, MAX_CELLS + 1))


def read_names(value: object, name: str) -> tuple[str, ...]:
    items = read_items(value, name)
    if not 1 <= len(items) <= MAX_CELLS:
        raise InputError(f"{name} must list 1 to {MAX_CELLS:,} names")
    names = tuple(
        read_text(str(item) if isinstance(item, Real) else item, f"each of {name}")
        for item in items
    )
    if len(set(names)) < len(names):
        raise InputError(f"{name} lists a name twice; give each once")
    return names


def read_bounds(value: object, name: str) -> tuple[float, float]:
    items = read_items(value, name)
    if len(items) != 2:
        raise InputError(f"{name} must be two numbers, low and high")
    low, high = (read_number(item, f"each of {name}") for item in items)
    if high - low < SMALLEST:
        raise InputError(f"{name} must have low below high, not {low:g} and {high:g}")
    return low, high


def _unit(value: object, name: str) -> str:
    if not isinstance(value, str) or value not in ("node", "row"):
        raise InputError(f"{name} must be node or row, not {shown(value)}")
    return value


READERS: dict[str, Callable[[object, str], object]] = {
    "columns": read_names,
    "epsilon": partial(_decimal, least="1e-30", most="1e6"),
    "delta": partial(_decimal, least="1e-30", most="0.5"),
    "bounds": read_bounds,
    "fill": read_number,
    "where": partial(read_text, longest=MAX_WHERE),
    "by": read_text,
    "groups": read_names,
    "bins": partial(read_whole, most=MAX_CELLS),
    "categories": read_names,
    "q": _share,
    "clip": read_positive,
    "unit": _unit,
    "confidence": _share,
    "function": read_text,
    "dimension": partial(read_whole, most=MAX_DIMENSION),
    "rounds": partial(read_whole, most=MAX_ROUNDS),
}
