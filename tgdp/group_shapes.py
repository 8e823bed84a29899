"""From a plan to the public facts that predict its error."""

from collections.abc import Callable

from tgdp.planning import Plan
from tgdp.queries import GroupShape


def group_shapes(plan: Plan, capacity: Callable[[str], int]) -> list[GroupShape]:
    """The plan's groups, when every node takes part."""
    return [
        GroupShape(
            len(group.members),
            tuple(plan.whole_weights[name] for name in group.aggregators),
            sum(map(capacity, group.members)),
        )
        for group in plan.groups()
    ]
