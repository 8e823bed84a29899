"""From privacy parameters to the noise that each aggregator adds. All sizes are in lattice steps.

Whatever decides a distribution is computed in integers, fractions or decimals, so that sender
and receiver derive the same mechanism on any two machines. Floats only describe it.
"""

import math
from abc import ABC, abstractmethod
from bisect import bisect_left
from dataclasses import dataclass
from decimal import ROUND_HALF_EVEN, Context, Decimal, localcontext
from fractions import Fraction
from functools import lru_cache
from typing import TypeVar

import numpy as np
from numpy.typing import ArrayLike

from tgdp.accounting import Cost, rho_charged, rho_per_round
from tgdp.errors import InputError, Refused
from tgdp.noise.randomness import Randomness
from tgdp.noise.sampler import sampler_for
from tgdp.noise.shapes import Floats, Gaussian, Integers, NegativeBinomial, Staircase
from tgdp.weights import FULL_WEIGHT

MAX_EPSILON = 10**6
MAX_SCALE = 1 << 46
MAX_L1 = 1 << 58
LEAST_SIGMA_SQUARED = 16 * FULL_WEIGHT  # so that even the lightest part has a parameter of 16

# A sum of discrete Gaussians is not quite one. docs/noise.md derives these bounds on the gap.
_SLACK_FACTOR = 1 + Fraction(1, 10**30)
_SLACK_PER_COORDINATE = Fraction(1, 10**32)

_Real = TypeVar("_Real", float, Decimal)


@dataclass(frozen=True)
class Mechanism(ABC):
    """The noise of one round. Weights run from 1 to FULL_WEIGHT."""

    cost: Cost

    @property
    @abstractmethod
    def fingerprint(self) -> str:
        """Equal on two machines exactly when they would draw from the same distributions."""

    @property
    @abstractmethod
    def scale(self) -> float:
        """The Laplace scale, or sigma."""

    @abstractmethod
    def name(self, weight: int) -> str:
        """The distribution that an aggregator of this weight draws from."""

    @abstractmethod
    def sample(self, rng: Randomness, weight: int, size: int) -> Integers:
        """`size` independent, exact draws, as int64."""

    @abstractmethod
    def variance(self, weight: int) -> float:
        """The variance of one draw, unfolded."""

    @abstractmethod
    def reach(self, noise_weight: float, bits: float = 80) -> int:
        """A magnitude that a group's total noise passes with probability below 2^-bits.

        `noise_weight` is the group's total, with a full weight counted as 1.
        """

    def fold(self, totals: ArrayLike, low: ArrayLike, high: ArrayLike) -> Floats:
        """Unbiased estimates from the broadcasts of lone aggregators of full weight.

        Each true sum must lie in [low, high]. The three arguments broadcast together.
        """
        return np.broadcast_arrays(totals, low, high)[0].astype(np.float64)

    def folded_variance(self, to_low: ArrayLike, to_high: ArrayLike) -> Floats:
        """The variance of `fold`, for a true sum at these distances from its range's ends."""
        return np.full(np.broadcast(to_low, to_high).shape, self.variance(FULL_WEIGHT))


