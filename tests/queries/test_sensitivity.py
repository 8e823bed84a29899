"""Neighbouring tables never encode further apart than the noise was set for."""

import math
from itertools import combinations, product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.queries.rounds import BOUNDED, BY, STATISTICS, encoded, query, table
from tgdp.noise import Randomness
from tgdp.queries import derive_terms
from tgdp.queries.statistics import statistic_named

BOUNDS = [(0, 1), (-1, 1), (0.1, 0.7), (-1 / 3, math.pi), (-5, -2), (0, 2**62)]
CELLS = st.floats(-6, 6) | st.floats() | st.sampled_from([0, 1, -1, 1e308, "n/a", None])
ROWS = st.tuples(CELLS, CELLS, st.sampled_from("abc"))
TABLES = st.lists(ROWS, max_size=5)


def from_rows(rows):
    return table(*([row[column] for row in rows] for column in range(3)), capacity=8)


def distances(first, second):
    gaps = [int(a) - int(b) for a, b in zip(first, second, strict=True)]
    return sum(map(abs, gaps)), sum(gap * gap for gap in gaps)


@st.composite
def queries(draw, statistic, unit):
    options = {"unit": unit, "delta": draw(st.sampled_from([None, 1e-6]))}
    fill = [{"fill": 0}] if unit == "node" and statistic in BOUNDED else []
    options |= draw(st.sampled_from([{}, BY, {"where": "y > 0"}, *fill]))
    if statistic in BOUNDED:
        options["bounds"] = draw(st.sampled_from(BOUNDS))
    if "fill" in options:
        options["fill"] = draw(st.sampled_from(options["bounds"]))
    return query(statistic, **options)


@pytest.mark.parametrize("unit", ["node", "row"])
@pytest.mark.parametrize("statistic", STATISTICS)
@settings(max_examples=100)
@given(data=st.data(), rows=TABLES, seed=st.binary(max_size=2))
def test_neighbours_are_within_the_sensitivity(statistic, unit, data, rows, seed):
    asked = data.draw(queries(statistic, unit))
    bound = derive_terms(asked, 10, 10_000).bound
    first = encoded(asked, from_rows(rows), seed)
    if unit == "node":
        second = encoded(asked, from_rows(data.draw(TABLES)), seed + b"another")
        assert bound.low <= first.min() <= first.max() <= bound.high  # folding relies on this
    else:
        second = encoded(asked, from_rows([data.draw(ROWS), *rows]), seed)
    l1, l2_squared = distances(first, second)
    assert l1 <= bound.l1
    assert l2_squared <= bound.l2_squared


@pytest.mark.parametrize("unit", ["node", "row"])
@pytest.mark.parametrize("by", [{}, BY], ids=["whole", "by"])
@pytest.mark.parametrize("statistic", STATISTICS)
def test_by_enumeration_on_a_lattice_that_does_not_divide_the_bounds(statistic, by, unit):
    bounds = {"bounds": (-0.3, 1)} if statistic in BOUNDED else {}
    coarse = statistic_named(statistic)(query(statistic, unit=unit, **bounds, **by), 7)
    rows = list(product([-9, -0.3, -0.27, 0.2, 0.97, 1], [0, 0.6], "ab"))
    starts = [[], [(0.45, 0.1, "a")], [(-0.1, -0.8, "a"), (0.8, 0, "b")]]
    measured = [
        [
            coarse.measure(coarse.rows(from_rows(start + more)), None)
            for more in [[], *map(list, zip(rows))]
        ]
        for start in starts
    ]
    pairs = []
    for seed, fines in product(range(8), measured):
        rounded = [tuple(coarse.round(fine, Randomness(bytes(seed)))) for fine in fines]
        pairs += combinations(set(rounded), 2) if unit == "node" else product(rounded[:1], rounded)
    l1, l2_squared = np.max([distances(*pair) for pair in set(pairs)], axis=0)
    assert 0 < l1 <= coarse.bound().l1
    assert l2_squared <= coarse.bound().l2_squared


def test_one_row_can_lower_a_variances_middle_total():
    coarse = statistic_named("variance")(query("variance", unit="row"), 7)
    fines = [coarse.measure(coarse.rows(table(rows)), None) for rows in ([0.45], [0.45, 0.97])]
    gaps = [
        distances(*(coarse.round(fine, Randomness(bytes(seed))) for fine in fines))
        for seed in range(2000)
    ]
    assert max(gaps)[0] == coarse.bound().l1 == 7 + 2
    assert max(l2_squared for _, l2_squared in gaps) == coarse.bound().l2_squared


@pytest.mark.parametrize(
    ("statistic", "options", "first", "second", "l1", "l2"),
    [
        ("count", {}, table([1]), table([]), 1, 1),
        ("count", BY, table([1]), table([1], g="b"), 2, 2**0.5),
        ("sum", {"bounds": (-2, 5)}, table([-2]), table([5]), 7, 7),
        ("sum", {"bounds": (3, 5)}, table([]), table([5]), 5, 5),
        ("sum", {"bounds": (0, 5), **BY}, table([5]), table([5], g="b"), 10, 50**0.5),
        ("sum", {"bounds": (-5, 5), **BY}, table([5]), table([-5]), 10, 10),
        ("sum", {"bounds": (-7, 5), "unit": "row"}, table([1]), table([1, -7]), 7, 7),
        ("mean", {"bounds": (2, 5)}, table([2]), table([5]), 6, 18**0.5),
        ("mean", {"bounds": (2, 5), "fill": 2}, table([]), table([5]), 3, 3),
        ("mean", {"bounds": (2, 5), "unit": "row"}, table([]), table([5]), 3, 3),
        ("variance", {"bounds": (2, 5)}, table([2]), table([5]), 6, 18**0.5),
        ("variance", {"bounds": (2, 5), "unit": "row"}, table([]), table([5]), 3, 3),
        ("histogram", {}, table([0]), table([1]), 2, 2**0.5),
        ("quantile", {"unit": "row"}, table([0]), table([0, 1]), 1, 1),
        ("vector-sum", {}, table([1]), table([-1]), 2, 2),
        ("vector-sum", {"unit": "row"}, table([1]), table([1, 1]), 1, 1),
    ],
)
def test_the_stated_sensitivity_is_reached(statistic, options, first, second, l1, l2):
    """So no less noise would do, and the tests above would catch a smaller bound."""
    for delta, order, expected in ((None, 1, l1), (1e-6, 2, l2)):
        asked = query(statistic, delta=delta, **options)
        terms = derive_terms(asked, 10, 10_000)
        steps = np.linalg.norm(encoded(asked, first) - encoded(asked, second), order)
        assert terms.sensitivity == pytest.approx(expected, rel=1e-6)
        assert steps / terms.steps * terms.statistic.span == pytest.approx(expected, rel=1e-6)
