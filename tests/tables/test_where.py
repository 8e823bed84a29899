import contextlib
import sqlite3

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tgdp.errors import InputError
from tgdp.tables import Table, parse_where

TABLE = Table.from_columns(
    {
        "age": [70, 30, None, "n/a"],
        "sex": ["F", "M", "F", "?"],
        "Zip Code": ["007", "7.0", "O'Hara", "NA"],
        "seen": ["2024-01-31", "2023-12-01", "31/01/2024", "01/01/2025"],
        "card": [2**53 + 1, 2**53, True, "false"],
    }
)


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ("age >= 65 and sex == 'F'", [0]),
        ('AGE<65 OR sex="F"', [0, 1, 2]),
        ("age != 70", [1]),
        ("not age == 70", [1]),
        ("sex <> 'F'", [1]),
        ("sex not in ['M']", [0, 2]),
        ("not (age > 65 and sex == 'M')", [0, 1, 2]),
        ("sex == 'M' or sex == 'F' and age > 50", [0, 1]),
        ("age > '40'", [0]),
        ("age in (30, 'n/a')", [1, 3]),
        ("`zip code` == 7", [0, 1]),
        ("`zip code` == '7'", [1]),
        ("`zip code` in ('007', 'O''Hara', 'NA')", [0, 2, 3]),
        ("seen >= '2024-01-01'", [0]),
        ("not seen >= '2024-01-01'", [1]),
        ("card == 9007199254740993", [0]),
        ("card >= 9007199254740992", [0, 1]),
        ("card == true", [2]),
        ("age > -1e-3", [0, 1]),
    ],
)
def test_filters(text, rows):
    assert np.flatnonzero(parse_where(text).matches(TABLE)).tolist() == rows


def test_columns_are_listed_once():
    assert parse_where("age > 1 and (AGE < 9 or `a b` = 1)").columns == ("age", "a b")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", r"position 1 \(the end\)"),
        ("sex == F", "position 8 .* in quotes"),
        ("sex == 'F", "Close the quote"),
        ("zip code == 1", "backticks"),
        ("age > 1 && age < 9", "'and' or 'or'"),
        ("18 < age < 65", "Start a comparison with a column"),
        ("(age > 1", "closing parenthesis"),
        ("age > 1,5", "position 8"),
        ("age > 1e999", "smaller number"),
        ("age in ()", "Expected a number"),
        ("sex == '?'", "missing cell"),
        ("age != null", "missing cell"),
        ("__import__('os').getcwd() == 1", "position 11"),
        pytest.param("(" * 5000, "32 levels", id="deep"),
        pytest.param("not " * 2000, "32 levels", id="negated"),
        pytest.param(" or ".join(["a=1"] * 101), "100 comparisons", id="wide"),
        pytest.param("a in (" + "1," * 1000 + "1)", "1,000 values", id="values"),
        pytest.param(" " * 10_001, "10,000 characters", id="long"),
    ],
)
def test_advice(text, message):
    with pytest.raises(InputError, match=message):
        parse_where(text)


def comparisons(column, values):
    symbols = st.sampled_from(["==", "!=", "<", "<=", ">", ">="])
    lists = st.lists(values, min_size=1, max_size=3).map(", ".join)
    return st.builds("{} {} {}".format, st.just(column), symbols, values) | st.builds(
        "{} {} ({})".format, st.just(column), st.sampled_from(["in", "not in"]), lists
    )


FILTERS = st.recursive(
    comparisons("n", st.sampled_from(["-1", "0", "0.5", "2"]))
    | comparisons("t", st.sampled_from(["'A'", "'a'", "'aa'", "'b'", "'c'"])),
    lambda part: (
        part.map("not {}".format)
        | part.map("({})".format)
        | st.builds("{} {} {}".format, part, st.sampled_from(["and", "or"]), part)
    ),
    max_leaves=6,
)


@given(FILTERS)
def test_filters_agree_with_sqlite(text):
    rows = [(n, t) for n in (None, -1, 0, 2) for t in (None, "a", "ab", "b")]
    table = Table.from_columns(dict(zip("nt", zip(*rows, strict=True), strict=True)))
    with contextlib.closing(sqlite3.connect(":memory:")) as database:
        database.execute("create table rows (n, t)")
        database.executemany("insert into rows values (?, ?)", rows)
        expected = [row - 1 for (row,) in database.execute(f"select rowid from rows where {text}")]
    assert np.flatnonzero(parse_where(text).matches(table)).tolist() == expected


@given(FILTERS, st.integers(0, 40), st.integers(0, 2), st.text("'`\"(),-.e1 \0\ud800") | st.text())
def test_damaged_filters_are_refused_or_run_on_any_table(text, start, cut, noise):
    try:
        where = parse_where(text[:start] + noise + text[start + cut :])
    except InputError as error:
        assert "position" in str(error)
        return
    if set(where.columns) <= {"n", "t"}:
        for cells in ([], [None], ["a", 1e308, "2024-01-31"]):
            table = Table.from_columns({"n": cells, "t": cells}, 3)
            assert not (where.matches(table) & ~table.present).any()
