"""The few new trust links that would lower a plan's noise weight most.

Every suggestion comes with a plan for the graph with its links, checked like any other, so its
gain is proven. One link never gains more than 1: its ends could make up for it with that much noise
of their own. A gain of 1 for one link is therefore the best there is.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations, permutations
from typing import Any

import numpy as np

from tgdp.graph import TrustGraph
from tgdp.planning import Plan, Planner
from tgdp.planning.clock import Clock
from tgdp.planning.folding import assign_members
from tgdp.planning.problem import Problem, Solution
from tgdp.planning.routes import shortfall
from tgdp.planning.sparse import Array, column_sizes, entry_rows, pointers, transposed
from tgdp.weights import FULL_WEIGHT, surviving_weight

MOST_LINKS = 4  # in one suggestion
_LEAST_GAIN = 0.01  # below it, a gain could be the rounding of weights
_AGGREGATORS_TRIED = 50
_SMALL_GRAPH = 40  # users, up to which the planner is asked about single links

Link = tuple[int, int]


@dataclass(frozen=True)
class Suggestion:
    """`plan` is for the graph with these links and those of all earlier suggestions.

    The first name of a link trusts the second, and the reverse too if the graph is mutual.
    """

    links: tuple[tuple[str, str], ...]
    gain: float
    plan: Plan

    @property
    def gain_per_link(self) -> float:
        return self.gain / len(self.links)


def suggest_links(plan: Plan, most: int = 5, time_limit: float = 3.0) -> list[Suggestion]:
    """Up to `most` suggestions, each the best found on top of those before it.

    `time_limit` bounds the search that solves a small graph again for each link.
    """
    clock = Clock.start(time_limit)
    suggestions: list[Suggestion] = []
    is_optimal = plan.optimal
    while len(suggestions) < most:
        found = _relieve_an_aggregator(plan)
        # Solving again could improve a plan that is not optimal, whatever the link.
        if is_optimal and plan.nodes <= _SMALL_GRAPH and (not found or found.gain_per_link < 1):
            solved = _try_single_links(plan, clock)
            if solved and (not found or solved.gain >= found.gain_per_link):
                found = solved
        if not found:
            break
        suggestions.append(found)
        plan = found.plan
    return suggestions


def _relieve_an_aggregator(plan: Plan) -> Suggestion | None:
    """Takes one aggregator's weight away, and links those who needed it to other aggregators."""
    problem, weights = plan.problem, plan.weight_array
    cover, trusters = problem.cover, transposed(problem.cover)
    spare = -shortfall(cover, weights, problem.tolerance)
    in_need = spare[entry_rows(cover)] < weights[cover.indices]
    needs = np.bincount(cover.indices[in_need], minlength=plan.nodes)
    hopeful = np.flatnonzero(
        (needs > 0) & (needs <= MOST_LINKS) & (weights >= _LEAST_GAIN * FULL_WEIGHT)
    )
    # In a tie the most trusted goes, since tail folding already lowers a small group's noise.
    order = np.lexsort((-column_sizes(cover)[hopeful], -weights[hopeful] / needs[hopeful]))
    best: tuple[float, list[Link], Array] | None = None
    for aggregator in hopeful[order][:_AGGREGATORS_TRIED].tolist():
        weight = int(weights[aggregator])
        if best and best[0] >= weight / needs[aggregator]:
            break
        lighter = weights.copy()
        lighter[aggregator] = 0
        users = trusters[[aggregator]].indices
        links = _links_for(users[spare[users] < weight], problem, lighter)
        if links and (not best or weight / len(links) > best[0]):
            best = weight / len(links), links, lighter
    if not best:
        return None
    _, links, lighter = best
    return _suggestion(plan, links, _lightened(plan, links, lighter))


