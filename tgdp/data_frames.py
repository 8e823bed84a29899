"""Rows as a data frame. pandas is optional, so it loads only here."""

from collections.abc import Sequence
from typing import Any

from tgdp.errors import InputError


def data_frame(rows: Sequence[Sequence[Any]], columns: Sequence[str]) -> Any:
    """The first column becomes the index."""
    try:
        import pandas
    except ImportError:
        raise InputError("a data frame needs pandas: pip install pandas") from None
    return pandas.DataFrame(rows, columns=columns).set_index(columns[0])
