import json
import math
import subprocess
import sys
from decimal import Decimal

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.queries.rounds import BY, STATISTICS, query
from tgdp.errors import InputError
from tgdp.queries import Query
from tgdp.queries.options import READERS

FUNCTION = {"column": None, "function": "f", "dimension": 3}


@pytest.mark.parametrize(
    ("statistic", "options", "named"),
    [
        *(("sum", {"epsilon": e}, "epsilon") for e in (math.nan, math.inf, 0, -1, None, True, "x")),
        *(
            ("mean", {"bounds": bounds}, "bounds")
            for bounds in (None, (5, 1), (1, 1), (0, 1e308), (0, math.nan), (1,), 7, (0, 10**400))
        ),
        *(("sum", {"delta": delta}, "delta") for delta in (0, 1, -1)),
        ("sum", {"column": None}, "column"),
        ("sum", {"column": ["a", "b"]}, "one column"),
        ("sum", {"column": "\ud800"}, "column"),
        ("count", {"column": "x"}, "column does not apply"),
        ("count", {"bounds": (0, 1)}, "bounds does not apply"),
        ("mean", {"bins": 3}, "bins does not apply"),
        ("mean", {"colour": 3}, "colour"),
        ("mean", {"fill": 2}, "fill"),
        ("mean", {"fill": 0, "unit": "row"}, "fill"),
        ("mean", {"fill": 0, "where": "x > 0"}, "fill"),
        ("mean", {"fill": 0, **BY}, "fill"),
        ("mean", {"by": "g"}, "groups"),
        ("mean", {"groups": "a"}, "by"),
        ("mean", {"by": "g", "groups": "a,a"}, "twice"),
        ("mean", {"by": "g", "groups": "1,1.0"}, "same cells"),
        ("mean", {"by": "g", "groups": range(10**12)}, "10,000"),
        ("mean", {"where": "x >"}, "filter"),
        ("mean", {"unit": "cell"}, "unit"),
        ("mean", {"confidence": 95}, "confidence"),
        ("mean", {"rounds": 2}, "delta"),
        ("histogram", {"bounds": None}, "categories"),
        ("histogram", {"categories": "a,b"}, "categories"),
        ("histogram", {"bins": 0}, "bins"),
        ("histogram", {"bins": 2.5}, "bins"),
        ("histogram", {"bins": 6000, **BY}, "10,000"),
        ("histogram", {"bounds": (1e15, 1e15 + 1)}, "narrow"),
        ("quantile", {"q": 1}, "q must"),
        ("vector-sum", {"clip": 0}, "clip"),
        ("vector-sum", {"clip": None}, "clip"),
        ("vector-sum", {"function": "f"}, "either"),
        ("vector-sum", {**FUNCTION, "dimension": None}, "dimension"),
        ("vector-sum", {**FUNCTION, "dimension": 10**7 + 1}, "dimension"),
        ("vector-sum", {**FUNCTION, "unit": "row"}, "function"),
        ("median", {}, "quantile"),
        ("__init__", {}, "statistic"),
    ],
)
def test_a_wrong_option_is_refused_by_name(statistic, options, named):
    with pytest.raises(InputError, match=named):
        query(statistic, **options)


def test_spellings_of_one_query_are_equal_and_give_one_text():
    first = Query.of("histogram", "x", bounds=("-0", "1e1"), epsilon="0.10", by="g", groups="1, b")
    second = Query.of(
        "histogram", ["x"], bounds=np.array([0, 10]), epsilon=0.1, by="g", groups=[1, "b"], bins=10
    )
    assert first == second
    assert hash(first) == hash(second)
    assert first.to_json() == second.to_json()
    assert first.epsilon == Decimal("0.1")


def test_commas_separate_names_only_where_several_are_expected():
    assert query("sum", column="a,b").columns == ("a,b",)
    assert query("vector-sum", column='a,"b,c"').columns == ("a", "b,c")


@pytest.mark.parametrize("statistic", STATISTICS)
def test_json_round_trip(statistic):
    asked = query(statistic, epsilon="0.123456789012345678", delta=1e-9, where="y != 'é'", **BY)
    assert Query.from_json(asked.to_json()) == asked
    assert asked.with_epsilon(2) != asked
    assert asked.with_epsilon(2).with_epsilon(asked.epsilon) == asked


@pytest.mark.parametrize(
    "text",
    ["", "[]", "{}", "\ud800", '{"a":' + "[" * 100_000, " " * 10**6, '{"format":2}', '{"q":1e999}'],
    ids=range(8),
)
def test_what_is_not_a_query_is_refused(text):
    with pytest.raises(InputError):
        Query.from_json(text)


VALUES = st.recursive(st.none() | st.integers() | st.floats() | st.text(max_size=4), st.lists)


@given(st.sampled_from(STATISTICS), st.sampled_from([*READERS, "statistic", "column"]), VALUES)
def test_any_changed_field_is_refused_or_still_a_checked_query(statistic, name, value):
    text = json.dumps({**json.loads(query(statistic).to_json()), name: value})
    try:
        read = Query.from_json(text)
    except InputError:
        return
    assert Query.from_json(read.to_json()) == read


def test_needed_columns_and_description():
    asked = query("mean", column="age", where="bmi > 3 and\nage < 9", **BY)
    assert asked.needed_columns == ("age", "bmi", "g")
    assert asked.describe() == "mean of age, in 0..1, by g (a,b), where bmi > 3 and age < 9"


def test_a_node_can_import_every_statistic_without_heavy_libraries():
    script = (
        "import sys; from tgdp.queries.statistics import *; list(map(statistic_named, STATISTICS));"
        "print([m for m in ('scipy', 'pandas', 'pyarrow', 'networkx', 'grpc') if m in sys.modules])"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[]\n"
