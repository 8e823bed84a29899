"""A round's second phase: commit, and wait for each group until it settles or time is up."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial

from coordinator.context import Coordinator
from coordinator.group import OpenGroup
from tgdp.limits import MAX_REASON_LENGTH
from tgdp.protocol.shell import Payload, Pending
from tgdp.protocol.spec import Contract
from tgdp.wire.v1.coordinator_pb2 import AttendRequest
from tgdp.wire.v1.round_pb2 import Group

# When each step ends, as a fraction of the time that was left at commit.
SHARING = 0.7
AGREEING = 0.8
RELEASING = 0.92
# A node that stays offline this long is not waited for.
GRACE_SECONDS = 10.0


class Collection:
    def __init__(
        self,
        coordinator: Coordinator,
        contract: Contract,
        groups: Sequence[Group],
        agreed: Mapping[int, frozenset[str]],
        done: Callable[[], None],
    ) -> None:
        self._shell = coordinator.shell
        self._done = done
        self.groups = [
            OpenGroup(coordinator, contract, position, group, agreed.get(position), self._settled)
            for position, group in enumerate(groups)
        ]
        self._group_of = {node: group for group in self.groups for node in group.members}
        self._unsettled = len(groups)
        self._maybe_charged = {m.id for group in groups for m in group.members if m.attempt}
        self._timers: dict[str, Pending] = {}

    @property
    def nobody_was_charged(self) -> bool:
        return not self._maybe_charged

    def start(self, seconds: float, offline: Callable[[str], bool]) -> None:
        steps = {
            SHARING: OpenGroup.stop_collecting,
            AGREEING: OpenGroup.stop_agreeing,
            RELEASING: OpenGroup.stop,
        }
        for fraction, step in steps.items():
            self._timers[step.__name__] = self._shell.later(
                seconds * fraction, partial(self._all, step)
            )
        # All commits leave in one step. Every node thus meets concurrent rounds in the same
        # order, and budgets that cannot pay for them all run out on the same rounds.
        for node, group in self._group_of.items():
            group.instruct(node)
        for node, group in self._group_of.items():
            if not group.members[node].attempt:
                group.lose(node, "it did not get ready in time")
            elif offline(node):
                self.disconnected(node)

    def receive(self, node: str, message: AttendRequest, payload: Payload) -> None:
        if not (group := self._group_of.get(node)):
            return
        match message.WhichOneof("body"):
            case "withdrawal" if message.withdrawal.attempt == group.members[node].attempt:
                withdrawal = message.withdrawal
                if withdrawal.uncharged:
                    self._maybe_charged.discard(node)
                leave = group.withdraw if withdrawal.aggregating else group.lose
                leave(node, withdrawal.reason[:MAX_REASON_LENGTH])
            case "collected":
                group.collected(node, message.collected.ids)
            case "broadcast":
                group.broadcast(node, message.broadcast, payload)

    def awaits_broadcast(self, node: str) -> bool:
        return node in self._group_of and self._group_of[node].awaits_broadcast(node)

    def connected(self, node: str) -> None:
        if timer := self._timers.pop(node, None):
            timer.cancel()
        if group := self._group_of.get(node):
            group.instruct(node)

    def disconnected(self, node: str) -> None:
        if (
            (group := self._group_of.get(node))
            and not group.is_settled
            and node not in self._timers
        ):
            lose = partial(group.lose, node, "it went offline during the round")
            self._timers[node] = self._shell.later(GRACE_SECONDS, lose)

    def _all(self, step: Callable[[OpenGroup], None]) -> None:
        for group in self.groups:
            step(group)

    def _settled(self) -> None:
        self._unsettled -= 1
        if not self._unsettled:
            while self._timers:
                self._timers.popitem()[1].cancel()
            self._done()
