import datetime
import gzip
from decimal import Decimal

import numpy as np
import pandas
import pyarrow
import pytest
from pyarrow import parquet

from tgdp.errors import InputError
from tgdp.tables import load_table, read_table, register_table

FRAME = pandas.DataFrame(
    {
        "id": ["007", "NA", None],
        "long": pandas.array([2**53 + 1, None, 3], "Int64"),
        "single": np.array([2.3, np.nan, np.inf], np.float32),
        "kind": pandas.Categorical(["a", "two\nlines", None]),
        "day": pandas.to_datetime(["2024-01-31 00:00", None, "2024-02-01 10:30"]),
        "born": [datetime.date(1990, 5, 1), None, None],
        "price": [Decimal("1.50"), None, Decimal("2.00")],
        "smoker": [True, False, True],
    },
    index=[5, 3, 9],
)
AS_CSV = (
    "id,long,single,kind,day,born,price,smoker\n"
    "007,9007199254740993,2.3,a,2024-01-31,1990-05-01,1.5,True\n"
    "NA,,,two lines,,,,False\n"
    ",3,inf,,2024-02-01 10:30:00,,2,True\n"
)


def test_every_source_gives_the_same_table(saved, contents):
    expected = contents(read_table(saved(AS_CSV)))
    assert contents(read_table(FRAME)) == expected
    assert contents(read_table(FRAME.set_index("id"))) == expected
    assert contents(read_table(pyarrow.Table.from_pandas(FRAME, preserve_index=False))) == expected
    for content in (FRAME.to_parquet(), gzip.compress(FRAME.to_parquet())):
        assert contents(load_table(register_table(saved(content)))[0]) == expected


def test_one_odd_parquet_cell_spoils_no_other(tmp_path):
    columns = {
        "name": pyarrow.array([b"\xff", b"ok"]).view(pyarrow.string()),
        "day": pyarrow.array([2**31 - 1, 0], pyarrow.date32()),
        "seen": pyarrow.array([2**62, 0], pyarrow.timestamp("ms")),
        "nested": [[1], [2]],
    }
    parquet.write_table(pyarrow.table(columns), tmp_path / "t.parquet")
    table = read_table(tmp_path / "t.parquet")
    assert [table[name][1] for name in table.columns] == ["ok", "1970-01-01", "1970-01-01"]


def test_masked_and_single_values():
    table = read_table({"x": np.ma.array([1, 2], mask=[0, 1]), "ward": "B", "n": np.int64(4)})
    np.testing.assert_equal(table["x"], [1, np.nan])
    assert (table["ward"].tolist(), table["n"].tolist()) == (["B", "B"], [4, 4])


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ({"a": [1], "b": [1, 2]}, "equally many"),
        ({"a": np.zeros((2, 2))}, "2 dimensions"),
        ({"a": [[1, 2]]}, "holds a list"),
        ({"a": 1, "A": 2}, "Two columns"),
        ([1, 2], "not a table"),
        (pandas.Series([1, 2]), "not a table"),
    ],
)
def test_what_is_not_a_table(source, message):
    with pytest.raises(InputError, match=message):
        read_table(source)
