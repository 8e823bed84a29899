"""The network's public state: its nodes, their budgets, and past rounds."""

from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from tgdp.accounting import Cost, exact_decimal
from tgdp.balance import Balance
from tgdp.errors import InputError
from tgdp.protocol.outcomes import State
from tgdp.protocol.shell import Payload
from tgdp.queries import Query
from tgdp.results import Result, read_result
from tgdp.weights import FULL_WEIGHT
from tgdp.wire.v1.coordinator_pb2 import SurveyResponse
from tgdp.wire.v1.round_pb2 import Budget, Outcome


@dataclass(frozen=True)
class NodeInfo:
    """A node as it last reported itself. One not seen since the coordinator started is blank."""

    name: str
    id: str
    online: bool
    address: str
    trusts: list[str]
    tolerate: int
    capacity: int
    columns: list[str]
    units: list[str]
    functions: list[str]
    balance: Balance | None
    # Its role in the default plan, if roles were asked for.
    weight: float
    receivers: list[str]

    def to_json(self) -> dict[str, Any]:
        facts = {name: value for name, value in vars(self).items() if name != "balance"}
        return {**facts, **(self.balance.to_json() if self.balance else {})}


@dataclass(frozen=True)
class PastRound:
    round: str
    started: datetime
    analyst: str
    query: Query
    # "running", "answered", "refused" or "failed".
    state: str
    failure: str
    participants: int
    # Left out for a long vector, which `Client.result` fetches.
    result: Result | None

    def to_json(self) -> dict[str, Any]:
        return {
            **vars(self),
            "started": self.started.isoformat(timespec="seconds"),
            "query": self.query.describe(),
            "epsilon": float(self.query.epsilon),
            "delta": float(self.query.delta or 0),
            "result": self.result and self.result.to_json(),
        }


def read_nodes(survey: SurveyResponse) -> list[NodeInfo]:
    names = [listing.name for listing in survey.nodes]
    return [
        NodeInfo(
            name=listing.name,
            id=listing.id,
            online=listing.online,
            address=listing.status.address,
            trusts=sorted(names[position] for position in listing.trusts),
            tolerate=listing.status.tolerate,
            capacity=listing.status.capacity,
            columns=list(listing.status.columns),
            units=list(listing.status.units),
            functions=list(listing.status.functions),
            balance=_read_balance(listing.status.budget),
            weight=listing.weight / FULL_WEIGHT,
            receivers=[names[position] for position in listing.receivers],
        )
        for listing in survey.nodes
    ]


def read_past_round(outcome: Outcome, estimate: Payload) -> PastRound:
    return PastRound(
        round=outcome.spec.round,
        started=datetime.fromtimestamp(outcome.started, UTC),
        analyst=outcome.spec.analyst,
        query=Query.from_json(outcome.spec.query_json),
        state=State(outcome.state).name.lower(),
        failure=outcome.failure,
        participants=len(outcome.included),
        result=read_result(outcome, estimate) if estimate else None,
    )


def _read_balance(budget: Budget) -> Balance | None:
    """None if the node has reported nothing, or nonsense."""
    texts = budget.epsilon, budget.rho, budget.epsilon_spent, budget.rho_spent, budget.delta or "0"
    try:
        epsilon, rho, epsilon_spent, rho_spent, delta = (exact_decimal(t, "budget") for t in texts)
    except InputError:
        return None
    return Balance(
        Cost(epsilon, rho), Cost(epsilon_spent, rho_spent), delta if 0 < delta < 1 else None
    )
