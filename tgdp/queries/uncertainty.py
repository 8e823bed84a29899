"""What a decoder is told about the noise, and what it gives back."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from tgdp.noise import TotalError
from tgdp.queries.lattice import Floats


@dataclass(frozen=True)
class Uncertainty:
    """The error of each total, in spans, for the worst data. By default there is none."""

    error: TotalError | None = None
    steps: int = 1
    confidence: float = 0.95
    drift: float = 0.0  # the most by which rounding rows to the fine grid moves a total

    @property
    def stderr(self) -> float:
        return self.error.stderr / self.steps if self.error else 0.0

    @property
    def half_width(self) -> float:
        if not self.error:
            return 0.0
        return self.error.half_width(self.confidence) / self.steps + self.drift

    def radius(self, terms: int, risk: float = 1) -> float:
        """The half-width of any combination of so many totals whose coefficients have norm 1.

        `risk` is the part of 1 - confidence that this half-width may use.
        """
        if not self.error:
            return 0.0
        multiplier = self.error.multiplier(1 - risk * (1 - self.confidence), terms)
        return multiplier * self.stderr + self.drift * math.sqrt(terms)


@dataclass(frozen=True)
class Reading:
    """Answers for a batch of trials, each array of shape (trials, values) or broadcasting to it.

    `interval` has a last axis of low and high, or is one half-width around every estimate.
    """

    estimate: Floats
    stderr: Floats
    interval: Floats | float

    @classmethod
    def within(
        cls, low: float, high: float, estimate: Floats, stderr: Floats, least: Floats, most: Floats
    ) -> Self:
        """For an answer known to lie from low to high, given with 0 for low and 1 for high."""
        estimate = np.minimum(np.maximum(estimate, 0), 1)
        points = np.stack([np.minimum(least, estimate), estimate, np.maximum(most, estimate)], -1)
        points = np.minimum(np.maximum(points, 0), 1)
        points = np.minimum(np.maximum(low * (1 - points) + high * points, low), high)
        points.sort(axis=-1)  # rounding could have swapped two that nearly coincide
        return cls(points[..., 1], stderr * (high - low), points[..., ::2])

    def ends(self) -> tuple[Floats, Floats]:
        if isinstance(self.interval, float):
            return self.estimate - self.interval, self.estimate + self.interval
        return self.interval[..., 0], self.interval[..., 1]
