"""A node's supply of noise."""

import threading

import numpy as np

from tgdp.noise.mechanisms import Mechanism
from tgdp.noise.randomness import Randomness
from tgdp.noise.shapes import Integers

BATCH = 256
MAX_STOCKS = 4


class Reservoir:
    """Draws small requests in batches, so that a round's delay says next to nothing of its noise.

    A draw's cost depends a little on its value. Here that cost is mixed with the cost of hundreds
    of other draws, and is mostly paid in an earlier round. No sample is handed out twice.
    """

    def __init__(self, rng: Randomness) -> None:
        self._rng = rng
        self._lock = threading.Lock()
        self._stocks: dict[tuple[Mechanism, int], Integers] = {}

    def take(self, mechanism: Mechanism, weight: int, size: int) -> Integers:
        """`size` fresh samples, in an array that the caller owns."""
        with self._lock:
            if size >= BATCH:
                return mechanism.sample(self._rng, weight, size)
            stock = self._stocks.pop((mechanism, weight), np.empty(0, np.int64))
            if stock.size < size:
                stock = mechanism.sample(self._rng, weight, BATCH)
            self._stocks[mechanism, weight] = stock[size:]
            if len(self._stocks) > MAX_STOCKS:
                del self._stocks[next(iter(self._stocks))]
            taken = stock[:size].copy()
            stock[:size] = 0  # with a broadcast, its noise would give away the true sum
            return taken
