import math
from collections import Counter
from decimal import Decimal

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.noise.laws import law
from tgdp.errors import InputError
from tgdp.noise import Randomness, gaussian_mechanism, pure_mechanism, total_error
from tgdp.weights import FULL_WEIGHT

CONFIDENCES = np.array([0.5, 0.7, 0.9, 0.95, 0.99, 0.999, 0.9999])
# The sizes of the 128 groups in a plan for email-Eu-core.
EMAIL = np.repeat(
    [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 12, 13, 15, 16, 22, 36, 37, 48, 54, 65, 287],
    [22, 36, 20, 12, 8, 4, 3, 5, 2, 3, 2, 2, 1, 1, 1, 1, 1, 1, 1, 1, 1],
)

epsilons = st.sampled_from(["0.1", "0.3", "0.7", "1", "1.6", "2.2", "3.3", "4.5", "6", "8", "11"])
epsilons = epsilons.map(Decimal)
sensitivities = st.sampled_from([1, 2, 3, 10, 40])
places = st.one_of(st.sampled_from([0, 0.5, 1]), st.floats(0, 1))
# How many groups, of what size, with their true sums at what place in the range.
crowds = st.lists(
    st.tuples(st.sampled_from([1, 2, 4, 9, 128, 1600]), st.sampled_from([1, 2, 3, 10, 42]), places),
    min_size=1,
    max_size=3,
)


def folded_law(mechanism, span, truth):
    values, mass = law(mechanism, bits=30)
    return mechanism.fold(truth + values, 0, span) - truth, mass


def needed(parts, radius, points=1 << 14):
    """The half-widths at CONFIDENCES for a sum of (copies, errors, probabilities), by convolution.

    They come with what the grid may have added or taken away.
    """
    step, transform, drift = 2 * radius / points, 1, 0
    for copies, errors, mass in parts:
        cells = np.rint(errors / step).astype(int)
        drift += copies * step * (cells @ mass)
        transform = transform * np.fft.rfft(np.bincount(cells % points, mass, points)) ** copies
    size = abs((np.arange(points) * step - drift + radius) % (2 * radius) - radius)
    order = np.argsort(size)
    widths = size[order][np.searchsorted(np.cumsum(np.fft.irfft(transform)[order]), CONFIDENCES)]
    return widths, step * (1 + math.sqrt(sum(part[0] for part in parts)))


def half_widths(error):
    return np.array([error.half_width(confidence) for confidence in CONFIDENCES])


@given(epsilons, sensitivities, st.sampled_from([1, 2]), st.integers(0, 60))
@settings(max_examples=40)
def test_folding_is_unbiased_with_the_stated_variance(epsilon, l1, dimension, span):
    mechanism = pure_mechanism(epsilon, l1, dimension)
    values, mass = law(mechanism)
    truths = np.arange(span + 1)[:, None] - 7
    errors = mechanism.fold(truths + values, -7, span - 7) - truths
    assert errors @ mass == pytest.approx(0, abs=1e-8)
    variances = errors**2 @ mass
    stated = mechanism.folded_variance(np.arange(span + 1), span - np.arange(span + 1))
    assert variances == pytest.approx(stated)
    assert total_error(mechanism, [span], []).stderr ** 2 == pytest.approx(variances.max())


def test_a_folded_count_of_one_is_randomised_response():
    mechanism = pure_mechanism(Decimal(1), 1, 1)
    no, yes = -1 / (math.e - 1), math.e / (math.e - 1)
    assert mechanism.fold([-9, 0, 1, 9], 0, 1) == pytest.approx([no, no, yes, yes])
    assert mechanism.folded_variance(0, 1) == pytest.approx(math.e / (math.e - 1) ** 2)


def test_gaussian_broadcasts_are_not_folded():
    mechanism = gaussian_mechanism(Decimal(1), Decimal("1e-6"), 10**6, 1)
    assert mechanism.fold([-5, 50], 0, [[1], [2]]).tolist() == [[-5, 50]] * 2
    assert total_error(mechanism, [1], []).stderr == mechanism.scale


def test_one_laplace_draw_of_scale_one():
    error = total_error(pure_mechanism(Decimal(1), 1, 1), [], [FULL_WEIGHT])
    assert [error.half_width(confidence) for confidence in (0.5, 0.95, 0.99)] == [1, 3, 4]


@pytest.mark.parametrize("miss", [1e-6, 1e-8, 1e-15])
def test_extreme_confidences_still_cover(miss):
    mechanism = pure_mechanism(Decimal("4.5"), 3, 1)
    values, mass = law(mechanism, bits=80)
    width = total_error(mechanism, [300], []).half_width(1 - miss)
    assert mass[abs(values) > width].sum() <= miss < mass[abs(values) > width / 3].sum()


@pytest.mark.parametrize(("epsilon", "l1"), [(60, 1), (60, 10**12), (650, 10**9)])
def test_the_faint_shift_of_nearly_noiseless_folding_is_covered(epsilon, l1):
    mechanism = pure_mechanism(Decimal(epsilon), l1, 1)
    assert (
        0 < -20 * mechanism.fold(0, 0, l1) <= total_error(mechanism, [l1] * 20, []).half_width(0.95)
    )


def test_the_laplace_quantile_would_not_cover_a_folded_broadcast():
    mechanism = pure_mechanism(Decimal("0.1"), 1, 1)

    def worst_coverage(error):
        laws = (folded_law(mechanism, 42, truth) for truth in range(43))
        return min(mass[abs(errors) <= error.half_width(0.95)].sum() for errors, mass in laws)

    assert worst_coverage(total_error(mechanism, [], [FULL_WEIGHT])) < 0.88
    assert worst_coverage(total_error(mechanism, [42], [])) >= 0.95


