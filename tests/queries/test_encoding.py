import math
import sys
import tracemalloc

import numpy as np
import pytest

from tests.queries.rounds import BOUNDED, BY, STATISTICS, answer, encoded, query, table
from tgdp.noise import Randomness
from tgdp.queries import derive_terms, encode
from tgdp.queries.statistics import statistic_named

pytestmark = pytest.mark.filterwarnings("error")
UNITS = ("node", "row")

# Three nodes; the last has no readable value.
NODES = [
    table([1, 3, 30], y=[1, 1, 0], g=["a", "b", "b"]),
    table([4], y=1),
    table(["n/a"], y=1, g="c"),
]


@pytest.mark.parametrize(
    ("statistic", "options", "by_node", "by_row"),
    [
        ("count", {}, [3], [5]),
        ("count", {"where": "y == 0"}, [1], [1]),
        ("count", BY, [4 / 3, 2 / 3], [2, 2]),
        ("sum", {}, [14], [18]),
        ("sum", {"where": "y == 1"}, [8], [8]),
        ("sum", {"bounds": (5, 10), "where": "y == 1"}, [10], [15]),
        ("sum", BY, [4 + 10 / 11, 100 / 11], [5, 13]),
        ("sum", {"fill": 2}, [16], None),
        ("mean", {}, [(14 / 3 + 4) / 2], [4.5]),
        ("mean", BY, [(1 / 3 + 4) / (4 / 3), 6.5], [2.5, 6.5]),
        ("mean", {"fill": 2}, [(14 / 3 + 6) / 3], None),
        ("variance", {}, [np.var([1, 3, 10, 4, 4, 4])], [np.var([1, 3, 10, 4])]),
        ("histogram", {"bins": 2}, [5 / 3, 1 / 3], [3, 1]),
        ("histogram", {"bins": 2, **BY}, [4 / 3, 0, 1 / 3, 1 / 3], [2, 0, 1, 1]),
        ("histogram", {"bounds": None, "column": "g", "categories": "b,c"}, [1, 1], [2, 1]),
        ("quantile", {"bins": 10, "q": 0.6}, [4 + 0.8 / 1.5], [4.4]),
        ("vector-sum", {"clip": 9}, [8.5 + 4, 0.5 + 2], [17, 4]),
    ],
)
def test_answers_without_noise(statistic, options, by_node, by_row):
    bounds = {"bounds": (0, 10)} if statistic in BOUNDED else {}
    for unit, expected in (("node", by_node), ("row", by_row)):
        if expected is not None:
            asked = query(statistic, unit=unit, **bounds | options)
            assert answer(asked, NODES).estimate == pytest.approx(expected, abs=1e-4)


def test_a_sum_clips_the_nodes_total_and_not_its_rows():
    assert answer(query("sum", bounds=(-100, 100)), [table([500, -450])]).estimate == [50]


def test_fill_stands_in_for_missing_cells_and_for_an_empty_table():
    tables = [table([]), table([None, 8]), table([2])]
    assert answer(query("mean", bounds=(0, 10), fill=4), tables).estimate == pytest.approx([4])


def test_a_value_on_an_edge_belongs_to_the_bin_above_and_the_top_to_the_last():
    edges = table([tenth / 10 for tenth in range(11)])
    result = answer(query("histogram", unit="row"), [edges, table([math.nextafter(0.3, 0)])])
    assert result.estimate.tolist() == [1, 1, 2, 1, 1, 1, 1, 1, 1, 2]
    assert result.labels[2:4] == ("[0.2, 0.3)", "[0.3, 0.4)")
    assert result.labels[-1] == "[0.9, 1]"


@pytest.mark.parametrize("unit", UNITS)
@pytest.mark.parametrize("statistic", STATISTICS[1:])
class TestCells:
    def test_unreadable_cells_contribute_nothing(self, statistic, unit):
        asked = query(statistic, unit=unit)
        messy = table([0.3, math.nan, math.inf, -math.inf, 1e308, "n/a", 5e-324])
        assert np.array_equal(encoded(asked, messy), encoded(asked, table([0.3, 1e308, 0])))

    def test_a_huge_value_encodes_as_the_bound(self, statistic, unit):
        asked = query(statistic, unit=unit)
        assert np.array_equal(encoded(asked, table([1e9])), encoded(asked, table([1])))

    def test_the_order_of_rows_does_not_matter(self, statistic, unit):
        size = {"clip": 2**54} if statistic == "vector-sum" else {"bounds": (0, 2**54)}
        kind = derive_terms(query(statistic, unit=unit, **size), 10, 10_000).statistic
        values = [2**53, *[1] * 1000, *np.random.default_rng(0).uniform(-1e14, 1e14, 200)]
        forward, backward = (kind.rows(table(rows)) for rows in (values, values[::-1]))
        assert np.array_equal(kind.measure(forward, None), kind.measure(backward, None))


@pytest.mark.parametrize("statistic", ["sum", "mean", "variance"])
def test_rounding_has_no_bias(statistic):
    coarse = statistic_named(statistic)(query(statistic, bounds=(-1, 1)), 3)
    fine = coarse.measure(coarse.rows(table([-0.58])), None)
    exact = fine / coarse.lattice.full * 3
    rng = Randomness(b"bias")
    rounded = np.array([coarse.round(fine, rng) for _ in range(2000)])
    assert rounded.mean(axis=0) == pytest.approx(exact, abs=0.04)
    assert np.rint(exact) != pytest.approx(exact, abs=0.04)  # plain rounding would fail
    assert np.abs(rounded - exact).max() < 1
    if statistic != "sum":
        assert set(rounded.sum(axis=1)) == {3}


def work_done(terms, data):
    """The lines of this package that encoding runs, and the most memory that it holds."""
    lines = []

    def trace(frame, event, _):
        if "queries" in frame.f_globals["__name__"]:
            lines.append((frame.f_code.co_name, frame.f_lineno))
        return trace

    rng, previous = Randomness(b"work"), sys.gettrace()
    encode(terms, data, rng)
    tracemalloc.start()
    sys.settrace(trace)
    try:
        encode(terms, data, rng)
        return lines, tracemalloc.get_traced_memory()[1]
    finally:
        sys.settrace(previous)
        tracemalloc.stop()


@pytest.fixture(scope="module")
def unlike_tables():
    values = np.linspace(-1, 2, 50_000)
    return [table([], capacity=50_000), *(table(values, y, capacity=50_000) for y in (0, 1))]


@pytest.mark.parametrize("unit", UNITS)
@pytest.mark.parametrize("statistic", STATISTICS)
def test_work_does_not_follow_the_rows_or_how_many_match(statistic, unit, unlike_tables):
    terms = derive_terms(query(statistic, unit=unit, where="y == 1", **BY), 1, 50_000)
    lines, peaks = zip(*(work_done(terms, data) for data in unlike_tables), strict=True)
    assert lines[0] == lines[1] == lines[2]
    assert max(peaks) < 1.02 * min(peaks)
