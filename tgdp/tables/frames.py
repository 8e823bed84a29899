"""Turns Python values, data frames and Arrow arrays into text cells, as a CSV would hold them.

Every source then goes through one reader, so a frame and its file give the same table.
"""

import sys
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from tgdp.errors import InputError
from tgdp.tables.cells import readable, trimmed
from tgdp.tables.names import column_names, shown


def text_columns(source: Any) -> dict[str, list[str]]:
    """The cells of a data frame or a mapping of columns. A single value fills its column."""
    if hasattr(source, "reset_index") and hasattr(source, "columns"):
        named = [name for name in source.index.names if name is not None and name not in source]
        pairs = list((source.reset_index(named) if named else source).items())
    elif isinstance(source, Mapping):
        pairs = list(source.items())
    elif hasattr(source, "__arrow_c_stream__") and hasattr(source, "schema"):
        import pyarrow

        arrow = pyarrow.table(source)
        pairs = list(zip(arrow.column_names, arrow.columns, strict=True))
    else:
        raise InputError(
            f"A {type(source).__name__} is not a table. "
            "Give a path, a data frame, or a mapping from column names to values."
        )
    names = column_names(name for name, _ in pairs)
    columns = {name: _cells(name, values) for name, (_, values) in zip(names, pairs, strict=True)}
    lengths = {len(cells): name for name, cells in columns.items() if isinstance(cells, list)}
    if len(lengths) > 1:
        sizes = " and ".join(f"{shown(name)} has {rows}" for rows, name in lengths.items())
        raise InputError(f"Columns must have equally many values, but {sizes}.")
    rows = next(iter(lengths), 1)
    return {
        name: cells if isinstance(cells, list) else [cells] * rows
        for name, cells in columns.items()
    }


def _cells(name: str, values: Any) -> list[str] | str:
    if type(values).__module__.startswith("pyarrow"):
        return arrow_cells(values)
    if hasattr(values, "recordmask"):  # a masked array, whose hidden values become None
        values = values.tolist()
    if hasattr(values, "__array__"):
        array = np.asarray(values)
        if array.ndim > 1:
            raise InputError(f"Column {shown(name)} has {array.ndim} dimensions. Give it one.")
        if array.ndim == 0:
            return text_cell(array[()])
        if hasattr(values, "isna") and not isinstance(values.dtype, np.dtype):
            # numpy would turn nullable integers into floats, which lose digits.
            values = list(values)
        elif array.dtype.kind in "iu":
            return list(map(str, array.tolist()))
        else:
            values = array.tolist() if array.dtype == np.float64 else list(array)
    if isinstance(values, Sequence) and not isinstance(values, str | bytes):
        return list(map(text_cell, values))
    return text_cell(values)


def text_cell(value: Any) -> str:
    if isinstance(value, str):
        return trimmed(value if value.isprintable() else readable(value))
    if isinstance(value, float | np.floating):
        return "" if value != value else str(value).removesuffix(".0")
    if isinstance(value, bytes):
        return text_cell(value.decode(errors="replace"))
    pandas = sys.modules.get("pandas")
    if value is None or (pandas and (value is pandas.NA or value is pandas.NaT)):
        return ""
    if isinstance(value, np.datetime64):
        return text_cell(value.astype("datetime64[us]").item())
    if hasattr(value, "isoformat"):
        return str(value).removesuffix(" 00:00:00")
    if hasattr(value, "__iter__"):
        raise InputError(f"A cell holds a {type(value).__name__}. Give each value its own column.")
    return text_cell(str(value))


def arrow_cells(array: Any) -> list[str]:
    from pyarrow import compute, types

    kind = array.type
    if types.is_dictionary(kind):
        return arrow_cells(array.cast(kind.value_type))
    if types.is_string(kind) or types.is_large_string(kind):
        array = array.cast("large_binary")  # so that bad UTF-8 spoils one cell only
    elif types.is_integer(kind) or types.is_floating(kind) or types.is_temporal(kind):
        # Arrow writes a float32 with its own few digits, and dates that Python cannot hold.
        texts = array.cast("large_string")
        if not types.is_integer(kind):
            blank = "^-?nan$" if types.is_floating(kind) else r"( 00:00:00)?\.0+$| 00:00:00$"
            texts = compute.replace_substring_regex(texts, blank, "")
        return list(texts.fill_null("").to_pylist())
    return list(map(text_cell, array.to_pylist()))