@given(epsilons, sensitivities, st.sampled_from([1, 2]), crowds, st.sampled_from([0, 0, 1, 50]))
@settings(max_examples=300)
def test_half_widths_hold_wherever_the_true_sums_lie(epsilon, l1, dimension, crowd, rounded):
    mechanism = pure_mechanism(epsilon, l1, dimension)
    spans = [size * l1 for copies, size, _ in crowd for _ in range(copies)]
    stated = half_widths(total_error(mechanism, spans, [], rounded / 4))
    parts = [(n, *folded_law(mechanism, k * l1, round(k * l1 * at))) for n, k, at in crowd]
    parts.append((rounded, np.array([-0.5, 0.5]), np.array([0.5, 0.5])))
    widths, doubt = needed(parts, max(2.5 * stated[-1], 3 * l1, 12 * mechanism.scale))
    assert np.all(widths - doubt <= stated)
    assert np.all(np.diff(stated) >= 0)


@given(epsilons, sensitivities, crowds, st.lists(st.floats(-1, 1), max_size=4), st.booleans())
@settings(max_examples=100)
def test_the_multiplier_covers_any_combination(epsilon, l1, crowd, others, folded):
    mechanism, coefficients = pure_mechanism(epsilon, l1, 2), [1, *others]
    spans = [size * l1 for copies, size, _ in crowd for _ in range(copies)]
    error = total_error(mechanism, spans * folded, [FULL_WEIGHT] * len(spans) * (not folded))
    multipliers = np.array([error.multiplier(c, len(coefficients)) for c in CONFIDENCES])
    stated = multipliers * error.stderr * math.hypot(*coefficients)
    parts = []
    for copies, size, at in crowd:
        errors, mass = law(mechanism, bits=30)
        if folded:
            errors, mass = folded_law(mechanism, size * l1, round(size * l1 * at))
        parts += [(copies, coefficient * errors, mass) for coefficient in coefficients]
    widths, doubt = needed(parts, max(2.5 * stated[-1], 3 * l1, 12 * mechanism.scale))
    assert np.all(widths - doubt <= stated)
    assert error.multiplier(0.95) >= multipliers[3]


@pytest.mark.parametrize("terms", [1, 30, 100, 1000])
@pytest.mark.parametrize("epsilon", [1, 2, 3, 8])
def test_the_multiplier_covers_long_sums_of_rare_jumps(epsilon, terms):
    mechanism = pure_mechanism(Decimal(epsilon), 1, 2)
    error = total_error(mechanism, [], [FULL_WEIGHT])
    stated = np.array([error.multiplier(c) for c in CONFIDENCES]) * error.stderr * terms**0.5
    assert np.all(needed([(terms, *law(mechanism))], 1024)[0] <= stated + 1e-9)


@pytest.mark.parametrize("weights", [[9363] * 16, [FULL_WEIGHT, 1, 30_000], [FULL_WEIGHT] * 4])
@pytest.mark.parametrize(
    "mechanism",
    [
        pure_mechanism(Decimal(2), 1000, 1),
        pure_mechanism(Decimal(1), 100, 2),
        gaussian_mechanism(Decimal(1), Decimal("1e-6"), 10**5, 1),
    ],
)
def test_unfolded_half_widths_are_nearly_exact(mechanism, weights):
    stated = half_widths(total_error(mechanism, [], weights))
    parts = [(copies, *law(mechanism, weight)) for weight, copies in Counter(weights).items()]
    widths, _ = needed(parts, 1 << 15, points=1 << 16)
    assert np.all(widths <= stated + 1e-6)
    assert np.all(stated <= 1.06 * widths)


@pytest.mark.parametrize(
    ("epsilon", "l1", "gain"),
    [
        ("0.1", 10**6, 1.6),
        ("0.5", 10**6, 1.25),
        ("1", 10**6, 1.14),
        ("2", 10**6, 1.18),
        ("4", 10**6, 1.85),
        ("6", 10**6, 3.5),
        ("8", 10**6, 8.5),
        ("1", 1, 1.3),
    ],
)
def test_a_real_graph_gets_less_error_than_the_paper_and_a_tight_interval(epsilon, l1, gain):
    mechanism, spans = pure_mechanism(Decimal(epsilon), l1, 1), EMAIL * l1
    error = total_error(mechanism, spans, [])
    noise = mechanism.sample(Randomness(b"email"), FULL_WEIGHT, 20_000 * 128).reshape(-1, 128)
    errors = (mechanism.fold(noise + spans // 2, 0, spans) - spans // 2).sum(axis=1)
    assert errors.std() == pytest.approx(error.stderr, rel=0.025)
    assert 2 * 127.5 * (l1 / float(epsilon)) ** 2 / error.stderr**2 >= gain
    assert 1 <= error.half_width(0.95) / np.quantile(abs(errors), 0.95) <= 1.15


@pytest.mark.parametrize("spans", [[], [0], [5]])
def test_no_noise_gives_no_width(spans):
    error = total_error(pure_mechanism(Decimal(10**6), 5, 1), spans, [])
    assert (error.stderr, error.half_width(0.95), error.multiplier(0.95)) == (0, 0, 0)


@pytest.mark.parametrize("confidence", [0, 1, 95, math.nan])
def test_confidence_is_checked(confidence):
    with pytest.raises(InputError, match="confidence"):
        total_error(pure_mechanism(Decimal(1), 1, 1), [1], []).half_width(confidence)
