"""The coordinator's state machine: it hands each event to the rounds that it concerns."""

from collections import Counter
from collections.abc import Callable, Iterable
from functools import partial

from coordinator.archive import Record, Unfinished
from coordinator.context import Coordinator
from coordinator.round import Round
from tgdp.errors import InputError, Refused, TgdpError
from tgdp.limits import MAX_OPEN_ROUNDS
from tgdp.planning import PROTOCOLS
from tgdp.protocol.outcomes import State
from tgdp.protocol.shell import Payload
from tgdp.protocol.spec import Contract, derive_contract, unpack_parameters
from tgdp.wire.v1.coordinator_pb2 import AskRequest, AttendRequest, Status
from tgdp.wire.v1.round_pb2 import Outcome

Waiter = Callable[[Record | Exception | None], None]


class Rounds:
    def __init__(self, coordinator: Coordinator) -> None:
        self._coordinator = coordinator
        self._directory = coordinator.directory
        self.open: dict[str, Round] = {}
        self._waiters: dict[str, list[Waiter]] = {}
        self.ended: Counter[State] = Counter()

    def resume(self, unfinished: Iterable[Unfinished]) -> None:
        """Takes up the rounds that had committed when the last coordinator stopped."""
        for stored in unfinished:
            outcome = stored.record.outcome
            resumed = self._open(derive_contract(outcome.spec), outcome)
            resumed.collect(stored.record.groups, stored.agreed, resumed=True)

    def ask(self, request: AskRequest, parameters: Payload, analyst: str, then: Waiter) -> None:
        """Runs a round. If its id is known, gives that round, so an analyst can safely retry."""

        def start_unless(known: Record | Exception | None) -> None:
            if (
                isinstance(known, Record)
                and known.outcome.spec.query_json != request.spec.query_json
            ):
                then(InputError("that round id belongs to another query"))
            elif known is not None:
                then(known)
            else:
                try:
                    self._start(request, parameters, analyst, then)
                except TgdpError as error:
                    then(error)

        self.fetch(request.spec.round, start_unless)

    def fetch(self, round_id: str, then: Waiter) -> None:
        """The round's record once it has ended, or None for an unknown id."""

        def found(record: Record | None) -> None:
            if round_id in self.open:
                self._waiters[round_id].append(then)
            else:
                then(record)

        find = partial(self._coordinator.archive.find, round_id)
        self._coordinator.shell.work(find, found, then, lane="store")

    def connected(self, node: str, status: Status) -> None:
        self._directory.report(node, status)
        for open_round in list(self.open.values()):
            if open_round.collection:
                open_round.collection.connected(node)

    def disconnected(self, node: str) -> None:
        self._directory.leave(node)
        for open_round in list(self.open.values()):
            if phase := open_round.preparation or open_round.collection:
                phase.disconnected(node)

    def awaited_bytes(self, node: str, message: AttendRequest) -> int:
        """The size of the payload that is worth keeping from this message."""
        found = self.open.get(message.broadcast.round)
        awaited = found and found.collection and found.collection.awaits_broadcast(node)
        return found.contract.vector_bytes if found and awaited else 0

    def receive(self, node: str, message: AttendRequest, payload: Payload = b"") -> None:
        """A message from a node that is online, and may be lying."""
        kind = message.WhichOneof("body")
        if kind == "status":
            self._directory.report(node, message.status)
            for open_round in list(self.open.values()):
                if open_round.preparation:
                    open_round.preparation.changed(node)
        elif kind == "committed":
            self._directory.statuses[node].budget.CopyFrom(message.committed.budget)
        elif kind and (found := self.open.get(getattr(message, kind).round)):
            if found.preparation:
                found.preparation.receive(node, message)
            elif found.collection:
                found.collection.receive(node, message, payload)

    def _start(self, request: AskRequest, parameters: Payload, analyst: str, then: Waiter) -> None:
        if request.protocol not in PROTOCOLS:
            raise InputError(f"the protocol must be one of {', '.join(PROTOCOLS)}")
        unpack_parameters(request.spec.parameters, parameters)
        if len(self.open) >= MAX_OPEN_ROUNDS:
            raise Refused(f"{MAX_OPEN_ROUNDS} rounds are already running: wait for one to end")
        spec, directory = request.spec, self._directory
        spec.analyst = analyst
        spec.nodes = max(1, len(directory.online))
        spec.rows = max(1, sum(directory.statuses[node].capacity for node in directory.online))
        outcome = Outcome(
            spec=spec,
            state=State.RUNNING.value,
            started=self._coordinator.shell.wall_time(),
            timeout=request.timeout,
        )
        started = self._open(derive_contract(spec), outcome)
        self._waiters[spec.round].append(then)
        started.prepare(request, parameters, lambda: sum(r.held_bytes for r in self.open.values()))

    def _open(self, contract: Contract, outcome: Outcome) -> Round:
        self.open[contract.round] = Round(self._coordinator, contract, outcome, self._close)
        self._waiters[contract.round] = []
        return self.open[contract.round]

    def _close(self, record: Record) -> None:
        round_id = record.outcome.spec.round
        del self.open[round_id]
        self.ended[State(record.outcome.state)] += 1
        for waiter in self._waiters.pop(round_id):
            waiter(record)
