"""A verified plan, and what it means in words."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from tgdp.graph.model import name_lists
from tgdp.planning.clock import Clock
from tgdp.planning.packing import find_packing
from tgdp.planning.problem import Problem, Solution
from tgdp.planning.routes import choose_routes, verify
from tgdp.planning.sparse import component_labels
from tgdp.weights import FULL_WEIGHT


@dataclass(frozen=True)
class Group:
    """Nodes that are decoded together. Every aggregator is also a member."""

    members: tuple[str, ...]
    aggregators: tuple[str, ...]


class Plan:
    """Each aggregator's noise weight and each node's receivers. Treat it as read-only.

    `lower_bound` is proven: no plan of this protocol has less noise weight. `optimal` says that
    the plan reaches it, apart from the rounding of weights to multiples of 2^-16.
    """

    def __init__(self, problem: Problem, protocol: str, solution: Solution) -> None:
        self._problem, self._weights = problem, solution.weights
        self._routes = choose_routes(problem.cover, solution.weights, problem.tolerance)
        verify(problem.cover, solution.weights, problem.tolerance, self._routes)
        self.nodes = problem.graph.nodes
        self.edges = problem.graph.edges
        self.protocol = protocol
        self.noise_weight = int(solution.weights.sum()) / FULL_WEIGHT
        self.lower_bound = float(solution.lower_bound)
        self.optimal = bool(solution.optimal)
        self.seconds = 0.0

    @cached_property
    def whole_weights(self) -> dict[str, int]:
        """Each aggregator's weight in multiples of 2^-16."""
        names = self._problem.graph.names
        return {names[u]: int(self._weights[u]) for u in np.flatnonzero(self._weights).tolist()}

    @cached_property
    def weights(self) -> dict[str, float]:
        return {name: weight / FULL_WEIGHT for name, weight in self.whole_weights.items()}

    @cached_property
    def routes(self) -> dict[str, list[str]]:
        """Each node's receivers, itself among them if it aggregates."""
        names = self._problem.graph.names
        receivers = name_lists(names, self._routes.indptr, self._routes.indices)
        return dict(zip(names, receivers, strict=True))

    @cached_property
    def packing(self) -> int:
        """The most nodes found of which no two have a possible receiver in common."""
        return len(find_packing(self._problem, Clock.start(1.0)))

    def groups(self) -> list[Group]:
        """The connected components of the routes."""
        return list(self._groups)

    @cached_property
    def _groups(self) -> list[Group]:
        members: dict[int, list[str]] = {}
        labels = component_labels(self._routes).tolist()
        for name, label in zip(self._problem.graph.names, labels, strict=True):
            members.setdefault(label, []).append(name)
        return [
            Group(tuple(names), tuple(name for name in names if name in self.whole_weights))
            for names in members.values()
        ]

    def to_json(self) -> dict[str, Any]:
        keys = (
            "nodes edges protocol noise_weight lower_bound packing optimal weights routes seconds"
        )
        return {key: getattr(self, key) for key in keys.split()}

    def explain(self) -> str:
        return f"Noise weight {self.noise_weight:g}, at least {self.lower_bound:g}."
