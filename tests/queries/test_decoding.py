from dataclasses import replace
from decimal import Decimal

import numpy as np
import pytest

from tests.queries.rounds import BY, STATISTICS, answer, lone, query, table
from tgdp.errors import InputError
from tgdp.noise import Randomness
from tgdp.queries import (
    GroupShape,
    decode,
    derive_terms,
    encode,
    epsilon_for_width,
    predict_variance,
    predict_width,
)
from tgdp.queries.decoding import Decoder
from tgdp.weights import FULL_WEIGHT

pytestmark = pytest.mark.filterwarnings("error")
TRIALS = 3000
LEAST_COVERAGE = 0.95 - 4 * (0.95 * 0.05 / TRIALS) ** 0.5
KINDS = {
    "count": ("count", {"where": "x > 0.4"}),
    "sum": ("sum", {}),
    "mean": ("mean", {}),
    "filled mean": ("mean", {"fill": 0}),
    "variance": ("variance", {}),
    "histogram": ("histogram", {"bins": 2}),
    "quantile": ("quantile", {"bins": 4, "q": 0.7}),
    "vector-sum": ("vector-sum", {}),
}
# Each group repeats one of these: both edges of the range, its middle, and a spread.
DATA = [[table([x]) for x in values] for values in ([0], [1], [0.5], [0, 1], [0.1, 0.4, 0.74])]


def trials(asked, tables, repeats, groups, noise_times=1, weights=(FULL_WEIGHT,)):
    """The truth and many readings, over equal groups that each hold `tables` `repeats` times."""
    shape = replace(lone(len(tables) * repeats), weights=weights)
    terms = derive_terms(asked, shape.senders * groups, shape.rows * groups)
    rng, statistic = Randomness(b"trials"), terms.statistic
    total = sum(encode(terms, data, rng) for data in tables) * repeats
    size = (groups, TRIALS, terms.dimension)
    noise = sum(terms.mechanism.sample(rng, weight, np.prod(size)) for weight in weights)
    totals = list(total + noise_times * noise.reshape(size))
    truth = statistic.truth(total * groups / terms.steps, tables, shape.senders * groups)
    return truth, Decoder(terms, [shape] * groups).read(totals)


def coverage(truth, reading):
    low, high = reading.ends()
    return ((low <= truth) & (truth <= high)).mean(axis=0).min()


@pytest.mark.parametrize(("groups", "repeats"), [(1, 1), (1, 42), (4, 30), (128, 2)])
@pytest.mark.parametrize("kind", KINDS)
def test_intervals_cover(kind, groups, repeats):
    statistic, options = KINDS[kind]
    variants = [{"epsilon": 0.1}, {"epsilon": 4}]
    if groups < 128:
        variants += [{}, {"delta": 1e-6}, *([] if "fill" in options else [{"unit": "row"}])]
    for variant in variants:
        for tables in DATA:
            truth, reading = trials(query(statistic, **options, **variant), tables, repeats, groups)
            assert coverage(truth, reading) >= LEAST_COVERAGE, (variant, truth)


