"""Reads Parquet. pyarrow is large, so it is imported only here, and only when needed."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO

from tgdp.errors import InputError
from tgdp.tables.delimited import Batch
from tgdp.tables.frames import arrow_cells
from tgdp.tables.names import column_names

_BATCH_CELLS = 100_000


class ParquetReader:
    def __init__(self, stream: BinaryIO) -> None:
        from pyarrow import parquet, types

        with _refusing_damage():
            self._file = parquet.ParquetFile(stream)
            # Lists and records have no single value, and pandas' unnamed index is not data.
            self._fields = [
                field.name
                for field in self._file.schema_arrow
                if not types.is_nested(field.type) and not field.name.startswith("__index_level_")
            ]
        self.columns = column_names(self._fields)

    def __iter__(self) -> Iterator[Batch]:
        size = _BATCH_CELLS // max(len(self._fields), 1)
        end = 1
        with _refusing_damage():
            for batch in self._file.iter_batches(size, columns=self._fields, use_threads=False):
                start, end = end, end + len(batch)
                yield range(start, end), [arrow_cells(batch[name]) for name in self._fields]


@contextmanager
def _refusing_damage() -> Iterator[None]:
    from pyarrow import ArrowException

    try:
        yield
    except (ArrowException, UnicodeError) as error:
        raise InputError(f"The Parquet file is damaged ({error}). Save it again.") from None
