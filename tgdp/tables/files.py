"""Opens a table's file, compressed or not."""

import bz2
import gzip
import lzma
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, BinaryIO

from tgdp.errors import InputError

_DAMAGED = (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile)


@contextmanager
def open_table(path: Path) -> Iterator[BinaryIO]:
    """The file's uncompressed bytes. Any failure while it is open names the file."""
    try:
        if not path.is_file():
            raise InputError("There is no such file. Check the path.")
        with ExitStack() as stack:
            yield stack.enter_context(_uncompressed(stack.enter_context(path.open("rb"))))
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except _DAMAGED as error:
        raise InputError(f"{path}: The file cannot be read: {error}.") from None


def starts_with(stream: BinaryIO, magic: bytes) -> bool:
    start = stream.read(len(magic))
    stream.seek(0)
    return start == magic


def _uncompressed(file: BinaryIO) -> Any:
    if starts_with(file, b"\x1f\x8b"):
        return gzip.open(file)
    if starts_with(file, b"BZh"):
        return bz2.open(file)
    if starts_with(file, b"\xfd7zXZ"):
        return lzma.open(file)
    if starts_with(file, b"PK\x03\x04"):
        return _only_member(file)
    if starts_with(file, b"\x28\xb5\x2f\xfd"):
        raise InputError("Zstandard is not supported. Unpack the file, or use gzip, bzip2 or xz.")
    return file


def _only_member(file: BinaryIO) -> Any:
    try:
        archive = zipfile.ZipFile(file)
        names = [n for n in archive.namelist() if not (n.endswith("/") or n.startswith("__MACOSX"))]
        if len(names) == 1:
            return archive.open(names[0])
    except (RuntimeError, UnicodeError):
        raise InputError("The archive is encrypted, damaged or unusual. Unpack it.") from None
    raise InputError("This is a workbook, or an archive of several files. Save one table as CSV.")
