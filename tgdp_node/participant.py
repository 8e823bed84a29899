"""A node's state machine: it hands each message to the round that it is for."""

import logging
from contextlib import suppress
from functools import partial

from tgdp.errors import InputError, Refused, TgdpError
from tgdp.limits import MAX_NODE_BYTES, MAX_OPEN_ROUNDS, MAX_REASON_LENGTH
from tgdp.protocol.shell import Payload, Pending
from tgdp.protocol.spec import Contract, parameter_bytes, unpack_parameters
from tgdp.wire.v1.coordinator_pb2 import AttendRequest, AttendResponse
from tgdp.wire.v1.peer_pb2 import Share
from tgdp.wire.v1.round_pb2 import Assignment, Commit, Finished, RoundState, Withdrawal
from tgdp_node.checks import check_assignment
from tgdp_node.context import Node
from tgdp_node.round import NodeRound

log = logging.getLogger("tgdp.node")


class Participant:
    def __init__(self, node: Node) -> None:
        self._node = node
        self._rounds: dict[str, NodeRound] = {}
        self._expiries: dict[str, Pending] = {}

    @property
    def open_rounds(self) -> int:
        return len(self._rounds)

    def receive(self, message: AttendResponse, payload: Payload = b"") -> None:
        """A message from the coordinator, which may be lying."""
        match message.WhichOneof("body"):
            case "assignment":
                self._prepare(message.assignment, payload)
            case "commit":
                self._commit(message.commit)
            case "excused" if found := self._rounds.get(message.excused.round):
                found.excuse(message.excused.ids)
            case "agreed" if found := self._rounds.get(message.agreed.round):
                found.agree(message.agreed.ids)
            case "finished":
                self._finish(message.finished)

    def wants_share(self, sender: str, share: Share, size: int) -> bool:
        """Whether a share's payload is worth reading. Raises Refused with the cause."""
        return self._round_of(share).open_aggregator().wants(sender, share, size)

    def accept_share(self, sender: str, share: Share, payload: Payload) -> None:
        self._round_of(share).accept(sender, share, payload)

    def stop(self) -> None:
        for round_id in list(self._rounds):
            self._drop(round_id)

    def _round_of(self, share: Share) -> NodeRound:
        if share.round not in self._rounds:
            raise Refused("it does not know this round")
        return self._rounds[share.round]

    def _prepare(self, assignment: Assignment, payload: Payload) -> None:
        round_id = assignment.spec.round
        earlier = self._rounds.get(round_id)
        if earlier and earlier.assignment.attempt >= assignment.attempt:
            return
        parameters = earlier.parameters if earlier else None
        # Shares accepted under the earlier assignment go with it, as its weight no longer holds.
        # If that one had committed, the ledger will refuse this one.
        self._drop(round_id)
        try:
            contract = check_assignment(self._node, assignment)
            self._check_room(contract, assignment)
            if payload or parameters is None:
                parameters = unpack_parameters(assignment.spec.parameters, payload)
        except TgdpError as error:
            self._decline(round_id, assignment.attempt, str(error))
            return
        self._rounds[round_id] = NodeRound(self._node, contract, assignment, parameters)
        expire = partial(self._forget, round_id)
        self._expiries[round_id] = self._node.shell.later(assignment.seconds, expire)
        self._rounds[round_id].prepare()

    def _check_room(self, contract: Contract, assignment: Assignment) -> None:
        held = [
            (contract, assignment),
            *((r.contract, r.assignment) for r in self._rounds.values()),
        ]
        size = sum(3 * c.vector_bytes + parameter_bytes(a.spec.parameters) for c, a in held)
        # Twice the coordinator's limit, as the end of a round may not have reached this node yet.
        if len(held) > 2 * MAX_OPEN_ROUNDS or size > MAX_NODE_BYTES:
            raise Refused("it has too many rounds open")

    def _commit(self, commit: Commit) -> None:
        found = self._rounds.get(commit.round)
        if found and found.assignment.attempt == commit.attempt:
            found.commit()
            return
        with suppress(InputError):
            if stored := self._node.shelf.get(commit.round):
                self._node.shell.tell(AttendRequest(broadcast=stored[0]), stored[1])
                return
        reason = "it restarted during the round, or never had this assignment"
        self._decline(commit.round, commit.attempt, reason)

    def _decline(self, round_id: str, attempt: int, reason: str) -> None:
        round_id, reason = round_id[:32], reason[:MAX_REASON_LENGTH]
        log.info("declined a round: %s", reason, extra={"round": round_id})
        withdrawal = Withdrawal(round=round_id, attempt=attempt, reason=reason)
        self._node.shell.tell(AttendRequest(withdrawal=withdrawal))

    def _finish(self, finished: Finished) -> None:
        if finished.state == RoundState.ROUND_STATE_ANSWERED:
            published = {"round": finished.round[:32], "estimate": finished.estimate[:16]}
            log.info("a result was published", extra=published)
        with suppress(InputError):
            self._forget(finished.round)

    def _forget(self, round_id: str) -> None:
        self._drop(round_id)
        self._node.shelf.remove(round_id)

    def _drop(self, round_id: str) -> None:
        if found := self._rounds.pop(round_id, None):
            found.stop()
            self._expiries.pop(round_id).cancel()
