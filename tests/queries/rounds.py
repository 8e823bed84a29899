"""Queries of every kind, and rounds without a network."""

import numpy as np

from tgdp.noise import Randomness
from tgdp.queries import GroupShape, Query, decode, derive_terms, encode
from tgdp.tables import Table
from tgdp.weights import FULL_WEIGHT

BOUNDED = ("sum", "mean", "variance", "histogram", "quantile")
STATISTICS = ("count", *BOUNDED, "vector-sum")
BY = {"by": "g", "groups": "a,b"}


def query(statistic, **options):
    """The statistic of column x in 0..1 at epsilon 1, unless `options` say otherwise."""
    defaults = {"column": "x", "bounds": (0, 1)}
    if statistic == "count":
        defaults = {}
    elif statistic == "vector-sum":
        defaults = {"column": "x,y", "clip": 1}
    return Query.of(statistic, **{"epsilon": 1, **defaults, **options})


def table(x, y=0, g="a", capacity=None):
    columns = {"x": x, "y": y, "g": g}
    rows = {name: v if np.ndim(v) else [v] * len(x) for name, v in columns.items()}
    return Table.from_columns(rows, capacity)


def encoded(asked, data, seed=b"rounding"):
    return encode(derive_terms(asked, 10, 10_000), data, Randomness(seed))


def lone(senders):
    return GroupShape(senders, (FULL_WEIGHT,), 1000 * senders)


def answer(asked, tables, noise=0):
    """One dominator's round over `tables`, whose noise is `noise` in the column's units."""
    terms = derive_terms(asked, len(tables), 1000 * len(tables))
    rng = Randomness(b"round")
    total = sum(encode(terms, data, rng) for data in tables)
    total += round(noise * terms.steps / terms.statistic.span)
    # Two aggregators, so that nothing is folded and the noise shows as it is.
    halves = GroupShape(len(tables), (FULL_WEIGHT // 2,) * 2, 1000 * len(tables))
    return decode(terms, [halves], [total])
