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

NUMBER = r"[+-]?+(?:[0-9]++\.?+[0-9]*+|\.[0-9]++)(?:[eE][+-]?+[0-9]++)?+"

# NUL, and the surrogates that stand for undecodable bytes.
NOT_TEXT = re.compile("[\0\ud800-\udfff]")

# Digits that a float would not give back: a leading zero, or a very long integer.
IDENTIFIER = re.compile(r"[+-]?(?:0[0-9]|[0-9]{16,}+$)")
_NUMBER = re.compile(NUMBER)
_THOUSANDS = re.compile(r"[+-]?[1-9][0-9]{0,2}([, '\u2019])[0-9]{3}(?:\1[0-9]{3})*(?:\.[0-9]*)?")
_ACCOUNTING_NEGATIVE = re.compile(r"\(([0-9][0-9.,]*+)\)|([0-9][0-9.,]*+)-")
_ODD_SPACE = re.compile("\r\n|[\r\n\u00a0\u2009\u202f]")
_ISO_DATE = re.compile(r"[0-9]{4}-[0-9]{2}(?![0-9])")
_SWAP_MARKS = str.maketrans(".,", ",.")
_WIDE_DIGITS = {0x2212: "-"} | {ord(c) + 0xFEE0: c for c in "+-.,0123456789"}


def with_decimal_point(text: str, decimal: DecimalMark) -> str:
    return text if decimal == "." else text.translate(_SWAP_MARKS)


def readable(text: str) -> str:
    return NOT_TEXT.sub("\N{REPLACEMENT CHARACTER}", text)


def trimmed(cell: str) -> str:
    """A cell without padding, on one line, and with one spelling for spaces and accents."""
    text = cell.strip()
    if not text.isprintable():
        text = _ODD_SPACE.sub(" ", text)
    return unicodedata.normalize("NFC", text)


def read_cell(cell: str, decimal: DecimalMark = ".") -> tuple[float, str | None]:
    """The cell's finite value or NaN, and its text: None for a plain number, '' if missing."""
    text = trimmed(cell)
    if text in MISSING:
        return math.nan, ""
    digits = with_decimal_point(text if text.isascii() else text.translate(_WIDE_DIGITS), decimal)
    if negative := _ACCOUNTING_NEGATIVE.fullmatch(digits):
        digits = "-" + (negative[1] or negative[2])
    if thousands := _THOUSANDS.fullmatch(digits):
        digits = digits.replace(thousands[1], "")
    if not _NUMBER.fullmatch(digits):
        return TRUTH_VALUES.get(text.lower(), math.nan), text
    number = float(digits) + 0.0  # -0 becomes 0
    if not math.isfinite(number):
        return math.nan, text
    return number, text if negative or IDENTIFIER.match(digits) else None


def is_date(text: str) -> bool:
    """Whether the text starts with a year and month, as in 2024-01-31, and so sorts by time."""
    return _ISO_DATE.match(text) is not None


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
