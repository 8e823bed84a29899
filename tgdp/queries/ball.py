"""Clips a vector of floats and rounds it to integers whose norm is checked exactly."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tgdp.noise import Randomness

_BLOCK = 1 << 15  # numbers at a time, so that every pass after the first runs in the cache
_BIAS = 1 / 512  # of a step, at most, from rounding with 8 random bits
_TAIL = 5  # by Hoeffding's inequality, rounding passes this allowance with probability e^-50


@dataclass(frozen=True)
class Ball:
    """The integer vectors of norm at most `radius`, which is at most 2^26."""

    radius: int
    dimension: int
    euclidean: bool

    @property
    def inner_radius(self) -> float:
        """The norm up to which a vector, once rounded, is still inside."""
        radius, size, root = self.radius, self.dimension, math.sqrt(self.dimension)
        if not self.euclidean:
            return max(radius - min(size, size * _BIAS + _TAIL * root), 0)
        growth = size / 4 + 2 * radius * root * _BIAS + _TAIL * (2 * radius + root)
        return max(radius - root, math.sqrt(max(radius * radius - growth, 0)))

    def encode(
        self, values: NDArray[Any], clip: float, rng: Randomness, dtype: type[np.signedinteger]
    ) -> NDArray[Any]:
        """`values` with `clip` at the radius, shrunk if they are longer; zeros if not finite."""
        # Single precision is quicker, and as good as a 32-bit word can carry.
        single = dtype is not np.int64 and values.dtype == np.float32 and 1e-20 < clip < 1e20
        work, margin = (np.float32, 2.0**-12) if single else (np.float64, 2.0**-30)
        peak = float(np.maximum(values.max(), -values.min()))
        if not math.isfinite(peak):
            values, peak = np.zeros_like(values), 0
        blocks = [slice(start, start + _BLOCK) for start in range(0, values.size, _BLOCK)]

        unit = max(peak, clip)  # in this unit no square can overflow
        norm = sum(self._power(np.multiply(values[at], 1 / unit, dtype=work)) for at in blocks)
        norm = math.sqrt(norm) if self.euclidean else norm
        factor = min(self.radius / clip, self.inner_radius * (1 - margin) / max(norm, 1e-9) / unit)

        integers = np.empty(values.size, dtype)
        power = 0.0
        for at in blocks:
            block = np.multiply(values[at], factor * 256, dtype=work)
            block += rng.words(block.size, np.uint8).astype(work)
            block += 0.5
            block *= 1 / 256
            integers[at] = np.floor(block, out=block)
            power += self._power(integers[at].astype(np.float64))
        # Privacy rests on this check alone. Sums of whole floats are exact up to 2^53, which is
        # above the limit, and rounding never brings a larger sum back below that.
        if not power <= self.radius ** (2 if self.euclidean else 1):
            integers[:] = 0
        return integers

    def _power(self, block: NDArray[Any]) -> float:
        """The sum of squares, or of sizes. Overwrites `block`."""
        return float(block @ block if self.euclidean else np.abs(block, out=block).sum())