@pytest.mark.parametrize("kind", KINDS)
def test_intervals_cover_under_fractional_weights_and_fail_with_more_noise(kind):
    statistic, options = KINDS[kind]
    asked, weights = query(statistic, **options), (FULL_WEIGHT // 2,) * 3
    assert coverage(*trials(asked, DATA[4], 50, 4, 1, weights)) >= LEAST_COVERAGE
    more = 6 if kind == "quantile" else 2  # its interval is widened to whole bins
    assert coverage(*trials(asked, DATA[4], 50, 4, more, weights)) < LEAST_COVERAGE - 0.02


@pytest.mark.parametrize("kind", [name for name in KINDS if name != "quantile"])
def test_stderr_is_the_measured_error(kind):
    truth, reading = trials(query(KINDS[kind][0], **KINDS[kind][1]), DATA[4], 100, 4)
    measured = np.sqrt(((reading.estimate - truth) ** 2).mean(axis=0))
    assert reading.stderr.mean() == pytest.approx(measured, rel=0.06)


@pytest.mark.parametrize("epsilon", [0.1, 1, 4])
@pytest.mark.parametrize("repeats", [1, 8])
def test_a_sum_over_128_aggregators_is_at_most_15_percent_too_wide(repeats, epsilon):
    truth, reading = trials(query("sum", epsilon=epsilon), DATA[2], repeats, 128)
    assert reading.interval <= 1.15 * np.quantile(np.abs(reading.estimate - truth), 0.95)


@pytest.mark.parametrize("tables", DATA[:3])
def test_folding_lowers_the_error_without_bias(tables):
    truth, reading = trials(query("sum", epsilon=0.5), tables, 1, 16)
    error = reading.estimate - truth
    assert abs(error.mean()) < 4 * error.std() / TRIALS**0.5
    assert error.var() < 0.7 * 16 * 2 / 0.5**2


def test_only_lone_dominators_under_unit_node_and_pure_noise_are_folded():
    def estimate(shape, **options):
        terms = derive_terms(query("count", **options), 1, 1000)
        return decode(terms, [shape], [np.array([50 * terms.steps])]).estimate[0]

    assert estimate(lone(1)) == pytest.approx(1 + 1 / np.expm1(1))
    assert estimate(lone(1), unit="row") == estimate(lone(1), delta=1e-6) == 50
    assert estimate(GroupShape(1, (FULL_WEIGHT, FULL_WEIGHT), 1000)) == 50


@pytest.mark.parametrize("rows", [[], [0.9], [0.2, 0.9]])
@pytest.mark.parametrize("epsilon", [0.1, 20])
def test_the_mean_of_next_to_no_rows_is_within_bounds_and_honest(rows, epsilon):
    truth, reading = trials(query("mean", unit="row", epsilon=epsilon), [table(rows)], 1, 1)
    low, high = reading.ends()
    assert np.all((low >= 0) & (low <= reading.estimate) & (reading.estimate <= high) & (high <= 1))
    if rows:
        assert coverage(truth, reading) >= LEAST_COVERAGE
    else:
        assert np.mean(high - low == 1) >= LEAST_COVERAGE


@pytest.mark.parametrize("options", [{}, BY, {"delta": 1e-6}, {"epsilon": 1e6}, {"unit": "row"}])
@pytest.mark.parametrize("kind", KINDS)
def test_garbage_totals_and_no_senders_give_finite_answers(kind, options):
    statistic, own = KINDS[kind]
    if "fill" in own and ("by" in options or "unit" in options):
        own = {}
    wide = {"bounds": (-1e50, 1e50)} if statistic == "variance" else {}
    terms = derive_terms(query(statistic, **own, **options, **wide), 3, 3000)
    generator = np.random.default_rng(0)
    for shapes in ([], [lone(0)], [lone(2), GroupShape(1, (1, FULL_WEIGHT), 1000)]):
        for _ in range(10):
            totals = generator.choice(
                [0, 1, -1, 2**63 - 1, -(2**63)], (len(shapes), terms.dimension)
            )
            result = decode(terms, shapes, list(totals))
            for numbers in (result.estimate, result.stderr, result.interval):
                assert np.isfinite(numbers).all()
            assert len(result.estimate) == len(result.labels or [0])


def test_a_filled_mean_reports_its_sensitivity_over_the_public_count():
    result = answer(query("mean", bounds=(0, 100), fill=5, epsilon=2), [table([])] * 50)
    assert (result.sensitivity, result.noise_scale) == pytest.approx((2, 1))


@pytest.mark.parametrize("statistic", STATISTICS)
def test_the_predicted_width_is_that_of_the_assumed_data(statistic):
    asked = query(statistic, epsilon=4)
    tables = [table([(row + 0.5) / 40]) for row in range(40)]
    low, high = trials(asked, tables, 5, 4)[1].ends()
    terms = derive_terms(asked, 800, 800_000)
    assert predict_width(terms, [lone(200)] * 4) == pytest.approx(np.median(high - low), rel=0.05)
    assert bool(terms.width_assumes) == (statistic in ("mean", "variance", "quantile"))


def test_predicted_variance_is_in_the_columns_units():
    terms = derive_terms(query("sum", bounds=(0, 100)), 10, 10_000)
    shape = GroupShape(10, (FULL_WEIGHT // 2,) * 3, 10_000)
    assert predict_variance(terms, [shape]) == pytest.approx(1.5 * 2 * 100**2, rel=1e-6)


@pytest.mark.parametrize(("statistic", "width"), [("sum", 30), ("count", 30), ("mean", 0.02)])
def test_epsilon_for_width_is_the_smallest(statistic, width):
    asked, shapes = query(statistic), [lone(200)] * 4
    epsilon = epsilon_for_width(asked, 800, 800_000, shapes, width)
    enough, less = (
        predict_width(derive_terms(asked.with_epsilon(each), 800, 800_000), shapes)
        for each in (epsilon, epsilon * Decimal("0.98"))
    )
    assert enough <= width < less


def test_no_epsilon_makes_a_quantile_narrower_than_its_bins():
    with pytest.raises(InputError, match="more bins"):
        epsilon_for_width(query("quantile"), 9, 9000, [lone(9)], 0.01)
