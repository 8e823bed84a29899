"""The gradient's encoder, and the description of features that it rests on."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.queries.rounds import answer, encoded, table
from tests.queries.test_sensitivity import ROWS, TABLES, distances, from_rows
from tgdp.errors import InputError
from tgdp.noise import Randomness
from tgdp.queries import Query, derive_terms, encode
from tgdp.queries.features import read_features

LOGISTIC = {
    "label": {"column": "g", "positive": ["a"], "negative": ["b"]},
    "features": {"x": {"bounds": [-2, 2]}, "y": {"edges": [0, 1]}},
}
LINEAR = {
    "label": {"column": "y", "bounds": [-3, 3]},
    "features": {"x": {"bounds": [-2, 2]}, "g": {"values": ["a", "b", "z"]}},
}
WEIGHTS = st.lists(st.floats() | st.floats(-3, 3), min_size=5, max_size=5).map(np.array)


def gradient(features=LOGISTIC, **options):
    return Query.of("gradient", features=features, epsilon=1, delta=1e-6, **{"clip": 1, **options})


def measured(query, data, weights):
    terms = derive_terms(query, 10, 10_000)
    return encode(terms, data, Randomness(b"seed"), np.array(weights)) * query.clip / terms.steps


@pytest.mark.parametrize("unit", ["node", "row"])
@pytest.mark.parametrize("features", [LOGISTIC, LINEAR], ids=["logistic", "linear"])
@settings(max_examples=60)
@given(TABLES, TABLES, ROWS, WEIGHTS, st.sampled_from([1e-40, 0.01, 1, 1e40]))
def test_neighbours_are_within_the_sensitivity(features, unit, rows, others, row, weights, clip):
    terms = derive_terms(gradient(features, unit=unit, clip=clip), 10, 10_000)
    pair = rows, others if unit == "node" else [row, *rows]
    first, second = (encode(terms, from_rows(part), Randomness(b""), weights) for part in pair)
    assert distances(first, second)[1] <= terms.bound.l2_squared


def test_one_row_reaches_the_sensitivity():
    query = gradient(unit="row", clip=0.1)
    assert np.linalg.norm(measured(query, table([2]), [0] * 5)) == pytest.approx(0.1)
    assert derive_terms(query, 10, 10_000).sensitivity == pytest.approx(0.1)


@pytest.mark.parametrize("unit", ["node", "row"])
def test_unclipped_it_is_the_textbook_gradient(unit):
    weights = np.array([0.1, -0.7, 0.2, 0.3, -0.4])
    data = table([1, -9, None, 0], y=[-1.5, 0, 1, 5], g=["a", "b", "a", "other"])
    share, count = (1, 3) if unit == "row" else (1 / 3, 1)

    inputs = np.array([[1, 0.5, 1, 0, 0], [1, -1, 0, 1, 0], [1, 0, 0, 0, 1]])
    expected = (1 / (1 + np.exp(-inputs @ weights)) - [1, 0, 1]) @ inputs * share
    found = measured(gradient(unit=unit, clip=8), data, weights)
    assert found == pytest.approx([*expected, 2 * count], abs=1e-5)

    share, count = (1, 4) if unit == "row" else (1 / 4, 1)
    inputs = np.array([[1, 0.5, 1, 0, 0], [1, -1, 0, 1, 0], [1, 0, 1, 0, 0], [1, 0, 0, 0, 0]])
    expected = (inputs @ weights - [-0.5, 0, 1 / 3, 1]) @ inputs * share
    found = measured(gradient(LINEAR, unit=unit, clip=8), data, weights)
    assert found == pytest.approx([*expected, 2 * count], abs=1e-5)


@pytest.mark.parametrize("unit", ["node", "row"])
def test_rows_without_a_label_or_filtered_out_add_nothing(unit):
    assert not encoded(gradient(unit=unit), table([1, 2], g=["other", None])).any()
    assert not encoded(gradient(unit=unit, where="x > 5"), table([1, 2])).any()
    assert not encoded(gradient(unit=unit), table([])).any()


def test_a_gradient_survives_the_wire_and_names_its_columns():
    query = gradient(where="z > 0", rounds=7)
    assert Query.from_json(query.to_json()) == query
    assert query.needed_columns == ("x", "y", "g", "z")
    labels = answer(gradient(), [table([1])]).labels
    assert labels[:5] == ("(intercept)", "x", "y < 0", "y >= 0", "y >= 1")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 2}, "version 2"),
        ({"feature": {}}, "has the key 'feature'"),
        ({"features": {}}, "must describe"),
        ({"features": {"x": [0, 1]}}, "must be a table"),
        ({"features": {"x": {"bounds": [1, 0]}}}, "low below high"),
        ({"features": {"x": {"bounds": [0, float("inf")]}}}, "bounds of feature 'x'"),
        ({"features": {"x": {"bounds": [0, 1], "edges": [1]}}}, "exactly one"),
        ({"features": {"x": {"edges": [2, 1]}}}, "rising"),
        ({"features": {"x": {"values": ["a", "a"]}}}, "twice"),
        ({"features": {"G": {"values": ["a"]}}}, "both a feature and the label"),
        ({"label": None}, "must be a table"),
        ({"label": {"column": "g", "positive": ["a"]}}, "positive and negative"),
        ({"label": {"column": "g", "positive": [1], "negative": ["1.0"]}}, "1.0"),
    ],
)
def test_a_wrong_description_is_refused_with_its_cause(change, message):
    with pytest.raises(InputError, match=message):
        read_features({**LOGISTIC, **change})
