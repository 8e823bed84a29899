"""The terms of a round, which every party derives for itself from the query.

`nodes` and `rows` come from the coordinator. They can change the lattice and the word size, but
the noise is always set from the sensitivity on the lattice that was chosen.
"""

import hashlib
import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cached_property, lru_cache

from tgdp.errors import InputError, Refused
from tgdp.noise import Mechanism, gaussian_mechanism, least_gaussian_l2, pure_mechanism
from tgdp.queries.lattice import MAX_STEPS
from tgdp.queries.query import Query
from tgdp.queries.statistic import Bound, Statistic
from tgdp.queries.statistics import statistic_named
from tgdp.queries.statistics.vector_sum import VectorSum

MAX_COUNT = 1 << 62
_LONG_VECTOR = 4096  # from here on, bytes on the wire are worth saving
_SHORT = (1 << 15) - 1
_LEAST_STEPS = 1000
_LOSS = 0.01  # the most accuracy that a 32-bit word may cost


@dataclass(frozen=True)
class Terms:
    """Two parties agree on everything here exactly when their fingerprints are equal."""

    fingerprint: str
    query: Query = field(compare=False)
    statistic: Statistic = field(compare=False)
    bound: Bound = field(compare=False)
    mechanism: Mechanism = field(compare=False)
    word_bits: int = field(compare=False)

    @property
    def dimension(self) -> int:
        return self.statistic.dimension

    @property
    def value_bits(self) -> int:
        """Enough for one node's value. Sums and masked shares need the whole word."""
        short = self.query.unit == "node" and max(-self.bound.low, self.bound.high) <= _SHORT
        return 16 if short else self.word_bits

    @property
    def steps(self) -> int:
        return self.statistic.lattice.steps

    @cached_property
    def sensitivity(self) -> float:
        """Of the totals, in the column's units: L2 with delta, and otherwise L1."""
        bound = self.bound
        size = math.sqrt(bound.l2_squared) if self.query.delta else bound.l1
        return float(Fraction(size) * self.statistic.span / self.steps)

    @cached_property
    def noise_scale(self) -> float:
        """The Laplace scale or sigma at weight 1, in the column's units."""
        return float(Fraction(self.mechanism.scale) * self.statistic.span / self.steps)

    @property
    def single(self) -> bool:
        """Whether the answer is one number rather than a list."""
        return self.statistic.labels is None and self.query.function is None

    @property
    def width_assumes(self) -> str:
        """What `predict_width` assumes about the data; empty if it assumes nothing."""
        if self.statistic.linear:
            return ""
        matching = "matching " if self.query.where else ""
        if self.query.unit == "node":
            amount = f"every node has a {matching}row"
        else:
            amount = f"{matching}rows fill a tenth of each table's capacity (100 of 1,000)"
        groups = ", divided equally among the groups" if self.query.by else ""
        return f"{self.statistic.width_assumes}, and {amount}{groups}"


@lru_cache(maxsize=64)
def derive_terms(query: Query, nodes: int, rows: int) -> Terms:
    """The terms for at most so many nodes, whose capacities add up to at most `rows`."""
    if not (0 <= nodes <= MAX_COUNT and 0 <= rows <= MAX_COUNT):
        raise InputError("the numbers of nodes and rows must be from 0 to 2^62")
    addends = nodes if query.unit == "node" else rows
    for statistic, word_bits in _candidates(query):
        with suppress(Refused):  # the noise on this lattice is too wide to draw
            terms = _terms(statistic, word_bits)
            largest = addends * max(-terms.bound.low, terms.bound.high)
            fits = largest + terms.mechanism.reach(nodes) < 1 << (word_bits - 1)
            # Rounding adds a variance of at most a quarter for each node.
            if fits and (word_bits == 64 or nodes / 4 <= _LOSS * terms.mechanism.scale**2):
                return terms
    raise Refused(
        f"at epsilon {query.epsilon:g}, a total over {addends:,} {query.unit}s and its noise "
        "might not fit 64 bits: use a larger epsilon, or tables of smaller capacity"
    )


def _candidates(query: Query) -> Iterator[tuple[Statistic, int]]:
    """Lattices and word sizes, best first."""
    kind = statistic_named(query.statistic)
    plain = kind(query, 1)
    # No statistic's sensitivity is less than its span.
    least = least_gaussian_l2(query.epsilon, query.delta, query.rounds) if query.delta else 1
    if plain.whole_numbers:
        yield kind(query, least), 64
        return
    if query.function and plain.dimension >= _LONG_VECTOR:
        for steps in (_SHORT, *(MAX_STEPS >> halvings for halvings in range(2, 20))):
            vector = VectorSum(query, steps)
            if steps >= least and vector.ball.inner_radius >= (1 - _LOSS) * steps:
                yield vector, 32
    steps = max(plain.fine_steps(), least)
    while steps >= max(least, _LEAST_STEPS, plain.dimension if plain.several_columns else 0):
        yield kind(query, steps), 64
        steps //= 10


def _terms(statistic: Statistic, word_bits: int) -> Terms:
    query, bound, dimension = statistic.query, statistic.bound(), statistic.dimension
    if query.delta:
        mechanism = gaussian_mechanism(
            query.epsilon, query.delta, bound.l2_squared, dimension, rounds=query.rounds
        )
    else:
        mechanism = pure_mechanism(query.epsilon, bound.l1, dimension)
    agreed = (
        f"terms/1 {query.to_json()} dimension={dimension} span={statistic.span} "
        f"steps={statistic.lattice.steps} word={word_bits} l1={bound.l1} l2^2={bound.l2_squared} "
        f"range={bound.low}..{bound.high} {mechanism.fingerprint}"
    )
    fingerprint = hashlib.sha256(agreed.encode()).hexdigest()
    return Terms(fingerprint, query, statistic, bound, mechanism, word_bits)
