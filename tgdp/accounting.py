"""What a round costs: exact pure epsilon, and zCDP with its conversion to (epsilon, delta).

Everything here is decimal or rational, so every machine gets the same digits.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from decimal import (
    MAX_PREC,
    ROUND_CEILING,
    ROUND_FLOOR,
    ROUND_HALF_EVEN,
    Context,
    Decimal,
    InvalidOperation,
    localcontext,
)
from fractions import Fraction
from functools import lru_cache

from tgdp.errors import InputError

MAX_DIGITS = 40
SMALLEST = Decimal("1e-60")
LARGEST = Decimal("1e30")

_EXACT = Context(prec=MAX_PREC)
_WORKING = Context(prec=50, rounding=ROUND_HALF_EVEN)
_GUARD = Decimal("1e-30")  # far above the rounding error of a conversion at 50 digits
_ALLOWANCE_DIGITS = 12
_CHARGE_DIGITS = 15


@dataclass(frozen=True)
class Cost:
    """An amount of each allowance: pure `epsilon`, and `rho` of zCDP. Arithmetic is exact."""

    epsilon: Decimal = Decimal(0)
    rho: Decimal = Decimal(0)

    def __add__(self, other: "Cost") -> "Cost":
        return Cost(_EXACT.add(self.epsilon, other.epsilon), _EXACT.add(self.rho, other.rho))

    def __sub__(self, other: "Cost") -> "Cost":
        return Cost(
            _EXACT.subtract(self.epsilon, other.epsilon), _EXACT.subtract(self.rho, other.rho)
        )

    def __mul__(self, times: int) -> "Cost":
        return Cost(_EXACT.multiply(self.epsilon, times), _EXACT.multiply(self.rho, times))

    def fits(self, allowance: "Cost") -> bool:
        return self.epsilon <= allowance.epsilon and self.rho <= allowance.rho


def exact_decimal(value: str | int | float | Decimal, name: str) -> Decimal:
    """The number as its user wrote it, so that 0.1 is one tenth. Zero passes."""
    try:
        number = Decimal(value if type(value) is int else str(value))
    except InvalidOperation:
        raise InputError(f"{name} must be a number such as 0.5, not {value!r:.40}") from None
    if not number.is_finite() or number < 0:
        raise InputError(f"{name} must be a finite number that is not negative, not {number!s:.40}")
    if not number:
        return Decimal(0)
    if not SMALLEST <= number <= LARGEST:
        raise InputError(f"{name} must lie between {SMALLEST:e} and {LARGEST:e}")
    if len(number.as_tuple().digits) > MAX_DIGITS:
        raise InputError(f"{name} has too many digits: write it with at most {MAX_DIGITS}")
    return number


@lru_cache(maxsize=256)
def rho_for(epsilon: Decimal, delta: Decimal) -> Decimal:
    """The largest rho, rounded down, for which rho-zCDP implies (epsilon, delta)-DP."""
    with localcontext(_WORKING):
        log_delta = _log_delta(delta)
        order = _best_order(log_delta, lambda _, reached: reached > epsilon)
        room = epsilon - _GUARD * (1 + epsilon) - _overhead(order, order.ln(), log_delta)
        rho = Fraction(max(room / order, Decimal(0)))
    return _rounded(rho, _ALLOWANCE_DIGITS, ROUND_FLOOR)


@lru_cache(maxsize=256)
def epsilon_for(rho: Decimal, delta: Decimal) -> float:
    """The smallest epsilon, rounded up, for which rho-zCDP implies (epsilon, delta)-DP."""
    if not rho:
        return 0.0
    with localcontext(_WORKING):
        log_delta = _log_delta(delta)
        order = _best_order(log_delta, lambda suited, _: suited > rho)
        epsilon = order * rho + _overhead(order, order.ln(), log_delta) + _GUARD
    return max(0.0, math.nextafter(float(epsilon), math.inf))


def rho_per_round(epsilon: Decimal, delta: Decimal, rounds: int) -> Fraction:
    """The most that each of `rounds` rounds may cost. `rho_charged` never rounds past it."""
    share = Fraction(rho_for(epsilon, delta)) / rounds
    return Fraction(_rounded(share, _CHARGE_DIGITS, ROUND_FLOOR))


def rho_charged(rho: Fraction) -> Decimal:
    """`rho` rounded up to a decimal that a ledger can hold."""
    return _rounded(rho, _CHARGE_DIGITS, ROUND_CEILING)


def _rounded(value: Fraction, digits: int, rounding: str) -> Decimal:
    return Context(prec=digits, rounding=rounding).divide(value.numerator, value.denominator)


def _log_delta(delta: Decimal) -> Decimal:
    if not 0 < delta < 1:
        raise InputError(f"delta must lie strictly between 0 and 1, such as 1e-6, not {delta}")
    return delta.ln()


def _overhead(order: Decimal, log_order: Decimal, log_delta: Decimal) -> Decimal:
    """At every order above 1, rho-zCDP implies (order * rho + this, delta)-DP.

    The bound is that of Canonne, Kamath and Steinke (2020).
    """
    return (1 - 1 / order).ln() - (log_delta + log_order) / (order - 1)


def _best_order(log_delta: Decimal, too_low: Callable[[Decimal, Decimal], bool]) -> Decimal:
    """Bisect for the Rényi order that gives the tightest conversion; any order is sound.

    Each order is the best for one rho, and reaches one epsilon with it. Both fall as the order
    grows, and `too_low` is given both.
    """
    low, high = Decimal("1e-15"), min(Decimal("1e18"), (-log_delta).exp())
    for _ in range(30):
        excess = (low * high).sqrt()
        order = 1 + excess
        log_order = order.ln()
        rho = -(log_delta + log_order) / (excess * excess)
        if too_low(rho, order * rho + _overhead(order, log_order, log_delta)):
            low = excess
        else:
            high = excess
    return 1 + high
