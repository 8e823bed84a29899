"""A round's first phase, free of charge: plan, propose, and plan again around what fails."""

import logging
from collections import Counter
from collections.abc import Callable, Iterable
from functools import partial

from coordinator.context import Coordinator
from coordinator.directory import Link
from coordinator.layouts import Layout, Role, Wish
from tgdp.limits import MAX_REASON_LENGTH
from tgdp.protocol.shell import Payload
from tgdp.protocol.spec import Contract
from tgdp.wire.v1.coordinator_pb2 import AskRequest, AttendRequest, AttendResponse
from tgdp.wire.v1.round_pb2 import Assignment, Group, Member, Ready, Receiver

log = logging.getLogger("tgdp.coordinator")

# As fractions of the round's timeout.
PREPARING = 0.55
PATIENCE = 0.1
PLANNING = 0.1
LONGEST_PATIENCE = 10.0
LONGEST_PLANNING = 10.0
# Thousands of offers take a while to go out and be read, before silence means anything.
SECONDS_AN_OFFER = 0.001
# How often one node can cause a new plan before it is left out, so that none can stall a round.
MOST_TROUBLES = 3


class Preparation:
    def __init__(
        self,
        coordinator: Coordinator,
        request: AskRequest,
        contract: Contract,
        parameters: Payload,
        done: Callable[[str, list[Group], dict[str, str]], None],
    ) -> None:
        """`done` gets the protocol, the groups that can commit, and the reasons of the absent."""
        self._coordinator = coordinator
        self._directory = directory = coordinator.directory
        self._shell = coordinator.shell
        self._request = request
        self._contract = contract
        self._parameters = parameters
        self._done = done
        self._deadline = self._shell.now() + request.timeout
        self._patience = min(request.timeout * PATIENCE, LONGEST_PATIENCE)

        self._present = set(directory.online)
        self._absent = {
            n.id: "it is offline" for n in directory.nodes() if n.id not in self._present
        }
        self._broken = directory.broken_links(self._shell.now())
        self._undialable: set[str] = set()
        self._troubles: Counter[str] = Counter()

        self._layout = Layout(request.protocol, [], {})
        self._offered: dict[str, Role] = {}
        self.attempts: dict[str, int] = {}
        # Above any that a coordinator offered for this round before it died.
        self._first_attempt = int(1000 * self._shell.wall_time())
        self._awaited: set[str] = set()
        self._unreached: dict[str, list[str]] = {}
        self._outdated = self._planning = self._ended = False
        self._last_heard = self._shell.now()
        self._cutoff = self._shell.later(request.timeout * PREPARING, self._time_is_up)
        self._watch = self._shell.later(self._patience, self._check_silence)

    def start(self) -> None:
        self._plan()

    def receive(self, node: str, message: AttendRequest) -> None:
        if message.HasField("ready") and self._is_awaited(node, message.ready.attempt):
            self._ready(node, message.ready)
        elif message.HasField("withdrawal") and self._is_awaited(node, message.withdrawal.attempt):
            self._heard()
            self._leave_out(node, message.withdrawal.reason[:MAX_REASON_LENGTH])
        self._advance()

    def changed(self, node: str) -> None:
        """The node has reported another trust list, so its offer is void."""
        if node in self._present:
            self._offered.pop(node, None)
            self._awaited.discard(node)
            self._trouble(node, "its status kept changing")
            self._advance()

    def disconnected(self, node: str) -> None:
        if node in self._present:
            self._leave_out(node, "it went offline while the round was being prepared")
            self._advance()

    def _is_awaited(self, node: str, attempt: int) -> bool:
        return node in self._awaited and attempt == self.attempts[node]

    def _ready(self, node: str, ready: Ready) -> None:
        if node not in self._unreached or not ready.dialling:
            self._heard()
        failed = set(ready.unreached)
        self._unreached[node] = [
            peer for peer, _ in self._offered[node].receivers if peer in failed
        ]
        if not ready.dialling:
            self._awaited.remove(node)

    def _heard(self, head_start: float = 0) -> None:
        self._last_heard = max(self._last_heard, self._shell.now() + head_start)

    def _leave_out(self, node: str, reason: str) -> None:
        self._absent[node] = reason
        self._present.discard(node)
        self._awaited.discard(node)
        self._outdated = True

    def _trouble(self, node: str, reason: str) -> None:
        self._outdated = True
        self._troubles[node] += 1
        if self._troubles[node] > MOST_TROUBLES:
            self._leave_out(node, reason)

    def _check_silence(self) -> None:
        quiet = self._shell.now() - self._last_heard
        if quiet >= self._patience * 0.99:
            self._stop_waiting()
            quiet = 0
        self._watch = self._shell.later(self._patience - quiet, self._check_silence)
        self._advance()

    def _stop_waiting(self) -> None:
        for node in sorted(self._awaited - self._unreached.keys()):
            self._leave_out(node, "it did not answer in time")
        self._awaited.clear()

    def _advance(self) -> None:
        if self._awaited or self._planning or self._ended:
            return
        self._note_broken_links()
        if self._outdated:
            self._plan()
        else:
            self._end()

    def _note_broken_links(self) -> None:
        unreached, self._unreached = self._unreached, {}
        # A link to a node that has itself dropped out says nothing about the link.
        failed: set[Link] = {
            (node, peer) for node in unreached for peer in unreached[node] if peer in self._present
        }
        self._broken |= failed
        self._directory.note_broken(failed, self._shell.now())
        for peer in {peer for _, peer in failed}:
            others = set(self._layout.roles[peer].senders) - {peer}
            if all((sender, peer) in failed for sender in others):
                self._undialable.add(peer)
        for node in sorted({node for node, _ in failed}):
            self._trouble(node, "it could not reach its receivers")
            if self._troubles[node] == MOST_TROUBLES:  # its last try is on its own
                self._broken |= {(node, peer) for peer in self._directory.statuses[node].trusts}

    def _plan(self) -> None:
        self._outdated = False
        if not self._present:
            self._end()
            return
        self._planning = True
        wish = Wish(
            self._request.protocol,
            without=frozenset(self._directory.online - self._present),
            broken=frozenset(self._broken),
            cannot_receive=frozenset(self._undialable),
        )
        time_limit = min(self._request.timeout * PLANNING, LONGEST_PLANNING)
        self._coordinator.layouts.find(
            wish, self._contract.terms, time_limit, self._planned, self._planning_failed
        )

    def _planned(self, layout: Layout) -> None:
        self._planning = False
        if self._ended:
            return
        # A plan that a departure has outdated is still offered: it finds the other troubles too.
        self._layout = layout
        receiver = partial(self._receiver, {})
        for node, role in layout.roles.items():
            if node in self._present and self._offered.get(node) != role:
                self._offer(node, role, [receiver(*to) for to in role.receivers])
        self._heard(SECONDS_AN_OFFER * len(self._awaited))
        self._advance()

    def _planning_failed(self, error: Exception) -> None:
        log.error("planning failed", exc_info=error)
        for node in sorted(self._present):
            self._leave_out(node, "the coordinator could not make a plan: see its log")
        self._end()

    def _receiver(self, made: dict[str, Receiver], node: str, weight: int) -> Receiver:
        if node not in made:
            made[node] = Receiver(
                id=node,
                public_key=self._directory.everyone[node].public_key,
                address=self._directory.statuses[node].address,
                weight=weight,
            )
        return made[node]

    def _offer(self, node: str, role: Role, receivers: Iterable[Receiver]) -> None:
        payload = b"" if node in self._offered else self._parameters
        self._offered[node] = role
        self._awaited.add(node)
        self.attempts[node] = self.attempts.get(node, self._first_attempt) + 1
        assignment = Assignment(
            spec=self._request.spec,
            attempt=self.attempts[node],
            seconds=self._deadline - self._shell.now(),
            patience=self._patience,
            rounds_ahead=self._request.rounds_ahead,
            receivers=receivers,
            weight=role.weight,
            senders=role.senders,
            shared=role.shared,
        )
        self._shell.send(node, AttendResponse(assignment=assignment), payload)

    def _time_is_up(self) -> None:
        """Goes ahead with the routes that are known to work."""
        self._stop_waiting()
        for node in sorted(self._present):
            role = self._layout.roles.get(node)
            if role is None or self._offered.get(node) != role:
                self._leave_out(node, "it could not be planned for in time")
            elif self._unreached.get(node) or any(
                (node, u) in self._broken for u, _ in role.receivers
            ):
                self._leave_out(node, "it could not reach its receivers")
        gone = set(self._layout.roles) - self._present
        while (
            stranded := {sender for node in gone for sender in self._layout.roles[node].senders}
            & self._present
        ):
            for node in sorted(stranded):
                self._leave_out(node, "its aggregator did not get ready in time")
            gone = stranded
        self._end()

    def _end(self) -> None:
        if self._ended:
            return
        self._ended = True
        self._cutoff.cancel()
        self._watch.cancel()
        groups = [
            Group(members=[self._member(node) for node in nodes])
            for nodes in self._layout.groups
            if not self._present.isdisjoint(nodes)
        ]
        self._done(self._layout.protocol, groups, self._absent)

    def _member(self, node: str) -> Member:
        role = self._layout.roles[node]
        return Member(
            id=node,
            name=self._directory.everyone[node].name,
            capacity=self._directory.statuses[node].capacity,
            weight=role.weight,
            receivers=[receiver for receiver, _ in role.receivers],
            # Attempt 0 marks a node that is not asked to commit.
            attempt=self.attempts[node] if node in self._present else 0,
        )
