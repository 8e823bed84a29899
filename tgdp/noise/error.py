"""The error of a decoded total: its standard deviation and quantiles, for the worst data.

Quantiles come from inverting a characteristic function. docs/noise.md explains how folded
groups, whose error depends on the data, enter it.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from statistics import NormalDist

import numpy as np

from tgdp.errors import InputError
from tgdp.noise.mechanisms import Mechanism, PureMechanism, mean_level
from tgdp.noise.shapes import Floats, Staircase
from tgdp.weights import FULL_WEIGHT

_POINTS = 1 << 13
_OFF_GRID = 1e-3  # the part of the miss probability set aside for errors beyond the grid
_LEAST_MISS = 1e-7  # below it, the grid's rounding errors could matter
_ROUNDING = 1e-9  # room for floats, where an error can equal its bound
_TERMS_TRIED = (1, 2, 3, 4, 6, 8)
_UNEQUAL = 1.01  # room for coefficients that are a little worse than equal ones


@dataclass(frozen=True)
class TotalError:
    """The error of one coordinate, summed over all decoded groups, in lattice steps."""

    mechanism: Mechanism
    folded: int  # the number of folded groups
    folded_variance: float  # theirs together, at most
    folded_limit: float  # the most by which they can err together
    whole: int  # the number of unfolded aggregators of full weight
    parts: int  # the total weight of all other aggregators
    extra_variance: float

    @property
    def stderr(self) -> float:
        """The standard deviation for the worst data."""
        unfolded = self.whole * self.mechanism.variance(FULL_WEIGHT)
        unfolded += self.parts * self.mechanism.variance(1)
        return math.sqrt(self.folded_variance + unfolded + self.extra_variance)

    def half_width(self, confidence: float) -> float:
        """An h such that |error| <= h with at least this probability, whatever the data."""
        return _half_width(self, _miss(confidence), 1)

    def multiplier(self, confidence: float, terms: int | None = None) -> float:
        """An m such that m * stderr * sqrt(sum(a_i^2)) is a half-width for any sum(a_i * E_i).

        The E_i are the errors of different coordinates. Giving the most `terms` that a sum has
        (2 for a mean, 3 for a variance) can lower m. It is never below half_width / stderr.
        """
        miss, stderr = _miss(confidence), self.stderr
        if not stderr:
            return 0.0
        counts = [n for n in _TERMS_TRIED if terms is None or n < terms]
        if terms is None or terms > _TERMS_TRIED[-1]:
            if stderr < _period(self.mechanism) / 2:
                return 1 / math.sqrt(miss)  # rare jumps, for which Chebyshev's bound is tight
        else:
            counts.append(terms)
        # Unequal coefficients break up the lattice's atoms, which can cost one step more.
        worst = max((_half_width(self, miss, n) + 1) / math.sqrt(n) for n in counts) / stderr
        return min(max(worst * _UNEQUAL, _normal_quantile(miss)), 1 / math.sqrt(miss))


def total_error(
    mechanism: Mechanism,
    spans: Sequence[int],
    unfolded_weights: Sequence[int],
    extra_variance: float = 0,
) -> TotalError:
    """The error left by a round's groups.

    `spans` holds high - low for each folded group, and `unfolded_weights` the weight of every
    other aggregator. `extra_variance` bounds that of randomised rounding: 1/4 for each value.
    """
    widths = np.array(spans, np.float64)
    widths = widths[widths > 0]
    middle = widths // 2  # where folding helps least
    limit = math.inf
    if isinstance(mechanism, PureMechanism):
        limit = float(np.sum(widths + (mechanism.overshoot + mechanism.whole.period - 1)))
    weights = np.array(unfolded_weights, np.int64)
    return TotalError(
        mechanism,
        folded=widths.size,
        folded_variance=float(mechanism.folded_variance(middle, widths - middle).sum()),
        folded_limit=limit,
        whole=int(np.count_nonzero(weights == FULL_WEIGHT)),
        parts=int(weights[weights < FULL_WEIGHT].sum()),
        extra_variance=float(extra_variance),
    )


def _miss(confidence: float) -> float:
    if not 0 < confidence < 1:
        raise InputError(f"confidence must lie between 0 and 1, such as 0.95, not {confidence}")
    return 1 - confidence


def _normal_quantile(miss: float) -> float:
    return -NormalDist().inv_cdf(miss / 2)


def _period(mechanism: Mechanism) -> int:
    return mechanism.whole.period if isinstance(mechanism, PureMechanism) else 1


@lru_cache(maxsize=1024)
def _half_width(error: TotalError, miss: float, terms: int) -> float:
    """The half-width for a sum of `terms` independent copies of the error."""
    mechanism, deviation = error.mechanism, error.stderr * math.sqrt(terms)
    chebyshev, z = deviation / math.sqrt(miss), _normal_quantile(miss)
    if not isinstance(mechanism, PureMechanism) or not deviation:
        return min(chebyshev, z * deviation + 1)

    if miss < _LEAST_MISS:
        return min(chebyshev, _chernoff(error, miss, terms))

    grid = _Grid(error, mechanism, miss, terms)
    width = grid.quantile(grid.magnitudes(thinned=True))
    if error.extra_variance:
        width += 1  # rounding errors come in lumps of one step
    if error.folded:
        # Folding gathers mass into atoms, which can lie just beyond the thinned noise's quantile.
        width += mechanism.overshoot * (1 + 3 * miss)
        # The atoms' pattern shifts by one overshoot for each group at an end of its range.
        shift = min(grid.folded * mechanism.overshoot, mechanism.whole.period / 2)
        width += shift * _lumpiness(mechanism.whole) ** (grid.folded / 8)
        # On a coarse lattice such groups err to one side only, which skews the total.
        width += 1 + z * z / 8
        if grid.holds_tails:
            width = min(width, grid.tail_mean(grid.magnitudes(thinned=False)))
        if not (error.whole or error.parts or error.extra_variance):
            width = min(width, error.folded_limit * terms * (1 + _ROUNDING))
    return min(width, chebyshev)


def _chernoff(error: TotalError, miss: float, terms: int) -> float:
    """A loose half-width, with half of `miss` for the noise and half for rounding."""
    noise_weight = (error.folded + error.whole + error.parts / FULL_WEIGHT) * terms
    rounding = math.sqrt(2 * error.extra_variance * terms * math.log(4 / miss))
    return error.mechanism.reach(noise_weight, math.log2(2 / miss)) + rounding


class _Grid:
    """The distribution of |error| at evenly spaced points: the lattice itself, where that fits."""

    def __init__(
        self, error: TotalError, mechanism: PureMechanism, miss: float, terms: int
    ) -> None:
        self.miss = miss * (1 - _OFF_GRID)
        self.folded = error.folded * terms
        extra = error.extra_variance * terms
        chernoff = _chernoff(error, miss * _OFF_GRID, terms)
        radius = min(chernoff, error.stderr * math.sqrt(terms / (miss * _OFF_GRID)))
        on_lattice = not extra and radius < _POINTS / 2
        self.holds_tails = on_lattice and chernoff < _POINTS / 2
        self.step = 1.0 if on_lattice else 2.01 * radius / _POINTS
        self.blur = 0.0 if on_lattice else 2.5 * self.step  # lets the grid resolve the result

        frequencies = np.linspace(0, math.pi / self.step, _POINTS // 2 + 1)[1:]
        self.whole = _characteristic(mechanism.whole, frequencies)
        self.unfolded = np.exp(-(extra + self.blur**2) / 2 * frequencies**2)
        self.unfolded *= self.whole ** (error.whole * terms)
        if error.parts:
            laplace = _characteristic(Staircase(mechanism.rate), frequencies)
            self.unfolded *= laplace ** (error.parts * terms / FULL_WEIGHT)
        before = error.folded * mechanism.variance(FULL_WEIGHT)
        self.kept = error.folded_variance / before if before else 1.0

    def magnitudes(self, *, thinned: bool) -> Floats:
        """The mass at each point, with unfolded noise standing in for each folded group's.

        Thinned, that noise is left out at random, just often enough to have the folded variance.
        """
        group = 1 + self.kept * (self.whole - 1) if thinned else self.whole
        mass = np.fft.irfft(np.append(1.0, self.unfolded * group**self.folded))[: _POINTS // 2]
        mass[1:] *= 2
        return mass

    def quantile(self, mass: Floats) -> float:
        index = int(np.count_nonzero(np.cumsum(mass) < 1 - self.miss))
        return index * self.step + 2.2 * self.blur

    def tail_mean(self, mass: Floats) -> float:
        """The mean of the largest magnitudes, up to the miss probability.

        A folded error is a conditional mean of the unfolded one. By Jensen's and Markov's
        inequalities, this bounds its quantile whatever the data.
        """
        start = self.quantile(mass)
        excess = np.maximum(np.arange(mass.size) * self.step - start, 0)
        return start + float(excess @ np.maximum(mass, 0)) / self.miss + _ROUNDING


def _lumpiness(shape: Staircase) -> float:
    """How closely a draw keeps to multiples of the period, from 0 to 1."""
    if shape.period == 1:
        return 1.0
    return min(1.0, abs(float(_characteristic(shape, np.array([2 * math.pi / shape.period]))[0])))


def _characteristic(shape: Staircase, frequencies: Floats) -> Floats:
    """E cos(t X) for each t. A staircase is a geometric mixture of centred uniform blocks."""
    half = frequencies / 2
    mean, core = mean_level(shape.rate), 2 * shape.first - 1
    # The sum over levels j of (1 - b) b^j sin((core + 2 j period) t / 2), with b = exp(-rate).
    turn = np.sin(shape.period * half)
    levels = np.sin(core * half) + 2 * mean * turn * np.cos((core - shape.period) * half)
    levels /= 1 + 4 * mean * (1 + mean) * turn**2
    values: Floats = levels / (np.sin(half) * (core + 2 * shape.period * mean))
    return values
