"""All that a node's rounds can see and do."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import Protocol

from tgdp.identity import Key
from tgdp.noise import Randomness, Reservoir
from tgdp.protocol.shell import Payload, Pending, Shell, Value
from tgdp.tables import Table
from tgdp.wire.v1.coordinator_pb2 import AttendRequest
from tgdp.wire.v1.peer_pb2 import Share
from tgdp.wire.v1.round_pb2 import Budget, Receiver
from tgdp_node.functions import OwnerFunction
from tgdp_node.ledger import Ledger
from tgdp_node.policy import Policy
from tgdp_node.shelf import Shelf


class NodeShell(Shell, Protocol):
    def tell(self, message: AttendRequest, payload: Payload = b"") -> None:
        """To the coordinator. It is lost if the link is down."""

    def call(
        self,
        receiver: Receiver,
        share: Share | None,
        payload: Payload,
        then: Callable[[str | None], None],
    ) -> Pending:
        """To the holder of `receiver.public_key` alone; without a share, a test of the link.

        Calls back with "" if it was acknowledged, the peer's refusal, or None if the link failed.
        """

    def detach(
        self, job: Callable[[], Value], then: Callable[[Value | BaseException], None]
    ) -> Pending:
        """Like `work`, for owner's code, which may raise anything or never return."""

    def tell_owner(self, text: str) -> None:
        """The only outlet for anything that depends on private data."""


@dataclass(frozen=True)
class Node:
    key: Key
    policy: Policy
    ledger: Ledger
    shelf: Shelf
    trusted: Callable[[], Collection[str]]
    table: Callable[[], Table]
    functions: Mapping[str, OwnerFunction]
    randomness: Callable[[], Randomness]
    noise: Reservoir
    shell: NodeShell

    def budget(self) -> Budget:
        allowance, spent = self.policy.allowance, self.ledger.spent
        gaussian = self.policy.gaussian_budget
        return Budget(
            epsilon=str(allowance.epsilon),
            epsilon_spent=str(spent.epsilon),
            rho=str(allowance.rho),
            rho_spent=str(spent.rho),
            delta=str(gaussian.delta) if gaussian else "",
        )
