"""Damaged and hostile files are read or refused, never a crash, and in bounded memory."""

import bz2
import gzip
import io
import lzma
import os
import random
import re
import tracemalloc
import zipfile

import pytest

from tgdp.errors import InputError
from tgdp.graph import read_graph

ROUNDS = int(os.environ.get("TGDP_FUZZ_ROUNDS", 200))


def zipped(content, method=zipfile.ZIP_DEFLATED):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        archive.writestr(zipfile.ZipInfo("edges.txt"), content, method)
    return packed.getvalue()


EDGES = b'source,target,weight\nann,bob,1.5\n"St Mary",ann,-2\ncy\n'
SAMPLES = {
    "g.csv": EDGES,
    "g.txt": b"# note\n1 2 {'weight': 2}\n2 3 -1\n3 \"a b\"\n4\n",
    "g.gr": b"c note\np ds 3 2\n1 2\n2 3\n",
    "g.mtx": b"%%MatrixMarket matrix coordinate real general\n3 3 2\n1 2 0.5\n2 3 -1\n",
    "g.gml": b'graph [ directed 1 node [ id 1 label "a&#98;" ] node [ id 2 label "b" ]\n'
    b"edge [ source 1 target 2 weight 3 ] ]",
    "g.json": b'{"directed": true, "nodes": [{"id": "a"}, {"id": [1, 2]}],\n'
    b'"links": [{"source": "a", "target": [1, 2], "value": 1}]}',
    "g.graphml": b'<?xml version="1.0" encoding="utf-8"?><graphml><key id="w" attr.name="weight">'
    b'<default>1</default></key><graph edgedefault="directed"><node id="a"/><node id="b"/>'
    b'<edge source="a" target="b"><data key="w">2</data></edge></graph></graphml>',
    "g.gexf": b'<gexf><graph><nodes><node id="a"/><node id="b"/></nodes><edges><edge source="a" '
    b'target="b" weight="1"><attvalue for="weight" value="2"/></edge></edges></graph></gexf>',
    "g.gz": gzip.compress(EDGES, mtime=0),
    "g.bz2": bz2.compress(EDGES),
    "g.xz": lzma.compress(EDGES, preset=0),
    "g.zip": zipped(EDGES),
}
ODD = [b"null", b"[]", b"{}", b"-1", b"1e999", b"9" * 5000, b"\\ud800", b"\xc2\xb2", b"\r", b'"']


def damaged(content, rng):
    parts = re.findall(rb"<[^<>]*>|\w+|." if rng.random() < 0.3 else rb"\w+|.", content, re.DOTALL)
    for _ in range(rng.randint(1, 3)):
        new = rng.choice([b"", rng.choice(parts), rng.choice(ODD), rng.randbytes(1)])
        place = rng.randrange(len(parts))
        parts[place] = new + parts[place] * rng.randint(0, 1)
    return b"".join(parts)


@pytest.mark.parametrize("name", SAMPLES)
def test_a_damaged_file_is_read_or_refused(tmp_path, name):
    (path := tmp_path / name).write_bytes(SAMPLES[name])
    assert read_graph(path).edges
    rng = random.Random(name)
    for _ in range(ROUNDS):
        path.write_bytes(damaged(SAMPLES[name], rng))
        try:
            trusted = read_graph(path).trust_lists()
        except InputError:
            continue
        assert all(user.encode() and user not in peers for user, peers in trusted.items())


@pytest.mark.parametrize("pack", [gzip.compress, bz2.compress, lzma.compress, zipped])
def test_compressed_files(tmp_path, pack):
    (path := tmp_path / "edges").write_bytes(pack(b"ann bob\n"))
    assert read_graph(path).trust_lists() == {"ann": ["bob"], "bob": ["ann"]}


def laughs():
    entities = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(9))
    return f'<!DOCTYPE g [<!ENTITY e0 "ha">{entities}]><graphml>&e9;</graphml>'.encode()


BOMBS = {
    "entities": laughs,
    "xml depth": lambda: b"<graphml>" + b"<a>" * 10**6,
    "gml depth": lambda: b"graph [ " + b"a [ " * 10**6,
    "json depth": lambda: b'{"nodes": ' + b"[" * 10**6,
    "attribute depth": lambda: b"a b {1:" + b"[" * 30_000,
    "gzip": lambda: gzip.compress(b"\n" * 2**20) * 200,
    "bzip2": lambda: bz2.compress(b"\n" * 2**20) * 200,
    "xz": lambda: lzma.compress(b"\n" * 2**22, preset=0) * 100,
    "zip": lambda: zipped(b"\n" * 2**26),
    "zip of bzip2": lambda: zipped(b"\n" * 2**26, zipfile.ZIP_BZIP2),
    "promised users": lambda: b"p ds 99999999 0\n",
}


@pytest.mark.parametrize("kind", BOMBS)
def test_a_bomb_is_refused_in_little_memory(tmp_path, kind):
    (path := tmp_path / "bomb").write_bytes(BOMBS[kind]())
    tracemalloc.start()
    try:
        with pytest.raises(InputError):
            read_graph(path)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 2**26
