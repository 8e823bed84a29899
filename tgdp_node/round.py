"""One node's part in one round, from an accepted assignment to its end.

    prepared --commit--> committing --ledger--> committed --all shares--> collected --> released

Nothing that depends on private data leaves before `committed`.
"""

import logging
from collections.abc import Collection, Iterable
from functools import partial

from tgdp.errors import Refused, TgdpError
from tgdp.protocol.shell import Payload, Pending
from tgdp.protocol.spec import Contract, Parameters, Words
from tgdp.wire.v1.coordinator_pb2 import AttendRequest
from tgdp.wire.v1.peer_pb2 import Share
from tgdp.wire.v1.round_pb2 import Assignment, Broadcast, Committed, Ready, Senders, Withdrawal
from tgdp_node.aggregator import Aggregator
from tgdp_node.checks import check_route, over_budget
from tgdp_node.context import Node
from tgdp_node.contributor import Contributor
from tgdp_node.ledger import Purpose

log = logging.getLogger("tgdp.node")


class NodeRound:
    def __init__(
        self, node: Node, contract: Contract, assignment: Assignment, parameters: Parameters | None
    ) -> None:
        self._node = node
        self.contract = contract
        self.assignment = assignment
        self.parameters = parameters
        self._aggregator = Aggregator(node, contract, assignment) if assignment.weight else None
        self._commit_heard = False
        self._deadline = node.shell.now() + assignment.seconds
        self._contributor: Contributor | None = None
        self._pending: list[Pending] = []
        self._dialling: set[str] = set()
        self._unreached: set[str] = set()
        self._reports: list[tuple[AttendRequest, Payload]] = []
        self._noise: Words | None = None
        self._collected = False
        self._stopped = False

    def prepare(self) -> None:
        """Reaches each receiver, so that a dead link costs no budget."""
        shell = self._node.shell
        peers = [peer for peer in self.assignment.receivers if peer.id != self._node.key.id]
        self._dialling = {peer.id for peer in peers}
        if not peers:
            self._say_ready()
            return
        self._pending = [
            shell.call(peer, None, b"", partial(self._dialled, peer.id)) for peer in peers
        ]
        self._pending.append(shell.later(self.assignment.patience / 2, self._say_ready))

    def commit(self) -> None:
        if self._commit_heard:
            for report in self._reports:
                self._node.shell.tell(*report)
            return
        self._commit_heard = True
        self._cancel_pending()
        try:
            check_route(self._node, self.assignment)  # the trust list may have changed
        except TgdpError as error:
            self._quit(error)
            return
        terms = self.contract.terms
        purpose = Purpose(
            self.contract.round,
            self.assignment.spec.analyst,
            terms.query.describe(),
            terms.query.unit,
        )
        allowance = self._node.policy.allowance
        self._node.shell.work(
            partial(self._node.ledger.commit, purpose, terms.mechanism.cost, allowance),
            self._committed,
            self._quit,
            lane="ledger",
        )

    def open_aggregator(self) -> Aggregator:
        if not self._aggregator:
            raise Refused("it is not aggregating in this round")
        return self._aggregator

    def accept(self, sender: str, share: Share, payload: Payload) -> None:
        self.open_aggregator().accept(sender, share, payload)
        self._close_if_complete()

    def excuse(self, senders: Iterable[str]) -> None:
        if self._aggregator:
            self._aggregator.excuse(senders)
            self._close_if_complete()

    def agree(self, senders: Collection[str]) -> None:
        if self._collected:
            self._release(senders)

    def stop(self) -> None:
        self._stopped = True
        self._aggregator = self.parameters = self._noise = None
        self._cancel_pending()
        if self._contributor:
            self._contributor.stop()
            self._contributor = None

    def _cancel_pending(self) -> None:
        while self._pending:
            self._pending.pop().cancel()

    def _dialled(self, peer: str, refusal: str | None) -> None:
        self._dialling.discard(peer)
        if refusal != "":
            self._unreached.add(peer)
        if not self._dialling:
            self._cancel_pending()
            self._say_ready()

    def _say_ready(self) -> None:
        ready = Ready(
            round=self.contract.round,
            attempt=self.assignment.attempt,
            unreached=sorted(self._unreached | self._dialling),
            dialling=bool(self._dialling),
        )
        self._node.shell.tell(AttendRequest(ready=ready))

    def _committed(self, charged: bool) -> None:
        if self._stopped:
            return
        node, terms = self._node, self.contract.terms
        if charged:
            log.info("committed to a round", extra={"round": self.contract.round})
            committed = Committed(round=self.contract.round, budget=node.budget())
            self._report(AttendRequest(committed=committed))
            keep = partial(self.accept, node.key.id)
            self._contributor = Contributor(
                node, self.contract, self.assignment, keep, self._withdraw
            )
            self._contributor.start(self.parameters, (self._deadline - node.shell.now()) / 2)
        else:
            self._withdraw(over_budget(node, terms.mechanism.cost), uncharged=True)
        self.parameters = None
        # Noise is drawn only for a round that the ledger has recorded, and without noise nothing
        # is released. That is what keeps a restarted or replayed round from a second release.
        if self._aggregator:
            draw = partial(
                node.noise.take, terms.mechanism, self.assignment.weight, terms.dimension
            )
            node.shell.work(draw, self._drawn, self._quit, quick=self.contract.is_short)

    def _drawn(self, noise: Words) -> None:
        if not self._stopped:
            self._noise = noise
            self._close_if_complete()

    def _close_if_complete(self) -> None:
        aggregator = self._aggregator
        if not aggregator or not aggregator.has_all or self._noise is None or self._collected:
            return
        self._collected = True
        aggregator.close()
        if self.assignment.shared or not aggregator.arrived:
            collected = Senders(round=self.contract.round, ids=sorted(aggregator.arrived))
            self._report(AttendRequest(collected=collected))
        else:
            self._release(aggregator.arrived)

    def _release(self, senders: Collection[str]) -> None:
        noise, self._noise = self._noise, None
        if noise is None or not self._aggregator:
            return
        try:
            job = self._aggregator.release(frozenset(senders), noise)
        except Refused as error:
            self._quit(error)
        else:
            self._node.shell.work(job, self._released, self._quit, quick=self.contract.is_short)

    def _released(self, release: tuple[Broadcast, Payload]) -> None:
        broadcast, values = release
        if self._stopped:
            self._node.shelf.remove(broadcast.round)
        else:
            self._report(AttendRequest(broadcast=broadcast), values)

    def _quit(self, error: Exception) -> None:
        """Gives up both roles."""
        self.stop()
        if isinstance(error, TgdpError):
            self._withdraw(str(error))
        else:
            self._node.shell.tell_owner(f"round {self.contract.round} failed here: {error!r}")
            self._withdraw("it could not write to its disk, or had an internal error")

    def _withdraw(self, reason: str, uncharged: bool = False) -> None:
        log.warning("withdrew from a round: %s", reason, extra={"round": self.contract.round})
        withdrawal = Withdrawal(
            round=self.contract.round,
            attempt=self.assignment.attempt,
            reason=reason,
            uncharged=uncharged,
            aggregating=self._aggregator is not None,
        )
        self._report(AttendRequest(withdrawal=withdrawal))

    def _report(self, message: AttendRequest, payload: Payload = b"") -> None:
        """Tells the coordinator now, and again whenever it repeats its commit."""
        self._reports.append((message, payload))
        self._node.shell.tell(message, payload)
