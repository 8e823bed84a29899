"""What an answer's error will be, from public facts alone."""

from bisect import bisect_left
from collections.abc import Sequence
from decimal import Decimal

import numpy as np

from tgdp.errors import InputError, Refused
from tgdp.queries.decoding import GroupShape, decoder_for
from tgdp.queries.query import Query
from tgdp.queries.terms import Terms, derive_terms

# Epsilons of three digits, numbered in order from 1.00e-6 to 9.99e3.
_EPSILONS = range(10 * 900)


def predict_variance(terms: Terms, shapes: Sequence[GroupShape]) -> float:
    """The variance of one total for the worst data, in the column's units squared."""
    error = decoder_for(terms, tuple(shapes)).error
    return (error.stderr * float(terms.statistic.span)) ** 2


def predict_width(terms: Terms, shapes: Sequence[GroupShape]) -> float:
    """The interval's width, for data as `terms.width_assumes` says."""
    decoder, statistic = decoder_for(terms, tuple(shapes)), terms.statistic
    if statistic.linear:
        width = 2 * decoder.error.half_width * statistic.scale(decoder.senders)
        return min(width, statistic.widest)
    mass = decoder.senders if statistic.per_node else decoder.rows / 10
    totals = np.tile(statistic.typical() * mass / statistic.groups, (1, statistic.groups))
    low, high = statistic.read(totals, decoder.error, decoder.senders).ends()
    return float((high - low).max())


def epsilon_for_width(
    query: Query, nodes: int, rows: int, shapes: Sequence[GroupShape], width: float
) -> Decimal:
    """The smallest epsilon of three digits whose predicted width is at most `width`."""
    if not 0 < width < np.inf:
        raise InputError(f"the width must be a positive number, not {width}")

    def width_at(index: int) -> float:
        try:
            return predict_width(derive_terms(query.with_epsilon(_nth(index)), nodes, rows), shapes)
        except Refused:
            return np.inf

    index = bisect_left(_EPSILONS, True, key=lambda index: width_at(index) <= width)
    if index == len(_EPSILONS):
        raise InputError(
            f"even epsilon {_nth(index - 1)} gives a width of {width_at(index - 1):.3g}: "
            "ask for a wider interval, or for a quantile use more bins"
        )
    return _nth(index)


def _nth(index: int) -> Decimal:
    decade, digits = divmod(index, 900)
    return Decimal(f"{(100 + digits) * Decimal(10) ** (decade - 8):f}")
