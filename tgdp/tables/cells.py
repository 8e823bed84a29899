"""How one cell is read. Nothing here looks at a second cell.

A cell is missing, or a plain number, or text. Text may have a numeric value too: `007` adds up as
7, yet as a label it is not `7`.
"""

import math
import re
import unicodedata
from collections.abc import Iterable
from typing import Literal

from tgdp.errors import InputError
from tgdp.tables.names import shown

DecimalMark = Literal[".", ","]

MISSING = ("", "?")
TRUTH_VALUES = {"true": 1.0, "false": 0.0}

# A float identifies these: no leading zero, no integer too long for it, no overflow.
PLAIN_NUMBER = (
    r"[+-]?+(?:(?:[1-9][0-9]{0,14}+|0)(?:\.[0-9]*+)?+|\.[0-9]++)(?:[eE][+-]?+[0-9]{1,2}+)?+"
)
NUMBER = r"[+-]?+(?:[0-9]++\.?+[0-9]*+|\.[0-9]++)(?:[eE][+-]?+[0-9]++)?+"

_PLAIN_NUMBER = re.compile(PLAIN_NUMBER)
_NUMBER = re.compile(NUMBER)
_THOUSANDS = re.compile(
    r"[+-]?[1-9][0-9]{0,2}([, '\u00a0\u2009\u202f\u2019])[0-9]{3}(?:\1[0-9]{3})*(?:\.[0-9]*)?"
)
_SWAP_MARKS = str.maketrans(".,", ",.")


def with_decimal_point(text: str, decimal: DecimalMark) -> str:
    return text if decimal == "." else text.translate(_SWAP_MARKS)


def trimmed(cell: str) -> str:
    """A cell without padding, on one line, with each accented letter in one spelling."""
    text = cell.strip().replace("\r\n", " ").replace("\n", " ").replace("\r", " ")
    return unicodedata.normalize("NFC", text)


def read_cell(cell: str, decimal: DecimalMark = ".") -> tuple[float, str | None]:
    """The cell's finite value or NaN, and its text: None for a plain number, '' if missing."""
    text = trimmed(cell)
    if text in MISSING:
        return math.nan, ""
    digits = with_decimal_point(text, decimal).replace("\N{MINUS SIGN}", "-")
    if thousands := _THOUSANDS.fullmatch(digits):
        digits = digits.replace(thousands[1], "")
    if not _NUMBER.fullmatch(digits):
        return TRUTH_VALUES.get(text.lower(), math.nan), text
    number = float(digits) + 0.0  # -0 becomes 0
    if _PLAIN_NUMBER.fullmatch(digits):
        return number, None
    return number if math.isfinite(number) else math.nan, text


def label_key(label: str) -> float | str:
    """What two labels have in common if they match the same cells."""
    number, text = read_cell(label)
    return number if text is None else text


def check_labels(labels: Iterable[str]) -> None:
    """Refuse a label that could match no row: one that means missing, or repeats another."""
    seen: dict[float | str, str] = {}
    for label in labels:
        key = label_key(label)
        if key == "":
            raise InputError(f"{shown(label)} marks a missing cell, which matches no label.")
        if key in seen:
            raise InputError(
                f"The labels {shown(seen[key])} and {shown(label)} match the same cells. Drop one."
            )
        seen[key] = label
