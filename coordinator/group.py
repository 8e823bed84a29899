"""One group of a committed round: who has dropped out, who is agreed, and its broadcasts."""

from collections import defaultdict
from collections.abc import Callable, Iterable

from coordinator.context import Coordinator
from tgdp.protocol.broadcasts import (
    BadBroadcast,
    CompleteGroup,
    Release,
    check_broadcast,
    complete_group,
)
from tgdp.protocol.shell import Payload
from tgdp.protocol.spec import Contract
from tgdp.wire.v1.coordinator_pb2 import AttendResponse
from tgdp.wire.v1.round_pb2 import Broadcast, Commit, Group, Senders


class OpenGroup:
    def __init__(
        self,
        coordinator: Coordinator,
        contract: Contract,
        position: int,
        group: Group,
        agreed: frozenset[str] | None,
        settled: Callable[[], None],
    ) -> None:
        self._coordinator = coordinator
        self._contract = contract
        self._position = position
        self._settled = settled
        self.members = {member.id: member for member in group.members}
        self._senders: dict[str, list[str]] = defaultdict(list)
        for member in group.members:
            for receiver in member.receivers:
                self._senders[receiver].append(member.id)
        self._excused: dict[str, set[str]] = {aggregator: set() for aggregator in self._senders}
        self._collected: dict[str, frozenset[str]] = {}
        self._lost: dict[str, str] = {}
        self._agreed = agreed
        self._agreement_stored = agreed is not None
        # The aggregators whose broadcasts are still needed for the total.
        self._owing = self._receivers_of(self.members if agreed is None else agreed)
        self._releases: dict[str, Release] = {}
        self.reasons: dict[str, str] = {}
        self.is_settled = False
        self.complete: CompleteGroup | None = None

    def instruct(self, node: str) -> None:
        """Tells a node all that it should know by now. Repeating this is harmless."""
        if self.is_settled or not self.members[node].attempt:
            return
        commit = Commit(round=self._contract.round, attempt=self.members[node].attempt)
        self._send(node, AttendResponse(commit=commit))
        if self._excused.get(node):
            self._send(node, AttendResponse(excused=self._listing(self._excused[node])))
        self._send_agreement(node)

    def withdraw(self, node: str, reason: str) -> None:
        """No share of this node is waited for. One that has already arrived still counts."""
        if node not in self.reasons:
            self.reasons[node] = reason
            for receiver in self.members[node].receivers:
                self._excuse(receiver, [node])

    def lose(self, node: str, reason: str) -> None:
        """The node will neither send nor aggregate any more."""
        self.withdraw(node, reason)
        if node not in self._senders or node in self._releases or node in self._lost:
            return
        self._lost[node] = f"aggregator {self.members[node].name} dropped out: {reason}"
        for sender in self._senders[node]:
            self.withdraw(sender, self._lost[node])
        self._collected[node] = frozenset()
        self._advance()

    def stop_collecting(self) -> None:
        for aggregator, senders in self._senders.items():
            self._excuse(aggregator, senders)

    def stop_agreeing(self) -> None:
        if len(self._senders) > 1 and self._agreed is None:
            for aggregator in sorted(self._senders.keys() - self._collected.keys()):
                self.lose(aggregator, "it did not answer in time")

    def stop(self) -> None:
        if self._owing and not self.is_settled:
            self.lose(min(self._owing), "its broadcast did not arrive in time")
        self._fail("the group did not finish in time")

    def collected(self, aggregator: str, senders: Iterable[str]) -> None:
        if aggregator in self._senders and aggregator not in self._collected:
            self._collected[aggregator] = frozenset(senders).intersection(self._senders[aggregator])
            self._advance()

    def awaits_broadcast(self, node: str) -> bool:
        may_release = self._agreement_stored or len(self._senders) == 1
        return may_release and node in self._owing and not self.is_settled

    def broadcast(self, node: str, broadcast: Broadcast, values: Payload) -> None:
        if not self.awaits_broadcast(node):
            return
        try:
            release = check_broadcast(self._contract, broadcast, values)
            if release.aggregator != node:
                raise BadBroadcast("a broadcast was signed by another key")
        except BadBroadcast as error:
            self.lose(node, str(error))
            return
        self._releases[node] = release
        self._owing.remove(node)
        self._advance()

    def _advance(self) -> None:
        if self.is_settled:
            return
        if self._agreed is None and len(self._collected) == len(self._senders):
            self._agree()
        elif self._agreed is None and len(self._senders) > 1:
            return
        elif lost := sorted(self._owing.intersection(self._lost)):
            self._fail(self._lost[lost[0]])
        elif not self._owing:
            try:
                releases = [self._releases[node] for node in self.members if node in self._releases]
                self.complete = complete_group(self.members.values(), releases)
            except BadBroadcast as error:
                self._fail(str(error))
            else:
                self._settle("its share did not arrive in time")

    def _agree(self) -> None:
        self._agreed = agreed = frozenset(
            node
            for node, member in self.members.items()
            if all(node in self._collected[receiver] for receiver in member.receivers)
        )
        self._owing = self._receivers_of(agreed)
        if not agreed:
            self._fail("its share did not arrive in time")
            return

        def stored(_: None) -> None:
            self._agreement_stored = True
            for aggregator in self._senders:
                self._send_agreement(aggregator)

        # Stored first, so that a restarted coordinator cannot settle on another set.
        self._coordinator.shell.work(
            lambda: self._coordinator.archive.agree(self._contract.round, self._position, agreed),
            stored,
            lambda _: self._fail("the coordinator could not store the group's agreement"),
            lane="store",
        )

    def _receivers_of(self, nodes: Iterable[str]) -> set[str]:
        return {receiver for node in nodes for receiver in self.members[node].receivers}

    def _send_agreement(self, node: str) -> None:
        if not self._agreement_stored or not self._agreed or self.is_settled:
            return
        if senders := self._agreed.intersection(self._senders.get(node, ())):
            self._send(node, AttendResponse(agreed=self._listing(senders)))

    def _excuse(self, aggregator: str, senders: Iterable[str]) -> None:
        news = set(senders) - self._excused[aggregator]
        self._excused[aggregator] |= news
        if news and not self.is_settled and aggregator not in self._collected:
            self._send(aggregator, AttendResponse(excused=self._listing(news)))

    def _fail(self, reason: str) -> None:
        self._releases.clear()
        self._settle(reason)

    def _settle(self, reason_of_the_rest: str) -> None:
        if not self.is_settled:
            self.is_settled = True
            self.reasons = {
                node: self.reasons.get(node, reason_of_the_rest) for node in self.members
            }
            # Or a cycle would keep the broadcasts in memory until the next garbage collection.
            settled, self._settled = self._settled, lambda: None
            settled()

    def _listing(self, nodes: Iterable[str]) -> Senders:
        return Senders(round=self._contract.round, ids=sorted(nodes))

    def _send(self, node: str, message: AttendResponse) -> None:
        self._coordinator.shell.send(node, message)
