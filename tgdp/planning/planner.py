import time
from collections.abc import Callable, Collection, Mapping
from tgdp.graph import GraphSource, read_graph
from tgdp.planning.clock import Clock
from tgdp.planning.dominating import solve_dominating
from tgdp.planning.fractional import solve_fractional
from tgdp.planning.problem import Problem
from tgdp.planning.result import Plan

PROTOCOLS = ("dominating-set", "lp", "auto")
DEFAULT_TIME_LIMIT = 30.0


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
    problem = Problem(read_graph(graph, directed=directed), tolerate, cannot_receive)
    started, clock = time.monotonic(), Clock.start(time_limit, progress)
    names = (
        ["robust"]
        if problem.robust
        else ["dominating-set", "lp"]
        if protocol == "auto"
        else [protocol]
    )
    plans = [
        Plan(
            problem,
            name,
            (solve_dominating if name == "dominating-set" else solve_fractional)(problem, clock),
        )
        for name in names
    ]
    best = min(plans, key=error or (lambda plan: plan.noise_weight))
    best.seconds = time.monotonic() - started
    return best


class Planner:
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
        return plan(
            graph,
            protocol=protocol,
            tolerate=tolerate,
            cannot_receive=cannot_receive,
            time_limit=time_limit,
            error=error,
        )
