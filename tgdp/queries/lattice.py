"""From real numbers to the integers that are summed.

Each row is first rounded on its own to a fine grid, and rows are added there as integers, so
their order cannot matter. A node's totals are then rounded to the lattice once, without bias, by
a random offset that does not depend on the data. For every value of that offset, neighbouring
tables give integers within the stated sensitivity; so the mixture over offsets is private too.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tgdp.noise import Randomness
from tgdp.tables import MAX_CAPACITY

Integers = NDArray[np.int64]
Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]

GRID_BITS = 63 - MAX_CAPACITY.bit_length()  # leaves room in an int64 for the sum of all rows
MAX_STEPS = 1 << 26  # so that a squared norm is exact in float64


@dataclass(frozen=True)
class Lattice:
    """Divides a statistic's span (its range, its clip, or one count) into `steps`."""

    steps: int

    @property
    def fine_bits(self) -> int:
        return GRID_BITS - (self.steps - 1).bit_length()

    @property
    def full(self) -> int:
        """The span, on the fine grid."""
        return self.steps << self.fine_bits

    def fine(self, spans: Floats) -> Integers:
        """The nearest points of the fine grid to these numbers, forced into [-1, 1]."""
        scaled = clamp(spans, -1, 1)
        scaled *= self.full
        return np.rint(scaled, out=scaled).astype(np.int64)

    def round_each(self, fine: Integers, rng: Randomness) -> Integers:
        """Rounds coordinates independently. A move of x steps becomes at most ceil(x)."""
        return (fine + self._offsets(fine.size, rng)) >> self.fine_bits

    def round_together(self, fine: Integers, rng: Randomness, most: int | None = None) -> Integers:
        """Rounds the running sums of non-negative coordinates, so that a whole total is kept.

        Each coordinate still goes to a neighbouring step. The total is cut off at `most` steps.
        """
        running = np.cumsum(np.maximum(fine, 0))
        running += self._offsets(1, rng)
        running >>= self.fine_bits
        return differences(running if most is None else np.minimum(running, most))

    def _offsets(self, count: int, rng: Randomness) -> Integers:
        words: Integers = rng.words(count, np.int64)
        return words & ((1 << self.fine_bits) - 1)


def differences(running: Integers) -> Integers:
    """The inverse of a cumulative sum."""
    parts = running.copy()
    parts[1:] -= running[:-1]
    return parts


def clamp(values: Floats, low: float, high: float) -> Floats:
    """Like `np.clip`, but NaN becomes `low`."""
    clamped: Floats = np.fmax(values, low)
    np.fmin(clamped, high, out=clamped)
    return clamped
