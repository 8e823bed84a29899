"""Works out a file's dialect."""

from typing import BinaryIO

from tgdp.tables.cells import DecimalMark
from tgdp.tables.delimited import Dialect
from tgdp.tables.files import starts_with


def detect_dialect(stream: BinaryIO, decimal: DecimalMark | None) -> Dialect:
    if starts_with(stream, b"PAR1"):
        return Dialect(format="parquet")
    return Dialect(decimal=decimal or ".")
