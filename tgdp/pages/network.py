"""The trust graph as static/network.js reads it: a list for each fact, with users by position."""

from collections.abc import Mapping, Sequence
from typing import Any

# Beyond these, a page would take too long to open.
MOST_USERS = 100_000
MOST_ARCS = 2_000_000


def network(
    trusts: Mapping[str, Sequence[str]],
    routes: Mapping[str, Sequence[str]],
    weights: Mapping[str, float],
) -> dict[str, Any]:
    place = {name: position for position, name in enumerate(trusts)}
    return {
        "names": list(trusts),
        "weights": [weights.get(name, 0) for name in trusts],
        "trusts": [[place[peer] for peer in peers] for peers in trusts.values()],
        "receivers": [[place[peer] for peer in routes[name]] for name in trusts],
    }
