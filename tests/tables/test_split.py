import pandas
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tgdp.errors import InputError
from tgdp.tables import load_table, split_table

VALUES = st.none() | st.floats() | st.integers() | st.text('a0,;" \n\r\0\ud800\ufeff?', max_size=4)


def test_rows_go_to_their_owners(saved, contents, tmp_path):
    path = saved("ID;x\n007;1,5\n7;2\nNA;3\n 007 ;4\nnew;5\n")
    split = split_table(path, ["7", "007", "NA", "idle"])
    assert (split.users, split.strangers) == (("7", "007", "NA", "idle", "new"), 1)
    assert [split.table(user)["x"].tolist() for user in split.users] == [
        [2],
        [1.5, 4],
        [3],
        [],
        [5],
    ]
    table, owners = split.whole()
    assert table["x"].tolist() == [1.5, 2, 3, 4, 5]
    assert owners.tolist() == [1, 0, 2, 1, 4] + [-1] * 995
    for user in split.users:
        loaded = load_table(split.write(user, tmp_path / user))[0]
        assert contents(loaded) == contents(split.table(user))
    assert (tmp_path / "idle").read_text() == "ID,x\n"
    assert (tmp_path / "idle").stat().st_mode & 0o077 == 0


@given(st.integers(0, 2), st.lists(st.tuples(VALUES, VALUES), max_size=4))
def test_a_written_table_loads_the_same(saved, contents, width, rows):
    columns = {name: [row[i] for row in rows] for i, name in enumerate(['a,"b', "c"][:width])}
    split = split_table({"ann": columns}, ["ann"])
    table, report = load_table(split.write("ann", saved("")))
    assert contents(table) == contents(split.table("ann"))
    assert report.rows_left_out == 0


def test_float_ids_meet_the_graph(saved):
    frame = pandas.DataFrame({"id": [1.0, 2.0], "x": [5, 6]})
    for source in (frame, saved(frame.to_csv())):
        split = split_table(source, ["2", "1"])
        assert (split.strangers, split.table("1")["x"].tolist()) == (0, [5])


def test_columns_by_user():
    data = {1: {"age": 30}, "b": pandas.DataFrame({"AGE": [40, 50], "ward": "x"})}
    table, owners = split_table(data, ["b", "1"]).whole()
    assert (table["age"].tolist(), table["ward"].tolist()) == ([30, 40, 50], [None, "x", "x"])
    assert owners[:4].tolist() == [1, 0, 0, -1]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("id,x\nu1,1\n", "The table has 'u1'; the graph has 'ann'"),
        ("user,x\nann,1\n", "--id-column .* 'user', 'x'"),
        ("id,x\nann,1\n\n,2\n", "Line 4 has no 'id'"),
    ],
)
def test_rows_without_an_owner(saved, content, message):
    with pytest.raises(InputError, match=message):
        split_table(saved(content), ["ann"])
