"""Plans as HTML: a whole report, or a summary for a notebook."""

from collections.abc import Callable, Sequence
from typing import Any

from tgdp.group_shapes import group_shapes
from tgdp.pages.charts import Curves, curves
from tgdp.pages.network import MOST_ARCS, MOST_USERS, network
from tgdp.pages.render import notebook, page
from tgdp.planning import Plan
from tgdp.queries import GroupShape, Query, derive_terms, predict_variance
from tgdp.suggestions import Suggestion, suggest_links
from tgdp.weights import FULL_WEIGHT

EPSILONS = (0.1, 0.2, 0.5, 1, 2, 4)


def plan_report(plan: Plan, title: str = "Trust graph") -> str:
    """One page that needs no other file."""
    view = plan_view(plan, lambda other: _count_error(_shapes(other), 1) ** 2)
    return page("plan.html", "report.js", title=title, curves=_curves(plan), **view).html


def plan_html(plan: Plan) -> str:
    return notebook("notebook/plan.html", plan=plan, curves=_curves(plan))


def plan_view(plan: Plan, variance: Callable[[Plan], float]) -> dict[str, Any]:
    """What every report says about its plan. `variance` predicts the effect of new links."""
    graph = plan.problem.graph
    fits = graph.nodes <= MOST_USERS and len(graph.indices) <= MOST_ARCS
    return {
        "plan": plan,
        "directed": graph.directed,
        "suggestions": _suggestions(plan, variance),
        "network": network(graph.trust_lists(), plan.routes, plan.weights) if fits else None,
        "most_users": MOST_USERS,
        "most_arcs": MOST_ARCS,
    }


def _suggestions(plan: Plan, variance: Callable[[Plan], float]) -> list[tuple[Suggestion, float]]:
    """Each with the relative change in error, up to the one that leaves the least.

    Less noise weight can still mean more error, if the new plan loses tail folding.
    """
    found = suggest_links(plan)
    if not found:
        return []
    before, *after = variances = [variance(plan), *(variance(each.plan) for each in found)]
    worthwhile = after[: variances.index(min(variances))]
    return [(found[step], (left / before) ** 0.5 - 1) for step, left in enumerate(worthwhile)]


def _curves(plan: Plan) -> Curves | None:
    if not plan.nodes:
        return None
    shapes = {
        "This plan": _shapes(plan),
        "Local DP": [GroupShape(1, (FULL_WEIGHT,), 1)],
        "Central DP": [GroupShape(plan.nodes, (FULL_WEIGHT,), plan.nodes)],
    }
    errors = {name: [_count_error(shapes[name], e) for e in EPSILONS] for name in shapes}
    errors["Local DP"] = [error * plan.nodes**0.5 for error in errors["Local DP"]]
    return curves(EPSILONS, errors)


def _shapes(plan: Plan) -> list[GroupShape]:
    return group_shapes(plan, capacity=lambda _: 1)


def _count_error(shapes: Sequence[GroupShape], epsilon: float) -> float:
    """A count's standard error for the worst data."""
    nodes = sum(shape.senders for shape in shapes)
    terms = derive_terms(Query.of("count", epsilon=epsilon), nodes, nodes)
    return float(predict_variance(terms, shapes) ** 0.5)