@dataclass(frozen=True)
class PureMechanism(Mechanism):
    """Pure DP: `whole` at full weight, and below it a part of the Laplace noise of `rate`."""

    rate: Fraction
    whole: Staircase

    @property
    def fingerprint(self) -> str:
        return f"pure/1 rate={self.rate} period={self.whole.period} first={self.whole.first}"

    @property
    def scale(self) -> float:
        return float(1 / self.rate)

    @property
    def overshoot(self) -> float:
        """The mean of the whole periods by which a broadcast passes its range, in steps."""
        return self.whole.period * mean_level(self.whole.rate)

    def name(self, weight: int) -> str:
        if weight < FULL_WEIGHT:
            return "negative-binomial"
        return "staircase" if self.whole.period > 1 else "laplace"

    def sample(self, rng: Randomness, weight: int, size: int) -> Integers:
        if weight == FULL_WEIGHT:
            return sampler_for(self.whole).sample(rng, size)
        sampler = sampler_for(NegativeBinomial(self.rate, _fraction_of_full(weight)))
        noise = sampler.sample(rng, size)
        noise -= sampler.sample(rng, size)
        return noise

    def variance(self, weight: int) -> float:
        shape = self.whole if weight == FULL_WEIGHT else Staircase(self.rate)
        variance = _staircase_variance(mean_level(shape.rate), shape.period, shape.first)
        return variance * weight / FULL_WEIGHT

    def reach(self, noise_weight: float, bits: float = 80) -> int:
        # Chernoff's bound, at the best of a few slopes. In units of the scale, Laplace noise has a
        # generating function of at most 1 / (1 - slope^2) per unit of weight. The magnitude of
        # staircase noise is at most one period more than an exponential variable.
        slopes = np.geomspace(1e-4, 0.9, 64)
        growth = -np.log1p(-(slopes**2))
        if self.whole.period > 1:
            tilt = slopes * float(self.whole.rate)
            growth += np.logaddexp(tilt + np.log1p(slopes), np.log1p(-slopes) - tilt) - math.log(2)
        bounds = (noise_weight * growth + (bits + 1) * math.log(2)) / slopes
        return math.ceil(self.scale * float(bounds.min()))

    def fold(self, totals: ArrayLike, low: ArrayLike, high: ArrayLike) -> Floats:
        totals, low, high = np.asarray(totals), np.asarray(low), np.asarray(high)
        unknown = low < high  # a range of one point leaves nothing to estimate
        kept = np.clip(totals, low, high)
        if self.whole.period > 1:
            kept += np.fmod(totals - kept, np.where(unknown, self.whole.period, 1))
        side = np.subtract(totals >= high, totals <= low, dtype=np.float64)
        side *= unknown * self.overshoot
        estimates: Floats = kept + side
        return estimates

    def folded_variance(self, to_low: ArrayLike, to_high: ArrayLike) -> Floats:
        # Folding removes the variance of the number of whole periods, whenever it applies.
        removed = self.overshoot * (self.overshoot + self.whole.period)
        folded = self.variance(FULL_WEIGHT) - removed * (self._tail(to_low) + self._tail(to_high))
        return np.where(np.add(to_low, to_high) == 0, 0.0, folded)

    def _tail(self, distance: ArrayLike) -> Floats:
        """The probability that noise of full weight is at least `distance`, itself at least 0."""
        period, first = self.whole.period, self.whole.first
        level, within = np.divmod(np.asarray(distance, np.float64) + (period - first), period)
        mass = np.exp(-float(self.whole.rate) * level) * (period - within + self.overshoot)
        tail: Floats = mass / (2 * first - 1 + 2 * self.overshoot)
        return tail


@dataclass(frozen=True)
class GaussianMechanism(Mechanism):
    """zCDP: a discrete Gaussian whose parameter is the weight's part of `sigma_squared`."""

    sigma_squared: int

    @property
    def fingerprint(self) -> str:
        return f"gaussian/1 sigma_squared={self.sigma_squared}"

    @property
    def scale(self) -> float:
        return math.sqrt(self.sigma_squared)

    def name(self, weight: int) -> str:
        return "gaussian"

    def sample(self, rng: Randomness, weight: int, size: int) -> Integers:
        shape = Gaussian(self.sigma_squared * _fraction_of_full(weight))
        return sampler_for(shape).sample(rng, size)

    def variance(self, weight: int) -> float:
        return self.sigma_squared * weight / FULL_WEIGHT

    def reach(self, noise_weight: float, bits: float = 80) -> int:
        return math.ceil(self.scale * math.sqrt(2 * noise_weight * (bits + 1) * math.log(2)))


@lru_cache(maxsize=256)
def pure_mechanism(
    epsilon: Decimal, l1: int, dimension: int, *, staircase: bool = True
) -> Mechanism:
    """Epsilon-DP noise for vectors whose neighbours differ by at most `l1` in L1 norm."""
    _check(epsilon, sensitivity=l1, dimension=dimension)
    rate = Fraction(epsilon) / l1
    if rate * MAX_SCALE < 1 or l1 > MAX_L1:
        raise _too_wide(epsilon)
    whole = Staircase(rate)
    if staircase and dimension == 1 and l1 > 1:
        whole = _least_variance(epsilon, l1)
    return PureMechanism(Cost(epsilon=epsilon), rate, whole)


