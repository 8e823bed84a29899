"""Opening a graph file: unpack it, decode it, and hand it to the reader of its format."""

import bz2
import gzip
import io
import lzma
import re
import zipfile
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any

from tgdp.errors import InputError
from tgdp.graph.edge_list import read_edge_list
from tgdp.graph.gml import read_gml
from tgdp.graph.markup import read_markup
from tgdp.graph.model import GraphBuilder, Malformed, TrustGraph
from tgdp.graph.node_link import read_node_link
from tgdp.graph.numbered import read_matrix_market, read_pace

MAX_BYTES = 1 << 30
MAX_EXPANSION = 200  # of a compressed file; real graphs reach about 50
_ALWAYS_ALLOWED = 1 << 22

Reader = Callable[[str, GraphBuilder], None]

# How each format opens, and the extension that promises it. Anything else is an edge list.
_FORMATS: list[tuple[str, str, Reader]] = [
    (r"%%MatrixMarket", ".mtx", read_matrix_market),
    (r"(c\b.*\n\s*)*+p[ \t]+[a-z]+[ \t]+\d+[ \t]+\d+\s", ".gr", read_pace),
    (r"((#|Creator|Version).*\n\s*)*+graph\s*\[", ".gml", read_gml),
    (r'\{\s*"', ".json", read_node_link),
]
_MARKUP = re.compile(rb"(\xef\xbb\xbf)?\s*<(\?xml|!--|!DOCTYPE|graphml|gexf)")


def read_file(path: Path, directed: bool) -> TrustGraph:
    builder = GraphBuilder(directed)
    try:
        _read(_unpack(path), {suffix.lower() for suffix in path.suffixes[-2:]}, builder)
        if not builder.number:
            raise Malformed("it names no users. List one edge on each line, such as: ann bob")
        return builder.build()
    except Malformed as error:
        raise InputError(f"{path}: {error}") from None
    except OSError as error:
        raise InputError(f"Cannot read the graph {path}: {error.strerror or error}.") from None


def _read(content: bytes, suffixes: set[str], builder: GraphBuilder) -> None:
    if _MARKUP.match(content) or suffixes & {".graphml", ".gexf", ".xml"}:
        read_markup(content, builder)  # XML declares its own encoding
        return
    text = _decode(content)
    opening = text[:65536].lstrip()
    by_content = [read for start, _, read in _FORMATS if re.match(start, opening, re.IGNORECASE)]
    by_name = [read for _, suffix, read in _FORMATS if suffix in suffixes]
    [*by_content, *by_name, read_edge_list][0](text, builder)


def _decode(content: bytes) -> str:
    advice = "Save the file as UTF-8 text; in a spreadsheet, as CSV UTF-8."
    if b"\0" in content:
        raise Malformed(f"it holds NUL bytes, as UTF-16 and binary files do. {advice}")
    try:
        return io.TextIOWrapper(io.BytesIO(content), "utf-8-sig").read()
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise Malformed(f"this is not UTF-8. {advice}", line) from None


def _open_zip(packed: IO[bytes]) -> IO[bytes]:
    archive = zipfile.ZipFile(packed)
    files = [name for name in archive.namelist() if not re.search("/$|^__MACOSX/", name)]
    if len(files) != 1:
        raise Malformed(
            f"it is an archive of {len(files)} files, or a workbook. "
            "Unpack the graph, or save the sheet as CSV."
        )
    # zipfile unpacks the other methods without a bound on memory.
    if archive.getinfo(files[0]).compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise Malformed("the archive uses an unusual compression method. Unpack it first.")
    return archive.open(files[0])


_UNPACKERS: dict[bytes, Callable[[IO[bytes]], Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh[1-9]1AY&SY": bz2.open,
    rb"\xfd7zXZ\x00": lzma.open,
    rb"PK\x03\x04": _open_zip,
}


def _unpack(path: Path) -> bytes:
    with path.open("rb") as file:
        content = _read_at_most(file, MAX_BYTES)
    for magic, unpacker in _UNPACKERS.items():
        if re.match(magic, content):
            limit = min(MAX_BYTES, max(_ALWAYS_ALLOWED, MAX_EXPANSION * len(content)))
            try:
                with unpacker(io.BytesIO(content)) as file:
                    return _read_at_most(file, limit)
            except Malformed:
                raise
            except (OSError, EOFError, RuntimeError, ValueError, MemoryError, zlib.error,
                    lzma.LZMAError, zipfile.BadZipFile) as error:  # fmt: skip
                raise Malformed(f"it cannot be unpacked ({error}). Get a fresh copy.") from None
    return content


def _read_at_most(file: IO[bytes], limit: int) -> bytes:
    content = io.BytesIO()
    while chunk := file.read(1 << 20):
        content.write(chunk)
        if content.tell() > limit:
            raise Malformed(
                f"it holds more than {limit:,} bytes. The limit is {MAX_BYTES >> 30} GiB, and "
                f"{MAX_EXPANSION} times the size of a compressed file."
            )
    return content.getvalue()