def _lightened(plan: Plan, links: list[Link], weights: Array) -> Plan:
    """Raises unless `weights` are enough for the graph with `links`."""
    problem, dominator_of = _with_links(plan.problem, links), None
    if plan.protocol == "dominating-set":  # other groups stay, and so does their error
        before = plan.route_matrix.indices
        dominator_of = np.where(weights[before], before, assign_members(problem.cover, weights > 0))
    bound = max(plan.lower_bound - len(links), 1)
    solution = Solution(weights, bound, weights.sum() <= bound * FULL_WEIGHT, dominator_of)
    return Plan(problem, plan.protocol, solution)


def _links_for(users: Array, problem: Problem, weights: Array) -> list[Link]:
    """Links that give all `users` full weight, or none if it would take too many."""
    links: list[Link] = []
    for user in users.tolist():
        peers = [u for u in problem.cover[[user]].indices.tolist() if u != user]
        choices, tolerate = _new_receivers(user, problem, weights), problem.tolerance[user]
        while surviving_weight(weights[user], weights[peers].tolist(), tolerate) < FULL_WEIGHT:
            receiver = next(choices, None)
            if receiver is None or len(links) == MOST_LINKS:
                return []
            peers.append(receiver)
            if problem.graph.directed or (receiver, user) not in links:
                links.append((user, receiver))
    return links


def _new_receivers(user: int, problem: Problem, weights: Array) -> Iterator[int]:
    """Aggregators that `user` lacks: the heaviest first, then those that its peers trust."""
    cover = problem.cover
    known = cover[[user]].indices
    usable = (weights > 0) & problem.can_receive
    usable[known] = False
    choices = np.flatnonzero(usable)
    keys = column_sizes(cover), column_sizes(cover[known]), weights
    yield from choices[np.lexsort([-key[choices] for key in keys])].tolist()


def _try_single_links(plan: Plan, clock: Clock) -> Suggestion | None:
    """Plans again for each missing link, those to the heaviest aggregators first."""
    problem, weights = plan.problem, plan.weight_array
    graph, trusts = problem.graph, problem.cover.toarray()
    pairs = (permutations if graph.directed else combinations)(np.argsort(-weights).tolist(), 2)
    best = None
    for receiver, user in pairs:
        if not clock.left or (best and best.gain >= 1):
            break
        if trusts[user, receiver] or not problem.can_receive[receiver]:
            continue
        better = Planner().plan(
            _with_links(problem, [(user, receiver)]).graph,
            protocol="lp" if problem.robust else plan.protocol,
            time_limit=clock.left,
            **_settings(problem),
        )
        found = _suggestion(plan, [(user, receiver)], better)
        if found.gain >= (best.gain if best else 0) + _LEAST_GAIN:
            best = found
    return best


def _suggestion(before: Plan, links: list[Link], after: Plan) -> Suggestion:
    names = before.problem.graph.names
    named = tuple((names[user], names[receiver]) for user, receiver in links)
    return Suggestion(named, before.noise_weight - after.noise_weight, after)


def _with_links(problem: Problem, links: list[Link]) -> Problem:
    graph, size = problem.graph, problem.graph.nodes
    arcs = links if graph.directed else [*links, *((u, v) for v, u in links)]
    old = np.repeat(np.arange(size), np.diff(graph.indptr)) * size + graph.indices
    new = np.unique([v * size + u for v, u in arcs])
    rows, columns = np.divmod(np.insert(old, np.searchsorted(old, new), new), size)
    indptr = pointers(np.bincount(rows, minlength=size)).astype(np.int32)
    linked = TrustGraph(graph.names, indptr, columns.astype(np.int32), graph.directed)
    return Problem(linked, **_settings(problem))


def _settings(problem: Problem) -> dict[str, Any]:
    names = problem.graph.names
    return {
        "tolerate": dict(zip(names, problem.tolerance.tolist(), strict=True))
        if problem.robust
        else 0,
        "cannot_receive": [names[v] for v in np.flatnonzero(~problem.can_receive).tolist()],
    }