@lru_cache(maxsize=256)
def gaussian_mechanism(
    epsilon: Decimal, delta: Decimal, l2_squared: int, dimension: int, *, rounds: int = 1
) -> Mechanism:
    """The least noise with which `rounds` rounds together are (epsilon, delta)-DP."""
    _check(epsilon, sensitivity=l2_squared, dimension=dimension, rounds=rounds)
    slack = dimension * _SLACK_PER_COORDINATE
    room = rho_per_round(epsilon, delta, rounds) - slack
    demand = _SLACK_FACTOR * l2_squared / 2
    if demand > room * MAX_SCALE**2:
        raise _too_wide(epsilon)
    sigma_squared = math.ceil(demand / room)
    if sigma_squared < LEAST_SIGMA_SQUARED:
        raise Refused(
            "the lattice is too coarse for Gaussian noise: scale it until the L2 sensitivity is "
            f"at least {least_gaussian_l2(epsilon, delta, rounds)} steps"
        )
    return GaussianMechanism(Cost(rho=rho_charged(demand / sigma_squared + slack)), sigma_squared)


def least_gaussian_l2(epsilon: Decimal, delta: Decimal, rounds: int = 1) -> int:
    """The smallest L2 sensitivity, in steps, for which sigma is at least 1,024 steps."""
    _check(epsilon, rounds=rounds)
    squared = math.ceil(2 * LEAST_SIGMA_SQUARED * rho_per_round(epsilon, delta, rounds))
    return math.isqrt(max(squared - 1, 0)) + 1


def mean_level(rate: Fraction) -> float:
    """1 / (e^rate - 1), the mean of a geometric distribution, without overflow."""
    return math.exp(-rate) / -math.expm1(-rate)


def _check(epsilon: Decimal, **counts: int) -> None:
    if not (epsilon.is_finite() and epsilon > 0):
        raise InputError(f"epsilon must be a positive number, such as 1, not {epsilon}")
    if epsilon > MAX_EPSILON:
        raise Refused(f"epsilon {epsilon} protects nothing: use at most {MAX_EPSILON:,}")
    for name, value in counts.items():
        if value < 1:
            raise InputError(f"{name} must be at least 1, not {value}")


def _too_wide(epsilon: Decimal) -> Refused:
    return Refused(
        f"at epsilon {epsilon:g} the noise would not fit 64-bit integers: "
        "use a larger epsilon, or narrower bounds"
    )


def _fraction_of_full(weight: int) -> Fraction:
    if not 1 <= weight <= FULL_WEIGHT:
        raise ValueError(f"a weight runs from 1 to {FULL_WEIGHT}, not {weight}")
    return Fraction(int(weight), FULL_WEIGHT)


def _staircase_variance(mean: _Real, period: int, first: int) -> _Real:
    """The variance of a staircase, where `mean` is the `mean_level` of its rate."""
    centre = 2 * first + period - 1  # twice the midpoint of level 1
    level_one = 3 * centre**2 + period**2 - 1
    outer = level_one + 12 * period * mean * (centre + period * (1 + 2 * mean))
    inner = 2 * (first - 1) * first * (2 * first - 1)
    return (inner + period * mean * outer) / (6 * (2 * first - 1 + 2 * period * mean))


def _least_variance(epsilon: Decimal, l1: int) -> Staircase:
    """The best staircase of period `l1`, or the Laplace distribution if that is no worse."""
    with localcontext(Context(prec=80, rounding=ROUND_HALF_EVEN)):

        def mean(rate: Decimal) -> Decimal:
            ratio = (-rate).exp()
            return ratio / (1 - ratio)

        levels = mean(epsilon)

        def variance(first: int) -> Decimal:
            return _staircase_variance(levels, l1, first)

        first = 1 + bisect_left(range(1, l1), True, key=lambda n: variance(n + 1) >= variance(n))
        if variance(first) < _staircase_variance(mean(epsilon / l1), 1, 1):
            return Staircase(Fraction(epsilon), l1, first)
    return Staircase(Fraction(epsilon) / l1)
