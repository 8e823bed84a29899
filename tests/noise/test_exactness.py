"""Each step of the argument in tgdp/noise/sampler.py."""

import math
from decimal import Context
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from tgdp.noise import Randomness
from tgdp.noise import sampler as sampling
from tgdp.noise.sampler import TILES, Sampler, lies_under
from tgdp.noise.shapes import MARGIN, Gaussian, NegativeBinomial, Staircase
from tgdp.weights import FULL_WEIGHT

PRECISE = Context(prec=80)
SHAPES = [
    Staircase(Fraction(1)),
    Staircase(Fraction(1, 1000)),
    Staircase(Fraction(1, 2**45)),
    Staircase(Fraction(4), 1000, 196),
    Gaussian(Fraction(33, 2)),
    Gaussian(Fraction(10**12)),
    NegativeBinomial(Fraction(1, 3), Fraction(1, 2)),
    NegativeBinomial(Fraction(1, 10**9), Fraction(20_001, FULL_WEIGHT)),
]


def spread(low, high):
    """Integers of every order of magnitude from 2^low to 2^high."""
    return st.integers(low, high - 1).flatmap(lambda bits: st.integers(2**bits, 2 ** (bits + 1)))


rates = st.builds(Fraction, spread(0, 20), spread(0, 46))
weights = st.integers(1, FULL_WEIGHT - 1).map(lambda weight: Fraction(weight, FULL_WEIGHT))
shapes = st.one_of(
    st.builds(Staircase, rates),
    st.builds(
        lambda rate, period, part: Staircase(rate, period, 1 + period // part),
        st.builds(Fraction, spread(0, 16), st.just(100)),
        spread(1, 39),
        spread(1, 20),
    ),
    st.builds(Gaussian, spread(4, 92).map(Fraction)),
    st.builds(NegativeBinomial, rates, weights),
)


def true_height(shape, magnitude):
    exponent = shape.exponent(magnitude, 30)
    return PRECISE.exp(PRECISE.divide(-exponent.numerator, exponent.denominator))


class Scripted(Randomness):
    """Hands out the given words first, one for each call."""

    def __init__(self, seed, *script):
        super().__init__(seed)
        self.script = list(script)

    def words(self, count, dtype):
        if self.script:
            return np.full(count, self.script.pop(0), dtype)
        return super().words(count, dtype)


@given(shapes, st.lists(st.floats(0, 1), min_size=3, max_size=3))
@settings(max_examples=200)
def test_floats_stay_far_inside_their_margin(shape, places):
    magnitudes = [int(2 * shape.extent * place**power) for place in places for power in (1, 8)]
    for magnitude, height in zip(magnitudes, shape.height(np.array(magnitudes)), strict=True):
        exact = float(true_height(shape, magnitude))
        assert height == pytest.approx(exact, rel=MARGIN / 16, abs=2.0**-1000)


@pytest.mark.parametrize("digits", [20, 60])
@pytest.mark.parametrize("k", [0, 1, 30, 31, 71, 900])
@pytest.mark.parametrize("weight", [1, 20_001, FULL_WEIGHT - 1])
def test_stirlings_series_agrees_with_the_plain_product(weight, k, digits):
    top = math.prod(i * FULL_WEIGHT + weight for i in range(k))
    exact = PRECISE.ln(PRECISE.divide(FULL_WEIGHT**k * math.factorial(k), top))
    shape = NegativeBinomial(Fraction(1, 7), Fraction(weight, FULL_WEIGHT))
    assert abs(shape.exponent(k, digits) - Fraction(exact) - Fraction(k, 7)) * 10**digits < 1


@given(shapes)
def test_the_tiles_give_every_integer_its_exact_share(shape):
    sampler = Sampler(shape)
    assert sampler.codes.size == TILES
    assert sampler.tail_tile < TILES
    assert sampler.first_edge > 0.9 * TILES  # or it would be slow
    codes, block = np.unique(sampler.codes[: sampler.tail_tile], return_inverse=True)
    codes = codes.astype(np.int64)
    widths = codes & -codes
    starts = (codes - widths) // 2
    limit = 2**sampler.bits
    assert [*starts, limit] == [-limit * shape.signed, *(starts + widths)]

    edge = block[sampler.first_edge :]
    inner = np.bincount(block[: sampler.first_edge], minlength=codes.size)
    for k in (starts, starts + widths // 2, starts + widths - 1):
        height = shape.height(abs(k))
        curve = sampler.stretch[: edge.size] * height[edge]
        under = np.bincount(edge, np.clip(curve - sampler.layers[: edge.size], 0, 1), codes.size)
        assert np.allclose((inner + under) / widths, sampler.zoom * height, rtol=1e-13, atol=1e-300)


@given(shapes, st.integers(0, 12))
def test_the_curve_stays_at_the_foot_of_the_tails_tile(shape, octave):
    bits = shape.extent.bit_length() + octave
    log_stretch = math.log(TILES * 2 ** (bits + octave + 2))
    assert log_stretch - shape.exponent(2**bits, 5) < math.log(2**-32)


@pytest.mark.parametrize("shape", SHAPES)
def test_exact_arithmetic_reaches_the_floats_verdicts(shape, monkeypatch):
    sampler = Sampler(shape)
    quick = sampler.sample(Randomness(b"both"), 20_000)
    verdicts = []

    def recorded(*arguments):
        verdicts.append(lies_under(*arguments))
        return verdicts[-1]

    monkeypatch.setattr(sampling, "MARGIN", 1e300)  # floats now decide nothing
    monkeypatch.setattr(sampling, "lies_under", recorded)
    with np.errstate(over="ignore"):
        assert np.array_equal(sampler.sample(Randomness(b"both"), 20_000), quick)
    assert set(verdicts) == {True, False}


@pytest.mark.parametrize("shape", SHAPES)
def test_a_point_on_the_curve_is_kept_with_the_right_odds(shape):
    sampler = Sampler(shape)
    # Find a proposal whose first 32 bits of height straddle the curve, well inside their range.
    for edge in range(sampler.tail_tile - sampler.first_edge):
        value = int(sampler.codes[sampler.first_edge + edge]) >> 1
        curve = Fraction(sampler.stretch[edge]) * Fraction(true_height(shape, abs(value)))
        bits, odds = divmod((curve - int(sampler.layers[edge])) * 2**32, 1)
        if 0 <= bits < 2**32 and 0.15 < odds < 0.85:
            break
    kept = 0
    for trial in range(150):
        rng = Scripted(bytes([trial]), sampler.first_edge + edge, 0, bits)
        proposal = np.empty(1, np.int64)
        kept += not sampler._propose(rng, proposal).size
        assert proposal[0] == value
    assert stats.binomtest(kept, 150, float(odds)).pvalue > 1e-3
    assert stats.binomtest(kept, 150, float(odds + Fraction(1, 2)) % 1).pvalue < 1e-6


@pytest.mark.parametrize("shape", [SHAPES[0], SHAPES[4], SHAPES[6]])
def test_values_beyond_the_blocks_can_be_drawn(shape):
    class Lowest(Scripted):
        def below(self, bound):
            return 1 if bound == 2 else 0

    sampler = Sampler(shape)
    drawn = sampler.sample(Lowest(b"", sampler.tail_tile, 0, 0), 1)
    assert drawn[0] == (-(2**sampler.bits) - 1 if shape.signed else 2**sampler.bits)
    for tile, height in [(sampler.tail_tile, 0), (sampler.tail_tile, 1), (TILES - 1, 0)]:
        assert sampler._propose(Scripted(b"", tile, 0, height), drawn).size == 1


@pytest.mark.parametrize(
    "shape", [Staircase(Fraction(50)), NegativeBinomial(Fraction(50), Fraction(1, 2))]
)
def test_a_tail_proposal_states_its_own_probability(shape):
    sampler, rng = Sampler(shape), Randomness(b"tails")
    proposals = [sampler._propose_in_tails(rng) for _ in range(8000)]
    chance = {value: sampler.zoom / stretch for value, stretch in proposals if -17 < value < 16}
    assert sorted(chance) == [*range(-16, -4 if shape.signed else -16), *range(4, 16)]
    counts = [sum(value == k for value, _ in proposals) for k in chance]
    expected = np.array(list(chance.values())) * 8000
    assert stats.chi2.sf(np.sum((counts - expected) ** 2 / expected), len(counts)) > 1e-3
    assert stats.chi2.sf(np.sum((counts - expected / 2) ** 2 / expected), len(counts)) < 1e-9
