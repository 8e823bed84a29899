import bz2
import contextlib
import gzip
import io
import json
import lzma
import subprocess
import sys
import zipfile

import msgspec
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tgdp.errors import InputError
from tgdp.tables import Registration, load_table, parse_where, read_table, register_table

CLEAN = "id,age,weight\n007,34,70.5\nNA,51,1081.25\nx,29,\n"
GERMAN = CLEAN.replace(",", ";").replace(".", ",")
BYTES = st.lists(
    st.sampled_from([*(bytes([byte]) for byte in b'ab15.,,,;\t" #\0\xff\xc3'), b'"a,b"']),
    max_size=9,
).map(b"".join)


def zipped(*members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for index, member in enumerate(members):
            archive.writestr(zipfile.ZipInfo(f"{index}.csv"), member)
    return buffer.getvalue()


SAVED_AS = {
    "bom and crlf": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last newline": CLEAN[:-1],
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "decimal comma": GERMAN,
    "thousands": GERMAN.replace("1081", "1.081"),
    "quoted decimal comma": CLEAN.replace("70.5", '"70,5"').replace("1081.25", '"1081,25"'),
    "excel hint": "sep=;\n" + GERMAN,
    "padded": CLEAN.replace(",", " , "),
    "padded quotes": CLEAN.replace("34", ' "34" '),
    "empty rows": "\n,,\n" + CLEAN.replace("\n", '\n\n , ,""\n'),
    "title": "Ward 5, spring\n" + CLEAN,
    "padded title": "Ward 5,,\nExported,2024-01-31,\n,,\n" + CLEAN,
    "comment": "# one, two, three\n" + CLEAN,
    "trailing separators": CLEAN.replace("\n", ",,\n"),
    "index column": "," + CLEAN.replace("\n", "\n9,", 3),
    "gzip": gzip.compress(CLEAN.encode(), mtime=0),
    "bzip2": bz2.compress(CLEAN.encode()),
    "xz": lzma.compress(CLEAN.encode()),
    "zip": zipped(CLEAN),
}

REFUSED = {
    "Line 5 .* 2 cells where the header has 3": CLEAN + "y,1\n",
    "Line 2 .* 3 cells where the header has 2": "a,b\n1,5,2\n3,5,4\n",
    "Line 5 .* opens a quote": CLEAN + '"two\nlines",1,2\n',
    "Line 5 .* not UTF-8": CLEAN.encode() + b"Zo\xeb,1,2\n",
    "Line 1 .* not UTF-8": CLEAN.encode("utf-16"),
    "Line 5 .* longer than": CLEAN + "y" * 600_000 + ",1,2\n",
    "Line 5 repeats the header": CLEAN + CLEAN,
    "Line 5 .* totals": CLEAN + "Total,114,\n",
    "Line 2 .* units": CLEAN.replace("\n", "\n,years,kg\n", 1),
    "Line 2 .* units .*'-'": CLEAN.replace("\n", "\n,-,-\n", 1),
    "Line 1 looks like a row.*'34'": "ann,34\nbo,51\n",
    "Line 1 looks like a row.*'flu'": "ann,flu\nbo,flu\n",
    "could be line 1 or line 2": "name\nSmith, J\nJones, K\n",
    "'1,234' on line 3 could be a fraction": 'a,b\n1,2\n"1,234",3\n',
    "'1.234' on line 2 could be a fraction": "a;b\n1.234;3\n",
    "both decimal marks: '1.5' on line 2 and '2,5' on line 3": "a;b\n1.5;1\n2,5;1\n",
    "Two columns are named 'AGE'": "age, AGE\n1,2\n",
    "at most 5,000 columns": ",".join(f"c{n}" for n in range(5001)),
    "no header": "\n \n",
    "archive is encrypted, damaged": zipped(CLEAN).replace(b"\x14\x03\x14", b"\x14\x03\xf0"),
    "workbook": zipped(CLEAN, CLEAN),
    "cannot be read": gzip.compress(CLEAN.encode(), mtime=0)[:-9],
    "Parquet file is damaged": b"PAR1\x15 cut short",
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_files_as_people_save_them(saved, contents, form):
    table, report = load_table(register_table(saved(SAVED_AS[form])))
    clean = {"id": ["007", "NA", "x"], "age": [34, 51, 29], "weight": [70.5, 1081.25, None]}
    assert contents(table) == contents(read_table(clean))
    assert report.problems() == []


@pytest.mark.parametrize("message", REFUSED)
def test_registration_names_the_cause(saved, message):
    with pytest.raises(InputError, match=message):
        register_table(saved(REFUSED[message]))


def test_ways_out_of_ambiguity(saved):
    path = saved("a;b\n1,234;3\n")
    assert [read_table(path, decimal=mark)["a"][0] for mark in ",."] == [1.234, 1234]
    assert read_table(saved("Title\nid,2024\nx,5\n"), header_line=2).columns == ("id", "2024")
    assert read_table(saved("id,0,1,2\nx,5,9,7\n")).columns == ("id", "0", "1", "2")


def test_one_column_with_decimal_commas(saved):
    table = read_table(saved("weight\n1,0\n2,5\n3\n"))
    assert table["weight"].tolist() == [1, 2.5, 3]
    assert table.positions("weight", ["3", "1"])[:3].tolist() == [1, -1, 0]


@given(st.lists(BYTES | st.tuples(BYTES, BYTES).map(b",".join), max_size=5))
def test_no_row_changes_how_another_is_read(saved, contents, lines):
    registration = register_table(saved("a,b\n"))

    def rows(lines):
        saved(b"\n".join([b"a,b", *lines, b""]))
        return list(zip(*contents(load_table(registration)[0]).values(), strict=True))

    one_at_a_time = [row for line in lines for row in rows([line])]
    assert rows(lines) == one_at_a_time
    assert rows([b'"stray', *lines]) == one_at_a_time


@given(st.lists(BYTES, max_size=5).map(b"\n".join) | st.binary(max_size=30))
def test_whatever_registers_loads_without_losing_a_row(saved, content):
    with contextlib.suppress(InputError):
        registration = register_table(saved(content))
        try:
            assert load_table(registration)[1].rows_left_out == 0
        except InputError as error:
            pytest.fail(str(error))


def test_the_owner_is_told_what_was_not_read(saved):
    registration = register_table(saved(CLEAN))
    bad = [b'"stray,1,2', b"a,1,2,3", b"\xff,1,2", b"a," + b"9" * 600_000 + b",2"]
    saved(b"\n".join([CLEAN.encode(), *bad, b"y,n/a,inf", b"z,40,1,5", b"z,60,?"]))
    table, report = load_table(registration)
    assert np.nansum(table.numbers("age")) == 34 + 51 + 29 + 60
    found = json.loads(json.dumps(report.to_json()))
    assert (found["rows"], found["rows_left_out"]) == (5, 5)
    assert [row["line"] for row in found["bad_rows"]] == [6, 7, 8, 9, 11]
    weight = found["columns"][2]
    assert (weight["numbers"], weight["text"], weight["missing"]) == (2, 1, 2)
    assert weight["unreadable"] == [{"line": 10, "value": "inf"}]
    assert any("'n/a' on line 10" in problem for problem in report.problems())


@pytest.mark.parametrize("cell", ["$5", "12 %", "70 kg", "31/01/2024"])
def test_the_owner_is_told_of_a_column_that_only_looks_usable(saved, cell):
    (problem,) = load_table(register_table(saved(f"a,b\nx,{cell}\n")))[1].problems()
    assert f"'{cell}' on line 2" in problem


def test_line_numbers_hold_across_blocks(saved):
    registration = register_table(saved("n,note\n"), capacity=6000)
    rows = [f"{n},{'x' * 100}" for n in range(6000)]
    rows[3000], rows[5998] = "short", "oops,x"
    saved("\r\n".join(["n,note", *rows]))
    table, report = load_table(registration)
    assert np.nansum(table["n"]) == sum(range(6000)) - 3000 - 5998
    assert (report.bad_rows[0].line, report.columns[0].unreadable[0].line) == (3002, 6000)


def test_a_changed_file(saved):
    path = saved(CLEAN)
    registration = register_table(path, capacity=3)
    saved("Weight, AGE,id\n1.5,2,a\n")
    table = load_table(registration)[0]
    assert (table.columns, table["age"].tolist()) == (("id", "age", "weight"), [2])
    for content, message in [
        (CLEAN + "y,1,2\n", "more rows than its capacity of 3"),
        (CLEAN.replace("age", "years"), "are now 'id', 'years'"),
        ("", "ends before its header"),
    ]:
        saved(content)
        with pytest.raises(InputError, match=message):
            load_table(registration)
    path.unlink()
    with pytest.raises(InputError, match="no such file"):
        load_table(registration)


def test_a_registration_survives_toml(saved):
    registration = register_table(saved("Title\n" + GERMAN))
    assert msgspec.toml.decode(msgspec.toml.encode(registration), type=Registration) == registration


def test_csv_needs_no_heavy_library(saved):
    code = (
        "import sys, tgdp.tables as t; t.load_table(t.register_table(sys.argv[1]));"
        "print(*{'pyarrow', 'pandas', 'scipy'} & sys.modules.keys())"
    )
    output = subprocess.check_output([sys.executable, "-c", code, saved(CLEAN)], text=True)
    assert output.strip() == ""


def test_public_tables(public_data):
    pandas = pytest.importorskip("pandas")
    for path in (public_data / "tables").iterdir():
        table, report = load_table(register_table(path))
        frame = pandas.read_csv(path, na_values="?", skipinitialspace=True)
        assert report.problems() == []
        pandas.testing.assert_frame_equal(table.to_pandas(), frame, check_dtype=False)
    heart = read_table(public_data / "tables" / "heart.csv")
    assert parse_where("sex == '1'").matches(heart).sum() == 726
