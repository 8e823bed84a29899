import json
import math
import os
import subprocess
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.needs import need
from tgdp.accounting import Cost, epsilon_for, exact_decimal, rho_for
from tgdp.errors import InputError
from tgdp.noise import gaussian_mechanism, least_gaussian_l2

DELTA = Decimal("1e-6")
amounts = st.builds(
    lambda digits, shift: Decimal(f"{digits}e{shift}"), st.integers(0, 10**40), st.integers(-60, 0)
)

# Prints, for each case, the epsilon by Rényi DP and by the privacy loss distribution.
ACCOUNTANT = """
import json, sys
import numpy as np
from dp_accounting import GaussianDpEvent, rdp
from dp_accounting.pld.privacy_loss_distribution import from_discrete_gaussian_mechanism

results = []
for epsilon, sigma, l2, rounds in json.load(sys.stdin):
    renyi = rdp.RdpAccountant(list(1 + np.geomspace(0.02, 1e4, 3000)))
    renyi.compose(GaussianDpEvent(sigma / l2), rounds)
    losses = from_discrete_gaussian_mechanism(
        sigma, l2, value_discretization_interval=epsilon / 2000, use_connect_dots=True
    ).self_compose(rounds)
    results.append([renyi.get_epsilon(1e-6), losses.get_epsilon_for_delta(1e-6)])
print(json.dumps(results))
"""


def pure(value):
    return Cost(exact_decimal(value, "epsilon"))


def test_exact_fits_succeed_and_the_least_extra_does_not():
    assert (pure(0.1) + pure(0.9)).fits(pure(1))
    assert (pure(0.1) * 3).fits(pure(0.3))
    assert not (pure(0.1) * 3 + pure(1e-18)).fits(pure(0.3))
    assert not (pure("1e30") + pure("1e-60")).fits(pure("1e30"))


def test_the_allowances_do_not_pay_for_each_other():
    assert not Cost(rho=DELTA).fits(pure(10))
    assert not pure(DELTA).fits(Cost(rho=Decimal(10)))


@given(amounts, amounts, st.integers(0, 10**9))
def test_arithmetic_is_exact(a, b, times):
    result = Cost(a, b) * times + Cost(b, a) - Cost(a, a)
    a, b = Fraction(a), Fraction(b)
    assert (result.epsilon, result.rho) == (a * times + b - a, b * times)


@pytest.mark.parametrize("value", [0.1, "0.1", " 1e-1 ", Decimal("0.10"), np.float64(0.1)])
def test_a_tenth_is_a_tenth(value):
    assert exact_decimal(value, "epsilon") == Fraction(1, 10)


@pytest.mark.parametrize(
    "value",
    [
        *(math.nan, math.inf, -1, "sNaN", "", "1/2", "0,5", True, None),
        *("1e999999999", "1e-999999999", "1e" + "9" * 30, "0." + "3" * 5000),
        pytest.param(10**5000, id="huge"),
    ],
)
def test_absurd_numbers_are_refused_by_name(value):
    with pytest.raises(InputError, match=r"^budget .{10,120}$"):
        exact_decimal(value, "budget")


@given(st.integers(1, 999), st.integers(-5, 3), st.integers(1, 30))
def test_the_conversion_is_tight_and_sound(digits, shift, places):
    epsilon, delta = Decimal(digits).scaleb(shift), Decimal(1).scaleb(-places)
    rho = rho_for(epsilon, delta)
    assert float(epsilon) * (1 - 1e-6) <= epsilon_for(rho, delta) <= epsilon

    def log_delta(rho):
        """The published bound, minimised over a fine grid of orders."""
        x = np.geomspace(1e-4, 1e8, 20_000)
        bounds = x * ((1 + x) * rho - float(epsilon)) - x * np.log1p(1 / x) - np.log1p(x)
        return bounds.min()

    assert log_delta(float(rho) * 0.9999) < math.log(delta) < log_delta(float(rho) * 1.0001)


def test_known_values():
    assert rho_for(Decimal(1), DELTA) == Decimal("0.0243559703595")
    assert epsilon_for(Decimal(0), DELTA) == 0


@pytest.mark.parametrize("delta", [0, 1, 2])
def test_delta_is_checked(delta):
    with pytest.raises(InputError, match="delta"):
        rho_for(Decimal(1), Decimal(delta))


def test_an_independent_accountant_confirms_the_guarantee():
    need("TGDP_TEST_ACCOUNTANT" in os.environ, "set TGDP_TEST_ACCOUNTANT: see docs/development.md")
    cases = []
    for epsilon in map(Decimal, ["0.01", "1", "50"]):
        for rounds in (1, 1000):
            l2 = least_gaussian_l2(epsilon, DELTA, rounds)
            sigma = gaussian_mechanism(epsilon, DELTA, l2**2, 1, rounds=rounds).scale
            cases.append([float(epsilon), sigma, l2, rounds])
    output = subprocess.check_output(
        [os.environ["TGDP_TEST_ACCOUNTANT"], "-c", ACCOUNTANT], input=json.dumps(cases), text=True
    )
    for (epsilon, *_), (by_renyi, by_losses) in zip(cases, json.loads(output), strict=True):
        assert by_renyi == pytest.approx(epsilon, rel=1e-4)
        assert 0.8 * epsilon < by_losses <= epsilon
