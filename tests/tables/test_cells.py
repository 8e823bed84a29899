import math
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tgdp.errors import InputError
from tgdp.tables import Table, check_labels
from tgdp.tables.cells import label_key, read_cell, trimmed
from tgdp.tables.table import build_table

CELLS = st.text("0017.,-+e ?aN\t_(\u0663)", max_size=6) | st.sampled_from(
    ["1e999", "inf", "nan", "-0", "1,234.5", "1.234,5", "9007199254740993", "true", "2024-01-31"]
)


@pytest.mark.parametrize(
    ("cell", "decimal", "number"),
    [
        (" 3 ", ".", 3),
        ("007", ".", 7),
        ("1e308", ".", 1e308),
        ("\N{MINUS SIGN}.5", ".", -0.5),
        ("1,234.5", ".", 1234.5),
        ("1.234,5", ",", 1234.5),
        ("1\N{NO-BREAK SPACE}234,5", ",", 1234.5),
        ("(3.5)", ".", -3.5),
        ("\N{FULLWIDTH DIGIT SEVEN}", ".", 7),
        ("TRUE", ".", 1),
    ],
)
def test_numbers_as_people_write_them(cell, decimal, number):
    assert read_cell(cell, decimal)[0] == number


@pytest.mark.parametrize(
    "cell", ["", "?", "NaN", "inf", "-inf", "1e999", "n/a", "1_000", "0x10", "1,5", "0,123", "5%"]
)
def test_what_is_not_a_finite_number_is_nan(cell):
    assert np.isnan(Table.from_columns({"x": [cell, 1]}).numbers("x")[0])


@given(st.lists(st.lists(CELLS, max_size=8), max_size=3), st.sampled_from(".,"))
def test_a_cell_reads_the_same_whatever_its_neighbours(contents, batches, decimal):
    table = build_table(["x"], [[batch] for batch in batches], decimal, 24)
    alone = [read_cell(cell, decimal) for batch in batches for cell in batch]
    assert contents(table)["x"] == [(repr(number), text) for number, text in alone]


def test_ids_stay_text_and_numbers_match_by_value():
    cells = ["007", "7", "7.0", " NA ", "na", "?", "", "9007199254740993", "-0"]
    labels = ["7", "007", "NA", "?", "", "9007199254740992", "0", "7.0"]
    positions = Table.from_columns({"x": cells}, 10).positions("x", labels)
    assert positions.tolist() == [1, 0, 0, 2, -1, -1, -1, -1, 6, -1]


@given(st.lists(CELLS, max_size=10), st.lists(CELLS, max_size=10), st.sampled_from(".,"))
def test_positions_agree_with_a_search_of_the_labels(cells, labels, decimal):
    labels += cells[::2]

    def position(cell):
        number, text = read_cell(cell, decimal)
        for index, label in enumerate(labels):
            if label_key(label) == number if text is None else text and trimmed(label) == text:
                return index
        return -1

    table = build_table(["x"], [[cells]], decimal, 10)
    expected = [*map(position, cells), *[-1] * (10 - len(cells))]
    assert table.positions("x", labels).tolist() == expected


def test_thousands_of_labels_in_a_full_table():
    labels = [f"code {n}" if n % 2 else str(n) for n in range(3000)]
    table = Table.from_columns({"x": labels[::-1]}, 3000)
    assert table.positions("x", labels).tolist() == list(range(2999, -1, -1))


@pytest.mark.parametrize("labels", [["1", "1.0"], ["a", " a"], ["a", "?"]])
def test_labels_that_could_match_nothing_are_refused(labels):
    check_labels(["7", "007", "a", "A", "NA"])
    with pytest.raises(InputError):
        check_labels(labels)


def test_a_table_is_padded_and_read_only():
    table = Table.from_columns({" Blood  Pressure ": [120, None], "ward": ["a", 2]})
    assert (table.columns, table.capacity, len(table)) == (("Blood Pressure", "ward"), 1000, 2)
    assert table.present.tolist() == [True] * 2 + [False] * 998
    assert np.isnan(table.numbers("blood pressure")[1:]).all()
    assert table.texts("WARD").tolist() == ["a", "2"]
    assert table.to_pandas().shape == (2, 2)
    for array in (table.present, table.numbers("blood pressure")):
        with pytest.raises(ValueError, match="read-only"):
            array[0] = 0
    with pytest.raises(InputError, match="Blood Pressure"):
        table.numbers("age")
    assert not Table.empty().has("ward")


def test_a_stray_word_does_not_turn_the_owners_numbers_into_text():
    table = Table.from_columns({"x": [1, 1e-200, "NA"], "zip": [10, 20, "007"], "t": [1, "a", "b"]})
    np.testing.assert_equal(table["x"], [1, 1e-200, np.nan])
    assert (table["zip"].tolist(), table["t"].tolist()) == (["10", "20", "007"], ["1", "a", "b"])


@pytest.mark.parametrize(("rows", "capacity"), [(0, 1000), (1000, 1000), (1001, 10_000)])
def test_default_capacity(rows, capacity):
    assert Table.from_columns({"x": range(rows)}).capacity == capacity


@pytest.mark.parametrize("capacity", [0, 1, 2.5, math.nan, 10**7 + 1])
def test_bad_capacity(capacity):
    with pytest.raises(InputError, match="capacity"):
        Table.from_columns({"x": [1, 2]}, capacity)


def test_a_small_table_is_small():
    tracemalloc.start()
    table = Table.from_columns({name: [1] for name in "abcde"})
    size = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert table.capacity == 1000
    assert size < 64_000
