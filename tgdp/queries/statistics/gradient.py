"""The clipped gradient of a logistic or linear model's loss, at the round's public weights.

Under unit `row` each row's gradient is clipped. Under unit `node` the mean of a node's gradients
is. The last coordinate counts those rows or nodes, since their number is private, and it takes
its room from the same clip. So bound and rounding are those of a vector sum.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from tgdp.errors import InputError
from tgdp.queries.features import Block, Features, norms, probabilities, scores
from tgdp.queries.lattice import Floats, Integers, clamp
from tgdp.queries.rows import Rows
from tgdp.queries.statistics.vector_sum import VectorSum

if TYPE_CHECKING:
    from tgdp.queries.query import Query

COUNTED = 1 / 4  # in clips: what one row or node adds to the last coordinate
ROOM = math.sqrt(1 - COUNTED**2)  # what that leaves for its gradient
_LARGEST_RESIDUAL = 2.0  # the whole range of a linear model's label
_LARGEST_WEIGHT = 2.0**20
_WEIGHT_STEP = 2.0**-40


@dataclass(frozen=True)
class Examples:
    """All that does not depend on the weights."""

    rows: Rows
    blocks: list[Block]
    targets: Floats
    norms: Floats  # of each row's inputs: at least 1, for the intercept


class Gradient(VectorSum):
    needs = frozenset({"features", "clip", "delta"})
    takes = frozenset()

    @classmethod
    def complete(cls, query: "Query") -> "Query":
        if query.by:
            raise InputError("a gradient excludes by: train one model for each group, with where")
        return query

    @property
    def features(self) -> Features:
        assert self.query.features
        return self.query.features

    @cached_property
    def names(self) -> tuple[str, ...]:
        return (*self.features.names, "(count, in quarter clips)")

    @property
    def width(self) -> int:
        return len(self.names)

    def measure(self, rows: Rows, parameters: Floats | None) -> Integers:
        return self.measure_examples(self.examples(rows), parameters).ravel()

    def examples(self, rows: Rows) -> Examples:
        targets, labelled = self.features.label.targets(rows.table)
        rows.kept &= labelled
        blocks = self.features.blocks(rows.table)
        return Examples(rows, blocks, targets, norms(blocks))

    def measure_examples(self, examples: Examples, parameters: Floats | None) -> Integers:
        """One line of the fine grid for each group of the rows. A node's rows are one group."""
        predicted = scores(examples.blocks, self._weights(parameters))
        if self.features.model == "logistic":
            predicted = probabilities(predicted)
        # A row's gradient is its residual times its inputs.
        residuals = clamp(predicted - examples.targets, -_LARGEST_RESIDUAL, _LARGEST_RESIDUAL)
        counts = examples.rows.total(1)[:, None]
        counted = int(self.lattice.full * COUNTED)
        if not self.per_node:
            most = ROOM / examples.norms
            clipped = np.minimum(np.maximum(residuals / self.clip, -most), most)
            return np.hstack([self._totals(examples, clipped), counts * counted])
        means = self._totals(examples, residuals / _LARGEST_RESIDUAL) / np.maximum(counts, 1)
        means *= _LARGEST_RESIDUAL / self.lattice.full / self.clip
        means /= np.maximum(np.linalg.norm(means, axis=1, keepdims=True) / ROOM, 1)
        return np.hstack([self.lattice.fine(means), (counts > 0) * counted])

    def _totals(self, examples: Examples, factors: Floats) -> Integers:
        """The sum of the rows' inputs times their factors, with each row rounded on its own."""
        totals = [
            examples.rows.tally(
                self.lattice.fine(factors * block.value), block.position, block.width
            ).reshape(-1, block.width)
            for block in examples.blocks
        ]
        return np.hstack(totals)

    def _weights(self, parameters: Floats | None) -> Floats:
        """Whatever the coordinator sent, as numbers that neither overflow nor are subnormal.

        Arithmetic on subnormal numbers is slow, which would time the rows that meet one.
        """
        if parameters is None or parameters.size != self.width - 1:
            return np.zeros(self.width - 1)
        finite = np.where(np.isfinite(parameters), parameters, 0).astype(np.float64).ravel()
        bounded = clamp(finite, -_LARGEST_WEIGHT, _LARGEST_WEIGHT)
        return np.rint(bounded / _WEIGHT_STEP) * _WEIGHT_STEP
