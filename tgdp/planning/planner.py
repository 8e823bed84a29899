"""The entry points: `plan` solves once, and a `Planner` remembers and repairs."""

import time
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace

from tgdp.errors import InputError
from tgdp.graph import GraphSource, read_graph
from tgdp.planning.clock import Clock
from tgdp.planning.dominating import solve_dominating
from tgdp.planning.fractional import solve_fractional
from tgdp.planning.problem import Problem, Solution
from tgdp.planning.repair import carry_over
from tgdp.planning.result import Plan
from tgdp.weights import FULL_WEIGHT

PROTOCOLS = ("dominating-set", "lp", "auto")
DEFAULT_TIME_LIMIT = 30.0

_SOLVERS = {"dominating-set": solve_dominating, "lp": solve_fractional, "robust": solve_fractional}
_REMEMBERED = 8  # plans
_QUICK_SECONDS = 0.5  # a solve this quick is simply run again, and a repair's search gets as long
_REPAIRABLE = 0.2  # the part of the nodes that a change may touch


def plan(
    graph: GraphSource,
    *,
    directed: bool = False,
    protocol: str = "dominating-set",
    tolerate: int | Mapping[str, int] = 0,
    cannot_receive: Collection[str] = (),
    time_limit: float = DEFAULT_TIME_LIMIT,
    progress: Callable[[str], None] | None = None,
    error: Callable[[Plan], float] | None = None,
) -> Plan:
    """The plan of least noise weight that can be found in `time_limit` seconds.

    `graph` is a path, a networkx graph or a TrustGraph; reading it is not counted in the limit.
    `tolerate` is how many corrupt peers each node allows for, and any above 0 makes the protocol
    "robust". Nodes in `cannot_receive` get no shares but their own. "auto" takes the protocol
    whose plan has the lower `error`, by default the noise weight.
    """
    _check(protocol, time_limit)
    graph = read_graph(graph, directed=directed)
    started, clock = time.monotonic(), Clock.start(time_limit, progress)
    problem = Problem(graph, tolerate, cannot_receive)

    def solve(protocol: str, clock: Clock) -> Plan:
        return Plan(problem, protocol, _SOLVERS[protocol](problem, clock))

    clock.report("Reducing the graph")
    packing_time = min(time_limit / 8, 0.3 + len(graph.indices) * 5e-7)
    best = _choose(problem, protocol, clock.before_end(packing_time), solve, error)
    clock.report("Finding a packing")
    best.pack(Clock.start(packing_time * 0.7))
    best.seconds = time.monotonic() - started
    return best


@dataclass(frozen=True)
class _Solved:
    problem: Problem
    solution: Solution
    plan: Plan
    time_limit: float

    def is_enough(self, time_limit: float) -> bool:
        """Whether a new search with this limit is unlikely to do better."""
        return self.solution.optimal or time_limit <= 2 * self.time_limit


class Planner:
    """Plans for a network that changes slowly. Make one call at a time.

    A repair always starts from the last plan that was solved in full, never from another repair,
    so its losses do not add up, and the full plan comes back when the nodes do.
    """

    def __init__(self) -> None:
        self._recent: list[_Solved] = []
        self._full: dict[str, _Solved] = {}  # by protocol

    def plan(
        self,
        graph: GraphSource,
        *,
        protocol: str = "dominating-set",
        tolerate: int | Mapping[str, int] = 0,
        cannot_receive: Collection[str] = (),
        time_limit: float = DEFAULT_TIME_LIMIT,
        error: Callable[[Plan], float] | None = None,
    ) -> Plan:
        """As `plan`, except that the packing is found only when it is asked for."""
        _check(protocol, time_limit)
        clock = Clock.start(time_limit)
        problem = Problem(read_graph(graph), tolerate, cannot_receive)

        def solve(protocol: str, clock: Clock) -> Plan:
            solved = self._recall(problem, protocol, time_limit)
            solved = solved or self._solve(problem, protocol, clock, time_limit)
            others = [other for other in self._recent if other is not solved]
            self._recent = [solved, *others][:_REMEMBERED]
            return solved.plan

        return _choose(problem, protocol, clock, solve, error)

    def _recall(self, problem: Problem, protocol: str, time_limit: float) -> _Solved | None:
        for solved in [*self._full.values(), *self._recent]:
            same = solved.plan.protocol == protocol and solved.problem.equals(problem)
            if same and solved.is_enough(time_limit):
                return solved
        return None

    def _solve(self, problem: Problem, protocol: str, clock: Clock, time_limit: float) -> _Solved:
        started = time.monotonic()
        repaired = self._repair(problem, protocol, clock, time_limit)
        solution = repaired or _SOLVERS[protocol](problem, clock)
        solved = _Solved(problem, solution, Plan(problem, protocol, solution), time_limit)
        solved.plan.seconds = time.monotonic() - started
        if not repaired:
            self._full[protocol] = solved
        return solved

    def _repair(
        self, problem: Problem, protocol: str, clock: Clock, time_limit: float
    ) -> Solution | None:
        full = self._full.get(protocol)
        if not full or problem.is_tiny or not full.is_enough(time_limit):
            return None
        if full.solution.optimal and full.plan.seconds < min(_QUICK_SECONDS, clock.left):
            return None
        carried = carry_over(full.problem, full.solution, problem)
        if carried.changed > _REPAIRABLE * problem.graph.nodes:
            return None
        quick = clock.part(at_most=_QUICK_SECONDS + problem.cover.nnz * 1e-6)
        solution = _SOLVERS[protocol](problem, quick, carried.kept)
        optimal = solution.weights.sum() / FULL_WEIGHT <= carried.lower_bound
        optimal |= full.solution.optimal and not carried.changed
        return replace(solution, lower_bound=carried.lower_bound, optimal=optimal)


def _check(protocol: str, time_limit: float) -> None:
    if protocol not in PROTOCOLS:
        raise InputError(
            f"The protocol is one of {', '.join(PROTOCOLS)}, not {protocol!r}. "
            "A tolerance above 0 selects the robust one."
        )
    if not (isinstance(time_limit, int | float) and 0 <= time_limit <= 1e6):
        raise InputError(f"The time limit is from 0 to 1,000,000 seconds, not {time_limit!r}.")


def _choose(
    problem: Problem,
    protocol: str,
    clock: Clock,
    solve: Callable[[str, Clock], Plan],
    error: Callable[[Plan], float] | None,
) -> Plan:
    clock = clock.before_end(len(problem.graph.indices) * 1.5e-7)  # for routes and verification
    if problem.robust:
        return solve("robust", clock)
    if protocol != "auto":
        return solve(protocol, clock)
    fractional = solve("lp", clock.part(0.5))
    plans = [solve("dominating-set", clock), fractional]  # `min` takes the first in a tie
    return min(plans, key=error or (lambda plan: plan.noise_weight))
