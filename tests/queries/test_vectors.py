import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from tests.queries.rounds import encoded, lone, query, table
from tgdp.errors import InputError
from tgdp.noise import Randomness
from tgdp.queries import Query, decode, derive_terms, encode, encode_vector
from tgdp.queries.ball import Ball

pytestmark = pytest.mark.filterwarnings("error")
NORMS = pytest.mark.parametrize(("delta", "order"), [(None, 1), (1e-6, 2)])


def terms_for(dimension, delta=1e-6, clip=1, nodes=16):
    options = {"function": "f", "dimension": dimension, "clip": clip, "delta": delta}
    return derive_terms(Query.of("vector-sum", epsilon=1, **options), nodes, 0)


def inside(integers, terms, order):
    return sum(abs(value) ** order for value in integers.tolist()) <= terms.steps**order


@NORMS
@pytest.mark.parametrize("cells", [[0, 0], [1e200, 1e200], [math.nan, 1]])
def test_awkward_columns_stay_within_the_clip(cells, delta, order):
    asked = query("vector-sum", delta=delta)
    terms = derive_terms(asked, 10, 10_000)
    integers = encoded(asked, table(cells[:1], cells[1:]))
    assert inside(integers, terms, order)
    assert np.linalg.norm(integers, order) / terms.steps == pytest.approx(
        min(cells[1], 1), abs=1e-6
    )


@NORMS
@given(
    values=st.sampled_from([np.float32, np.float64, np.int64]).flatmap(lambda t: arrays(t, 3)),
    clip=st.sampled_from([1e-40, 1e-19, 1, 1e19, 1e40]),
    repeats=st.sampled_from([1, 2000]),
)
def test_any_output_is_clipped_and_keeps_its_direction(values, clip, repeats, delta, order):
    terms = terms_for(3 * repeats, delta, clip)
    integers = encode_vector(terms, np.tile(values, repeats), Randomness(b"any"))
    assert inside(integers, terms, order)
    expected = np.zeros(integers.size)
    if np.isfinite(values).all() and values.any():
        peak = float(np.abs(values.astype(float)).max())
        with np.errstate(under="ignore"):
            direction = np.tile(values.astype(float) / peak, repeats)
            expected = direction * min(peak / clip, 1 / np.linalg.norm(direction, order))
    np.testing.assert_allclose(integers, expected * terms.steps, rtol=0.01, atol=1.01)


@pytest.mark.parametrize(
    "values",
    [None, np.ones(3), np.array([np.nan, 1]), np.array([1, -np.inf]), np.array(["a", "b"])],
)
def test_what_is_not_a_vector_counts_as_zeros(values):
    assert encode_vector(terms_for(2), values, Randomness(b"")).tolist() == [0, 0]


@NORMS
@pytest.mark.parametrize("size", [0.5, 50])
def test_a_long_vector_survives_a_32_bit_word(size, delta, order):
    terms = terms_for(200_000, delta)
    values = np.random.default_rng(0).normal(size=200_000).astype(np.float32)
    values *= size / np.linalg.norm(values, order)
    untouched = values.copy()
    integers = encode_vector(terms, values, Randomness(b"long"))
    assert (terms.word_bits, integers.dtype) == (32, np.int16 if delta else np.int32)
    assert np.array_equal(values, untouched)
    integers.flags.writeable = False
    result = decode(terms, [lone(2)], [integers])
    np.testing.assert_allclose(result.estimate, values / max(size, 1), 0.01, 1.01 / terms.steps)
    assert (result.labels, result.stderr.shape, type(result.interval)) == (None, (1,), float)


@pytest.mark.parametrize("steps", [0.3, -0.3])
def test_values_below_one_step_are_rounded_without_bias(steps):
    terms = terms_for(200_000)
    values = np.full(200_000, steps / terms.steps, np.float32)
    assert encode_vector(terms, values, Randomness(b"")).mean() == pytest.approx(steps, abs=0.006)


@pytest.mark.parametrize("euclidean", [False, True])
def test_the_exact_check_catches_rounding_that_leaves_the_ball(euclidean):
    class AlwaysUp:
        def words(self, count, dtype):
            return np.full(count, 255, dtype)

    ball, values = Ball(10_000, 10_000, euclidean), np.ones(10_000)
    assert ball.encode(values * 1e3, 1, Randomness(b""), np.int64).any()
    values[0] = 50  # so that the rest are not whole steps, with room to round up
    assert not ball.encode(values * 1e3, 1, AlwaysUp(), np.int64).any()


def test_each_encoder_refuses_the_others_queries():
    with pytest.raises(InputError):
        encode(terms_for(2), table([1]), Randomness())
    with pytest.raises(InputError):
        encode_vector(derive_terms(query("vector-sum", unit="row"), 1, 1), None, Randomness())
