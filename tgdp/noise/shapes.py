"""The noise distributions, each as an unnormalised mass function f of the magnitude.

Every f has f(0) = 1 and never rises. Each is given twice: in floats for speed, and to any
precision for the few decisions that floats leave open.
"""

import math
from dataclasses import dataclass
from decimal import Context
from fractions import Fraction
from functools import cache, cached_property
from itertools import count
from typing import ClassVar, Protocol

import numpy as np
from numpy.typing import NDArray

Integers = NDArray[np.int64]
Floats = NDArray[np.float64]

# The relative error allowed to `height`. Its exponent, at most 745 short of underflow, comes from
# a few correctly rounded operations, and is off by under 2^-40. That leaves numpy's exp and log
# a hundred units in the last place, and they use about one.
MARGIN = 2.0**-36

_STIRLING_FROM = 256  # from here on, two terms of Stirling's series are within 2^-50


class Shape(Protocol):
    signed: ClassVar[bool]
    """Whether negative values occur, with the mass of their magnitude."""

    @property
    def extent(self) -> int:
        """A magnitude such that f(n * extent) <= exp(-100 n) for every whole n."""

    def height(self, magnitudes: Integers) -> Floats:
        """f, within a factor 1 +- MARGIN wherever it exceeds 2^-1000."""

    def exponent(self, magnitude: int, digits: int) -> Fraction:
        """-ln f, within 10^-digits."""


def logarithm(value: Fraction, digits: int) -> Fraction:
    """ln(value) within 10^-digits. Decimal's division and ln are correctly rounded."""
    size = value.numerator.bit_length() + value.denominator.bit_length()  # above |ln(value)|
    context = Context(prec=digits + len(str(size)) + 2)
    return Fraction(context.ln(context.divide(value.numerator, value.denominator)))


@dataclass(frozen=True)
class Staircase:
    """f(k) = exp(-rate * level): level 0 holds `first` magnitudes, each later one `period`.

    A shift of at most `period` changes the level by at most 1. With a period of 1 this is the
    discrete Laplace distribution.
    """

    rate: Fraction
    period: int = 1
    first: int = 1
    signed: ClassVar[bool] = True

    @property
    def extent(self) -> int:
        return self.period * math.ceil(100 / self.rate)

    def height(self, magnitudes: Integers) -> Floats:
        levels = (magnitudes + (self.period - self.first)) // self.period
        heights: Floats = np.exp(levels * -float(self.rate))
        return heights

    def exponent(self, magnitude: int, digits: int) -> Fraction:
        return (magnitude + self.period - self.first) // self.period * self.rate


@dataclass(frozen=True)
class Gaussian:
    """f(k) = exp(-k^2 / (2 sigma^2))."""

    sigma_squared: Fraction
    signed: ClassVar[bool] = True

    @property
    def extent(self) -> int:
        return math.isqrt(math.ceil(200 * self.sigma_squared)) + 1

    def height(self, magnitudes: Integers) -> Floats:
        return np.exp(np.square(magnitudes, dtype=np.float64) * (-0.5 / float(self.sigma_squared)))

    def exponent(self, magnitude: int, digits: int) -> Fraction:
        return magnitude**2 / (2 * self.sigma_squared)


@dataclass(frozen=True)
class NegativeBinomial:
    """f(k) = exp(-rate * k) * C(k + weight - 1, k), for k >= 0 and a weight below 1.

    Weights add when draws are added, and weight 1 is the geometric distribution.
    """

    rate: Fraction
    weight: Fraction
    signed: ClassVar[bool] = False

    @property
    def extent(self) -> int:
        return math.ceil(100 / self.rate)

    def height(self, magnitudes: Integers) -> Floats:
        # The coefficient is a plain product up to _STIRLING_FROM, and a ratio of gammas beyond.
        near = self._coefficients[np.minimum(magnitudes, _STIRLING_FROM)]
        far = self._log_gamma_ratio(np.maximum(magnitudes, _STIRLING_FROM)) - self._far_origin
        return near * np.exp(far - magnitudes * float(self.rate))

    def exponent(self, magnitude: int, digits: int) -> Fraction:
        split, fine = min(magnitude, digits + 10), digits + 1
        near = math.prod(((i + self.weight) / (i + 1) for i in range(split)), start=Fraction(1))
        log_coefficient = logarithm(near, fine)
        if magnitude > split:
            for sign, k in ((1, magnitude), (-1, split)):
                ratio = _stirling(k + self.weight, fine) - _stirling(Fraction(k + 1), fine)
                log_coefficient += sign * ratio
        return magnitude * self.rate - log_coefficient

    @cached_property
    def _coefficients(self) -> Floats:
        steps = np.arange(_STIRLING_FROM)
        return np.cumprod(np.append(1.0, (steps + float(self.weight)) / (steps + 1)))

    @cached_property
    def _far_origin(self) -> float:
        return float(self._log_gamma_ratio(np.array([_STIRLING_FROM]))[0])

    def _log_gamma_ratio(self, k: Integers) -> Floats:
        """ln Gamma(k + weight) - ln Gamma(k + 1), up to a constant, arranged not to cancel."""
        gap = float(self.weight) - 1
        a, b = 1 / (k + (gap + 1)), 1 / (k + 1.0)
        series = (a - b) / 12 - (a * a * a - b * b * b) / 360
        ratio: Floats = (k + 0.5) * np.log1p(gap * b) - gap * np.log(a) + series
        return ratio


def _stirling(x: Fraction, digits: int) -> Fraction:
    """ln Gamma(x) - ln(2 pi) / 2 within 10^-digits, for x >= digits.

    Stirling's series errs by less than the first term left out, and its terms fall to about
    exp(-2 pi x) before they grow.
    """
    total = (x - Fraction(1, 2)) * logarithm(x, digits + 1 + len(str(math.ceil(x)))) - x
    for n in count(2, 2):
        term = _bernoulli(n) / (n * (n - 1) * x ** (n - 1))
        if abs(term) * 10 ** (digits + 1) < 1:
            break
        total += term
    return total


@cache
def _bernoulli(n: int) -> Fraction:
    if n == 0:
        return Fraction(1)
    return -sum((math.comb(n + 1, k) * _bernoulli(k) for k in range(n)), Fraction(0)) / (n + 1)
