from decimal import Decimal, localcontext

import numpy as np
import opendp.prelude as dp
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats

from tests.noise.laws import fit, law
from tgdp.accounting import Cost, rho_for
from tgdp.errors import InputError, Refused
from tgdp.noise import Randomness, gaussian_mechanism, least_gaussian_l2, pure_mechanism
from tgdp.weights import FULL_WEIGHT

ONE, DELTA = Decimal(1), Decimal("1e-6")
LEAST = least_gaussian_l2(ONE, DELTA)
GAUSSIAN = gaussian_mechanism(ONE, DELTA, LEAST**2, 1)
CASES = [
    ("laplace", pure_mechanism(Decimal(5), 1, 1), FULL_WEIGHT),
    ("laplace", pure_mechanism(ONE, 1, 1), FULL_WEIGHT),
    ("laplace", pure_mechanism(Decimal("0.3"), 1000, 2), FULL_WEIGHT),
    ("staircase", pure_mechanism(ONE, 7, 1), FULL_WEIGHT),
    ("staircase", pure_mechanism(Decimal(4), 10_000, 1), FULL_WEIGHT),
    ("negative-binomial", pure_mechanism(ONE, 1, 1), FULL_WEIGHT // 2),
    ("negative-binomial", pure_mechanism(ONE, 3000, 1), FULL_WEIGHT // 7),
    ("negative-binomial", pure_mechanism(ONE, 50, 1), FULL_WEIGHT - 1),
    ("gaussian", GAUSSIAN, FULL_WEIGHT),
    ("gaussian", GAUSSIAN, 1),
]
epsilons = st.decimals("0.05", "12", places=2)


def worst_loss(mass, l1):
    """The largest log-ratio between the mass function and its shifts by up to `l1`."""
    trim = max(mass.size // 2 - max(mass.size // 8, l1), 0)  # truncation distorts the ends
    log_mass = np.log(mass[trim : mass.size - trim])
    return max(abs(log_mass[shift:] - log_mass[:-shift]).max() for shift in range(1, l1 + 1))


@pytest.mark.parametrize(("name", "mechanism", "weight"), CASES)
def test_samples_follow_the_mass_function_and_no_wider_one(name, mechanism, weight):
    samples = mechanism.sample(Randomness(b"fit"), weight, 1_100_000)
    assert mechanism.name(weight) == name
    assert fit(samples, *law(mechanism, weight)) > 1e-3
    assert fit(samples, *law(mechanism, weight, stretch=1.03)) < 1e-9
    assert abs(np.corrcoef(abs(samples[1:]), abs(samples[:-1]))[0, 1]) < 0.004


def test_single_draws_follow_it_too():
    mechanism, rng = pure_mechanism(ONE, 300, 2), Randomness(b"single")
    samples = np.concatenate([mechanism.sample(rng, FULL_WEIGHT, 1) for _ in range(5000)])
    assert fit(samples, *law(mechanism), bins=10) > 1e-3
    assert fit(samples, *law(mechanism, stretch=1.2), bins=10) < 1e-9


@pytest.mark.parametrize("scale", [10**6, 2**23, 2**24, 2**45])
@pytest.mark.parametrize("kind", ["laplace", "parts", "gaussian"])
def test_wide_noise_has_the_right_shape_and_uniform_low_bits(kind, scale):
    rng, mechanism, curve = Randomness(b"wide"), pure_mechanism(ONE, scale, 2), stats.laplace
    if kind == "gaussian":
        mechanism, curve = gaussian_mechanism(ONE, DELTA, scale**2 // 20, 2), stats.norm
    weights = [1, 15_000, FULL_WEIGHT - 15_001] if kind == "parts" else [FULL_WEIGHT]
    samples = sum(mechanism.sample(rng, weight, 100_000) for weight in weights)
    assert stats.kstest(samples / mechanism.scale, curve.cdf).pvalue > 1e-3
    assert stats.kstest(samples / mechanism.scale / 1.1, curve.cdf).pvalue < 1e-9
    assert stats.chisquare(np.bincount(samples & 255)).pvalue > 1e-3


@pytest.mark.parametrize("mechanism", [CASES[1][1], CASES[2][1], GAUSSIAN])
def test_samples_agree_with_opendp(mechanism):
    dp.enable_features("contrib")
    domain = dp.vector_domain(dp.atom_domain(T="i64"))
    if mechanism is GAUSSIAN:
        peer = dp.m.make_gaussian(domain, dp.l2_distance(T="i64"), mechanism.scale)
    else:
        peer = dp.m.make_laplace(domain, dp.l1_distance(T="i64"), mechanism.scale)
    theirs = np.abs(peer([0] * 20_000))  # it takes no seed, hence the tiny level below
    ours = abs(mechanism.sample(Randomness(b"peer"), FULL_WEIGHT, 100_000))
    assert stats.ks_2samp(ours, theirs).pvalue > 1e-9
    assert stats.ks_2samp(ours * 1.2, theirs).pvalue < 1e-9


@given(epsilons, st.integers(1, 20), st.sampled_from([1, 2]))
def test_full_weight_spends_exactly_epsilon(epsilon, l1, dimension):
    mechanism = pure_mechanism(epsilon, l1, dimension)
    assert mechanism.cost == Cost(epsilon)
    assert worst_loss(law(mechanism)[1], l1) == pytest.approx(float(epsilon))


@pytest.mark.parametrize("weights", [(32_768, 32_768), (1, 65_535), (9363,) * 7, (50_000, 50_000)])
def test_parts_of_full_weight_together_are_private_and_fewer_are_not(weights):
    mechanism = pure_mechanism(ONE, 3, 1)
    total = np.ones(1)
    for weight in weights:
        short = total
        total = np.convolve(total, law(mechanism, weight)[1])
    middle = slice(total.size // 2 - 120, total.size // 2 + 121)
    assert worst_loss(total[middle], 3) < 1 + 1e-9
    assert worst_loss(short[short.size // 2 - 120 : short.size // 2 + 121], 3) > 1.05


@pytest.mark.parametrize("weights", [(FULL_WEIGHT,), (1, 1, FULL_WEIGHT - 2)])
def test_gaussian_parts_meet_their_rho_and_delta(weights):
    total = np.ones(1)
    for weight in weights:
        mass = law(GAUSSIAN, weight, bits=200)[1]
        total = np.convolve(total, mass[mass > 1e-100])
    total = total[200:-200]  # truncation distorts the ends
    p, q = total[LEAST:], total[:-LEAST]
    for order in (1.5, 2, 10, 25):
        renyi = special.logsumexp(order * np.log(p) + (1 - order) * np.log(q)) / (order - 1)
        assert renyi == pytest.approx(order * float(GAUSSIAN.cost.rho), rel=1e-9)
    assert 1e-8 < np.maximum(p - np.e * q, 0).sum() < 1e-6


@pytest.mark.parametrize(("name", "mechanism", "weight"), CASES)
def test_variance_and_reach_match_the_mass_function(name, mechanism, weight):
    values, mass = law(mechanism, weight)
    assert mechanism.variance(weight) == pytest.approx(mass @ values**2)
    for groups in (1, 8):
        total = np.fft.irfft(np.fft.rfft(mass, 1 << (8 * mass.size).bit_length()) ** groups)
        distance = abs(np.arange(total.size) - groups * values[-1])
        reach = mechanism.reach(groups * weight / FULL_WEIGHT, bits=20)
        assert total[distance > reach].sum() < 2**-20 < total[distance > reach / 4].sum()


@given(epsilons, st.integers(2, 12))
def test_the_staircase_is_the_best_one_and_only_for_one_coordinate(epsilon, l1):
    laplace = pure_mechanism(epsilon, l1, 1, staircase=False)
    assert laplace == pure_mechanism(epsilon, l1, 2)
    values = law(laplace)[0]
    variances = [laplace.variance(FULL_WEIGHT)]
    for first in range(1, l1 + 1):
        mass = np.exp(-float(epsilon) * (abs(values) // l1 + (abs(values) % l1 >= first)))
        variances.append(mass @ values**2 / mass.sum())
    assert pure_mechanism(epsilon, l1, 1).variance(FULL_WEIGHT) == pytest.approx(min(variances))


@given(epsilons, st.integers(1, 30), st.integers(1, 10**5), st.integers(1, 10**7))
def test_gaussian_rounds_fit_their_total_with_nothing_to_spare(epsilon, places, rounds, dimension):
    delta = Decimal(10) ** -places
    least = least_gaussian_l2(epsilon, delta, rounds)
    mechanism = gaussian_mechanism(epsilon, delta, least**2, dimension, rounds=rounds)
    allowance = rho_for(epsilon, delta)
    assert (mechanism.cost * rounds).fits(Cost(rho=allowance))
    assert mechanism.cost.rho * rounds > allowance * Decimal("0.99999")
    assert mechanism.cost.rho * 2 * mechanism.sigma_squared > least**2
    assert mechanism.variance(1) >= 16
    with pytest.raises((Refused, InputError), match="at least"):
        gaussian_mechanism(epsilon, delta, (least - 1) ** 2, dimension, rounds=rounds)


def test_fingerprints_are_the_same_everywhere():
    with localcontext(prec=3):
        pure = pure_mechanism(Decimal("2.50"), 10**9, 1)
        gaussian = gaussian_mechanism(Decimal("1.25"), DELTA, 10**12, 5, rounds=7)
    assert pure.fingerprint == "pure/1 rate=1/400000000 period=1000000000 first=296374837"
    assert gaussian.fingerprint == "gaussian/1 sigma_squared=94795580841747"


@pytest.mark.parametrize(("epsilon", "l1"), [(1000, 1), (10**6, 1), (10**6, 2**58), (800, 10**9)])
def test_the_largest_epsilons_leave_no_noise(epsilon, l1):
    mechanism = pure_mechanism(Decimal(epsilon), l1, 1)
    assert not mechanism.sample(Randomness(b"none"), FULL_WEIGHT, 100_000).any()
    assert mechanism.variance(FULL_WEIGHT) == 0
    assert mechanism.fold([0, 1], 0, l1).tolist() == [0, 1]


@pytest.mark.parametrize(
    ("build", "error", "advice"),
    [
        (lambda: pure_mechanism(Decimal("1e-18"), 1, 1), Refused, "larger epsilon"),
        (lambda: pure_mechanism(Decimal(10**6), 2**60, 1), Refused, "narrower bounds"),
        (lambda: pure_mechanism(Decimal("1e7"), 1, 1), Refused, "at most 1,000,000"),
        (lambda: pure_mechanism(Decimal(0), 1, 1), InputError, "epsilon"),
        (lambda: pure_mechanism(Decimal("NaN"), 1, 1), InputError, "epsilon"),
        (lambda: pure_mechanism(ONE, 0, 1), InputError, "sensitivity"),
        (lambda: gaussian_mechanism(ONE, DELTA, 2**100, 1), Refused, "larger epsilon"),
        (lambda: gaussian_mechanism(*[Decimal("1e-40")] * 2, 1, 1), Refused, "larger epsilon"),
        (lambda: gaussian_mechanism(ONE, ONE, 10**6, 1), InputError, "delta"),
        (lambda: gaussian_mechanism(ONE, DELTA, 10**6, 1, rounds=0), InputError, "rounds"),
        (lambda: GAUSSIAN.sample(Randomness(), 0, 1), ValueError, "weight"),
    ],
)
def test_impossible_parameters_are_refused_with_advice(build, error, advice):
    with pytest.raises(error, match=advice):
        build()
