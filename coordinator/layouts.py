"""From what nodes report to each node's role, by way of the planner."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from coordinator.directory import Directory, Link
from tgdp.graph import TrustGraph
from tgdp.group_shapes import group_shapes
from tgdp.planning import Plan, Planner
from tgdp.protocol.shell import Shell
from tgdp.queries import Terms, predict_variance
from tgdp.wire.v1.coordinator_pb2 import Status

LAYOUTS_KEPT = 8


@dataclass(frozen=True)
class Role:
    receivers: tuple[tuple[str, int], ...]
    weight: int
    senders: tuple[str, ...]
    shared: bool


@dataclass(frozen=True)
class Layout:
    protocol: str
    groups: list[tuple[str, ...]]
    roles: dict[str, Role]


@dataclass(frozen=True)
class Wish:
    """What to plan, among the nodes that are online."""

    protocol: str = "dominating-set"
    without: frozenset[str] = frozenset()
    broken: frozenset[Link] = frozenset()
    cannot_receive: frozenset[str] = frozenset()


class Layouts:
    def __init__(self, directory: Directory, shell: Shell) -> None:
        self._directory = directory
        self._shell = shell
        self._planner = Planner()
        self._kept: dict[tuple[int, Wish, str], Layout] = {}

    def find(
        self,
        wish: Wish,
        terms: Terms | None,
        time_limit: float,
        then: Callable[[Layout], None],
        failed: Callable[[Exception], None],
    ) -> None:
        """Calls back at once if the layout is known. `terms` lets `auto` compare errors."""
        directory = self._directory
        terms = terms if wish.protocol == "auto" else None
        key = directory.version, wish, terms.fingerprint if terms else ""
        if key in self._kept:
            self._kept[key] = self._kept.pop(key)
            then(self._kept[key])
            return

        def keep(layout: Layout) -> None:
            self._kept[key] = layout
            if len(self._kept) > LAYOUTS_KEPT:
                del self._kept[next(iter(self._kept))]
            then(layout)

        # In order of name, so that equal graphs give equal plans whatever their keys are.
        nodes = sorted(directory.online - wish.without, key=lambda n: directory.everyone[n].name)
        statuses = {node: directory.statuses[node] for node in nodes}
        self._shell.work(
            lambda: self._kept.get(key) or _lay_out(self._plan(statuses, wish, terms, time_limit)),
            keep,
            failed,
            lane="plan",
        )

    def _plan(
        self, statuses: Mapping[str, Status], wish: Wish, terms: Terms | None, time_limit: float
    ) -> Plan:
        trusts = {
            node: [peer for peer in status.trusts if (node, peer) not in wish.broken]
            for node, status in statuses.items()
        }

        def error(plan: Plan) -> float:
            if terms is None:
                return plan.noise_weight
            return predict_variance(terms, group_shapes(plan, lambda n: statuses[n].capacity))

        return self._planner.plan(
            TrustGraph.from_lists(trusts),
            protocol=wish.protocol,
            tolerate={node: status.tolerate for node, status in statuses.items()},
            cannot_receive=[
                n for n, s in statuses.items() if not s.address or n in wish.cannot_receive
            ],
            time_limit=time_limit,
            error=error,
        )


def _lay_out(plan: Plan) -> Layout:
    weights, groups = plan.whole_weights, plan.groups()
    senders = defaultdict(list)
    for node, receivers in plan.routes.items():
        for receiver in receivers:
            senders[receiver].append(node)
    roles = {
        node: Role(
            receivers=tuple((receiver, weights[receiver]) for receiver in plan.routes[node]),
            weight=weights.get(node, 0),
            senders=tuple(senders.get(node, ())),
            shared=node in weights and len(group.aggregators) > 1,
        )
        for group in groups
        for node in group.members
    }
    return Layout(plan.protocol, [tuple(group.members) for group in groups], roles)
