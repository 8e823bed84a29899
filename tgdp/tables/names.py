"""Column names, which are public, and the quoting of users' text in messages."""

import re
import unicodedata
from collections.abc import Iterable

from tgdp.errors import InputError

MAX_COLUMNS = 5_000
MAX_NAME_LENGTH = 256

_CONTROL = re.compile("[\0-\x1f\x7f-\x9f\ud800-\udfff]")


def column_key(name: str) -> str:
    """What two spellings of one column name have in common."""
    return unicodedata.normalize("NFC", " ".join(name.split())).casefold()


def column_names(headings: Iterable[object]) -> tuple[str, ...]:
    """The headings without padding, refusing any that a query could not tell apart."""
    names: dict[str, str] = {}
    for heading in headings:
        name = " ".join(str(heading).replace("\ufeff", "").split())
        if not 0 < len(name) <= MAX_NAME_LENGTH or _CONTROL.search(name):
            raise InputError(
                f"{shown(name)} cannot name a column. "
                f"Use 1 to {MAX_NAME_LENGTH} printable characters."
            )
        if column_key(name) in names:
            raise InputError(f"Two columns are named {shown(name)}, ignoring case. Rename one.")
        if len(names) == MAX_COLUMNS:
            raise InputError(f"A table has at most {MAX_COLUMNS:,} columns. Remove some.")
        names[column_key(name)] = name
    return tuple(names.values())


def shown(text: str) -> str:
    """Text for a message: short, quoted, and with control characters escaped."""
    return repr(text if len(text) <= 60 else text[:57] + "...")


def listed(texts: Iterable[str], limit: int = 12) -> str:
    first = [shown(text) for text, _ in zip(texts, range(limit + 1), strict=False)]
    return ", ".join(first[:limit]) + (", ..." if len(first) > limit else "") or "none"
