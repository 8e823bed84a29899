"""What every planner is asked, and what it answers."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral

import numpy as np

from tgdp.errors import InputError
from tgdp.graph import TrustGraph
from tgdp.planning.clock import Clock
from tgdp.planning.reductions import Kernel, reduce_cover
from tgdp.planning.sparse import Array, Matrix, ones_matrix, pointers


@dataclass(frozen=True)
class Solution:
    """Each node's weight in multiples of 2^-16, and a proven bound on the best noise weight."""

    weights: Array
    lower_bound: float
    optimal: bool
    dominator_of: Array | None = None  # each node's dominator, where the solver has chosen them


class Problem:
    """Row v of `cover` holds v and the peers that it trusts and that can receive."""

    def __init__(
        self, graph: TrustGraph, tolerate: int | Mapping[str, int], cannot_receive: Collection[str]
    ) -> None:
        self.graph = graph
        self.tolerance = _tolerances(graph, tolerate)
        self.can_receive = np.ones(graph.nodes, bool)
        if cannot_receive:
            closed = set(cannot_receive)
            self.can_receive[:] = [name not in closed for name in graph.names]
        self._kernel: Kernel | None = None

    @property
    def robust(self) -> bool:
        return bool(self.tolerance.any())

    @property
    def is_tiny(self) -> bool:
        """Whether a direct solve, whatever the clock says, costs less than reductions would."""
        return self.graph.nodes <= 10

    def equals(self, other: "Problem") -> bool:
        return self.graph.names == other.graph.names and self._arrays == other._arrays

    @cached_property
    def _arrays(self) -> list[bytes]:
        arrays = self.graph.indptr, self.graph.indices, self.tolerance, self.can_receive
        return [array.tobytes() for array in arrays]

    @cached_property
    def cover(self) -> Matrix:
        graph = self.graph
        everyone = np.arange(graph.nodes, dtype=np.int32)
        usable = self.can_receive[graph.indices]
        rows = np.repeat(everyone, np.diff(graph.indptr))[usable]
        peers = graph.indices[usable]
        indptr = pointers(np.bincount(rows, minlength=graph.nodes))
        own_place = indptr[:-1] + np.bincount(rows[peers < rows], minlength=graph.nodes)
        indices = np.insert(peers, own_place, everyone)
        return ones_matrix(indptr + np.arange(graph.nodes + 1), indices, graph.nodes)

    def kernel(self, clock: Clock) -> Kernel:
        """The cover after reductions, which ignore tolerances. Computed once."""
        if self._kernel is None:
            self._kernel = reduce_cover(self.cover, clock)
        return self._kernel


def _tolerances(graph: TrustGraph, tolerate: int | Mapping[str, int]) -> Array:
    for value in set(tolerate.values()) if isinstance(tolerate, Mapping) else [tolerate]:
        if not isinstance(value, Integral) or value < 0:
            raise InputError(f"A tolerance is a whole number, 0 or more, not {value!r}.")
    if isinstance(tolerate, Mapping):
        return np.array([min(tolerate.get(name, 0), graph.nodes) for name in graph.names], int)
    return np.full(graph.nodes, min(tolerate, graph.nodes))
