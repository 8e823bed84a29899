"""What the dashboard shows, read from the coordinator through an analyst's profile."""

import json
import math
import threading
import time
from collections.abc import Sequence
from decimal import Decimal
from typing import Any

from tgdp.client import connect
from tgdp.errors import TgdpError
from tgdp.files import PathLike
from tgdp.overview import NodeInfo, PastRound
from tgdp.pages.charts import bars
from tgdp.pages.network import network
from tgdp.pages.render import Page, figure, fragment, page
from tgdp.pages.results import result_view
from tgdp.profile import Profile

ROUNDS = 30
EPSILONS = ("0.1", "0.5", "1", "2", "5")
_LEAST_PAUSE = 1.0
_PAUSE_PER_SECOND = 5  # a large network is read less often, to leave the coordinator its time


class Dashboard:
    """Reads only when a page asks, and shares one reading among all pages."""

    def __init__(self, profile: PathLike) -> None:
        self._profile = Profile(profile)
        self._lock = threading.Lock()
        self._state, self._stale_at = b"", -math.inf

    def page(self) -> Page:
        return page("dashboard.html", "dashboard.js", may_fetch=True, profile=self._profile)

    def state(self) -> bytes:
        """JSON for static/dashboard.js: the network's state, or an `error`."""
        with self._lock:
            began = time.monotonic()
            if began >= self._stale_at:
                try:
                    state = self._read()
                    pause = _PAUSE_PER_SECOND * (time.monotonic() - began)
                except (TgdpError, OSError) as error:
                    state, pause = {"error": str(error)}, 0
                self._state = json.dumps(state, separators=(",", ":")).encode()
                self._stale_at = time.monotonic() + min(max(pause, _LEAST_PAUSE), 15)
            return self._state

    def _read(self) -> dict[str, Any]:
        # Connecting anew renews the certificate in time, and finds a restarted coordinator at once.
        with connect(self._profile.directory) as client:
            return describe(client.nodes(with_roles=True), client.history(ROUNDS))


def describe(nodes: Sequence[NodeInfo], rounds: Sequence[PastRound]) -> dict[str, Any]:
    graph = network(
        {node.name: node.trusts for node in nodes},
        {node.name: node.receivers for node in nodes},
        {node.name: node.weight for node in nodes},
    )
    graph["online"] = [node.online for node in nodes]
    graph["budgets"] = [_budget(node) for node in nodes]
    online = [node for node in nodes if node.online]
    left = [node.balance.left.epsilon for node in online if node.balance]
    counts = [sum(amount >= Decimal(epsilon) for amount in left) for epsilon in EPSILONS]
    scaled = bars([(count, 0, len(online)) for count in counts])
    return {
        "network": graph,
        "summary": fragment(
            "dashboard/summary.html",
            nodes=len(nodes),
            online=len(online),
            weights=[node.weight for node in nodes if node.weight],
            least=float(min(left, default=math.nan)),
        ),
        "budgets": fragment(
            "dashboard/budgets.html",
            online=len(online),
            rows=zip(EPSILONS, counts, scaled, strict=True),
        ),
        "rounds": [
            fragment(
                "dashboard/round.html", past=past, view=past.result and result_view(past.result)
            )
            for past in rounds
        ],
    }


def _budget(node: NodeInfo) -> tuple[float, float, str] | None:
    """Pure epsilon left and allowed, and in words what is left for Gaussian rounds."""
    if not node.balance:
        return None
    amounts, words = node.balance.to_json(), ""
    if gaussian := amounts["gaussian"]:
        words = f"epsilon {figure(gaussian['epsilon_remaining'])} at delta {gaussian['delta']:g}"
    return amounts["remaining"], amounts["budget"], words
