"""From the groups' noisy sums to an answer with its interval."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tgdp.noise import total_error
from tgdp.queries.lattice import Floats
from tgdp.queries.terms import Terms
from tgdp.queries.uncertainty import Reading, Uncertainty
from tgdp.weights import FULL_WEIGHT


@dataclass(frozen=True)
class GroupShape:
    """A decoded group's public facts."""

    senders: int  # how many were summed
    weights: tuple[int, ...]  # of its aggregators
    rows: int  # its senders' summed capacities


@dataclass(frozen=True)
class Answer:
    """`interval` holds a low and a high for each estimate, or is one half-width for them all.

    `sensitivity` and `noise_scale` are those of the terms, except that a mean with `fill` divides
    them by its public count.
    """

    labels: tuple[str, ...] | None
    estimate: Floats
    stderr: Floats  # of size 1 when all are equal
    interval: Floats | float
    sensitivity: float
    noise_scale: float


def decode(terms: Terms, shapes: Sequence[GroupShape], totals: Sequence[NDArray[Any]]) -> Answer:
    """The answer from each group's signed noisy sum. Its numbers are finite whatever those are."""
    decoder = decoder_for(terms, tuple(shapes))
    reading = decoder.read([total[None] for total in totals])
    interval = reading.interval
    share = terms.statistic.scale(decoder.senders) / float(terms.statistic.span)
    return Answer(
        terms.statistic.labels,
        reading.estimate[0],
        reading.stderr[0],
        interval if isinstance(interval, float) else interval[0],
        terms.sensitivity * share,
        terms.noise_scale * share,
    )


class Decoder:
    """Decodes any number of trials at once, for one set of groups."""

    _BLOCK = 1 << 15  # numbers folded at a time

    def __init__(self, terms: Terms, shapes: Sequence[GroupShape]) -> None:
        self.terms = terms
        self.senders = sum(shape.senders for shape in shapes)
        # A lone dominator's true sum has a public range, and pure noise has memoryless tails.
        foldable = terms.query.unit == "node" and terms.query.delta is None
        folds = [foldable and shape.weights == (FULL_WEIGHT,) for shape in shapes]
        self._folded = [index for index, fold in enumerate(folds) if fold]
        self._unfolded = [index for index, fold in enumerate(folds) if not fold]
        sizes = [shapes[index].senders for index in self._folded]
        self._sizes = np.array(sizes, np.int64)[:, None, None]
        error = total_error(
            terms.mechanism,
            [size * (terms.bound.high - terms.bound.low) for size in sizes],
            [weight for index in self._unfolded for weight in shapes[index].weights],
            self.senders * terms.statistic.rounding_variance,
        )
        self.rows = sum(shape.rows for shape in shapes)
        drift = 0 if terms.statistic.whole_numbers else self.rows / terms.statistic.lattice.full
        self.error = Uncertainty(error, terms.steps, terms.query.confidence, drift)

    def read(self, totals: Sequence[NDArray[Any]]) -> Reading:
        """`totals` holds, for each group, integers of shape (trials, dimension)."""
        bound, trials = self.terms.bound, len(totals[0]) if totals else 1
        combined = np.zeros((trials, self.terms.dimension))
        for index in self._unfolded:
            combined += totals[index]
        groups = max(self._BLOCK // combined.size, 1)
        for first in range(0, len(self._folded), groups):
            sizes = self._sizes[first : first + groups]
            chosen = [totals[index] for index in self._folded[first : first + groups]]
            for start in range(0, combined.shape[1], self._BLOCK):
                at = np.s_[:, start : start + self._BLOCK]
                block = np.array([total[at] for total in chosen], np.int64)
                folded = self.terms.mechanism.fold(block, sizes * bound.low, sizes * bound.high)
                combined[at] += folded.sum(axis=0)
        combined /= self.terms.steps
        return self.terms.statistic.read(combined, self.error, self.senders)


decoder_for = lru_cache(maxsize=32)(Decoder)
