"""A verified plan, and what it means in words."""

import textwrap
from dataclasses import dataclass
from functools import cached_property
from typing import Any, SupportsInt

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
        self.problem, self.weight_array = problem, solution.weights
        self.route_matrix = choose_routes(problem.cover, solution, problem.tolerance)
        verify(problem.cover, solution.weights, problem.tolerance, self.route_matrix)
        self.nodes = problem.graph.nodes
        self.edges = problem.graph.edges
        self.protocol = protocol
        self.noise_weight = int(solution.weights.sum()) / FULL_WEIGHT
        self.lower_bound = float(solution.lower_bound)
        self.optimal = bool(solution.optimal)
        self.seconds = 0.0
        self._packing: int | None = None

    @cached_property
    def whole_weights(self) -> dict[str, int]:
        """Each aggregator's weight in multiples of 2^-16."""
        names = self.problem.graph.names
        return {
            names[u]: int(self.weight_array[u]) for u in np.flatnonzero(self.weight_array).tolist()
        }

    @cached_property
    def weights(self) -> dict[str, float]:
        return {name: weight / FULL_WEIGHT for name, weight in self.whole_weights.items()}

    @cached_property
    def routes(self) -> dict[str, list[str]]:
        """Each node's receivers, itself among them if it aggregates."""
        names = self.problem.graph.names
        receivers = name_lists(names, self.route_matrix.indptr, self.route_matrix.indices)
        return dict(zip(names, receivers, strict=True))

    @property
    def packing(self) -> int:
        """The most nodes found of which no two have a possible receiver in common."""
        return self.pack(Clock.start(1.0)) if self._packing is None else self._packing

    def pack(self, clock: Clock) -> int:
        """Search for the packing now. Each of its nodes needs weight 1, so it is a bound too."""
        self._packing = len(find_packing(self.problem, clock))
        self.lower_bound = max(self.lower_bound, float(self._packing))
        self.optimal |= self.noise_weight == self._packing
        return self._packing

    def groups(self) -> list[Group]:
        """The connected components of the routes."""
        return list(self._groups)

    @cached_property
    def _groups(self) -> list[Group]:
        members: dict[int, list[str]] = {}
        labels = component_labels(self.route_matrix).tolist()
        for name, label in zip(self.problem.graph.names, labels, strict=True):
            members.setdefault(label, []).append(name)
        return [
            Group(tuple(names), tuple(name for name in names if name in self.whole_weights))
            for names in members.values()
        ]

    def to_json(self) -> dict[str, Any]:
        _ = self.packing  # which may raise the bound
        keys = (
            "nodes edges protocol noise_weight lower_bound packing optimal weights routes seconds"
        )
        return {key: getattr(self, key) for key in keys.split()}

    def explain(self) -> str:
        """How good the plan is, in words."""
        if not self.nodes:
            return "The graph has no users, so there is nothing to plan."
        packing, weight = self.packing, self.noise_weight
        sizes = np.bincount(component_labels(self.route_matrix))
        if self.optimal:
            quality = f"This is optimal: no {self.protocol} plan has less."
        else:
            quality = (
                f"No {self.protocol} plan has less than {_number(self.lower_bound)}, so this is at "
                f"most {weight / self.lower_bound - 1:.2%} above the best. "
                "More time may narrow the gap."
            )
        trust = "one-way" if self.problem.graph.directed else "mutual"
        aggregators = np.count_nonzero(self.weight_array)
        facts = {
            "Graph": f"{_count(self.nodes, 'user')}, {_count(self.edges, trust + ' edge')}.",
            "Plan": f"{self.protocol}, with {_count(aggregators, 'aggregator')}"
            f" in {_count(len(sizes), 'group')}. The largest has {_count(sizes.max(), 'member')}.",
            "Noise weight": f"{_number(weight)}. {quality}",
            "Packing": f"{packing:,}. That many users have no receiver in common, so any protocol "
            "on this graph has a worst-case variance of that order. "
            f"This plan's weight is {_number(weight / packing, 2)} times the packing.",
            "Local DP": f"{self.nodes:,}, where no one trusts anyone: "
            f"{_number(self.nodes / weight, 2)} times this plan's noise variance.",
            "Central DP": "1, where all trust one curator: "
            f"this plan has {_number(weight, 2)} times its noise variance.",
        }
        return "\n".join(
            textwrap.fill(f"{label:14}{fact}", 100, subsequent_indent=" " * 14)
            for label, fact in facts.items()
        )

    def _repr_html_(self) -> str:
        from tgdp.pages.plans import plan_html

        return plan_html(self)

    def __repr__(self) -> str:
        return (
            f"Plan(protocol={self.protocol!r}, nodes={self.nodes}, "
            f"noise_weight={self.noise_weight:g}, optimal={self.optimal})"
        )


def _number(value: float, places: int = 4) -> str:
    return f"{value:,.{places}f}".rstrip("0").rstrip(".")


def _count(number: SupportsInt, noun: str) -> str:
    return f"{int(number):,} {noun}{'' if int(number) == 1 else 's'}"
