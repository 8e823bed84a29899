"""Noise weights, held as whole multiples of 2^-16 so that every check on them is exact."""

from collections.abc import Iterable

FULL_WEIGHT = 1 << 16


def surviving_weight(own: int, peers: Iterable[int], tolerate: int) -> int:
    """The noise left on a node's data when its `tolerate` heaviest peers are corrupt."""
    return own + sum(sorted(peers, reverse=True)[tolerate:])
