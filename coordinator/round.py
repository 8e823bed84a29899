"""One round at the coordinator: prepare, store, collect, combine, store, publish."""

import logging
from collections.abc import Callable, Iterable, Mapping
from functools import partial

from coordinator.archive import Record
from coordinator.collection import Collection
from coordinator.context import Coordinator
from coordinator.preparation import Preparation
from tgdp.limits import MAX_COORDINATOR_BYTES
from tgdp.protocol.broadcasts import CompleteGroup, combine, shape_of
from tgdp.protocol.outcomes import SHORT_ESTIMATE, State, describe_absent, pack_answer, pack_shapes
from tgdp.protocol.shell import Payload
from tgdp.protocol.spec import Contract
from tgdp.wire.v1.coordinator_pb2 import AskRequest, AttendResponse
from tgdp.wire.v1.round_pb2 import Finished, Group, Groups, Outcome

log = logging.getLogger("tgdp.coordinator")


class Round:
    def __init__(
        self,
        coordinator: Coordinator,
        contract: Contract,
        outcome: Outcome,
        done: Callable[[Record], None],
    ) -> None:
        self._coordinator = coordinator
        self._shell = coordinator.shell
        self.contract = contract
        self.outcome = outcome
        self._done = done
        waited = min(max(0, self._shell.wall_time() - outcome.started), outcome.timeout)
        self._began = self._shell.now() - waited
        self._involved: Iterable[str] = ()
        self.preparation: Preparation | None = None
        self.collection: Collection | None = None
        self.held_bytes = 0

    def prepare(self, request: AskRequest, parameters: Payload, held: Callable[[], int]) -> None:
        """`held` is the memory that all open rounds may need."""
        prepared = partial(self._prepared, request.dry_run, held)
        self.preparation = Preparation(
            self._coordinator, request, self.contract, parameters, prepared
        )
        self._involved = self.preparation.attempts
        self.preparation.start()

    def collect(self, groups: Groups, agreed: Mapping[int, frozenset[str]], resumed: bool) -> None:
        """Starts the second phase of a round that is in the store."""
        directory = self._coordinator.directory
        if resumed:
            self._involved = [member.id for group in groups.groups for member in group.members]
        self.collection = Collection(
            self._coordinator, self.contract, groups.groups, agreed, self._collected
        )
        left = max(0, self._began + self.outcome.timeout - self._shell.now())
        # After a restart everyone is offline, and most are about to come back.
        self.collection.start(left, lambda node: not resumed and node not in directory.online)

    def _prepared(
        self,
        dry_run: bool,
        held: Callable[[], int],
        protocol: str,
        groups: list[Group],
        absent: dict[str, str],
    ) -> None:
        self.preparation = None
        outcome, everyone = self.outcome, self._coordinator.directory.everyone
        outcome.protocol = protocol
        outcome.absent.update({everyone[node].name: reason for node, reason in absent.items()})
        aggregators = sum(member.weight > 0 for group in groups for member in group.members)
        self.held_bytes = aggregators * self.contract.vector_bytes
        if not groups:
            cause = describe_absent(outcome.absent) or "no node is enrolled"
            self._refuse(f"no node can take part: {cause}", dry_run)
        elif held() > MAX_COORDINATOR_BYTES:
            self._refuse(
                f"{aggregators} broadcasts would take the coordinator past "
                f"{MAX_COORDINATOR_BYTES >> 30} GiB: use fewer coordinates or open rounds",
                dry_run,
            )
        elif dry_run:
            self._predict(groups)
        else:
            # No node is told to commit until the round would survive a restart.
            record = Record(outcome, groups=Groups(groups=groups))
            self._shell.work(
                partial(self._coordinator.archive.add, record),
                lambda _: self.collect(record.groups, {}, resumed=False),
                self._could_not_commit,
                lane="store",
            )

    def _predict(self, groups: list[Group]) -> None:
        ready = [[member for member in group.members if member.attempt] for group in groups]
        self.outcome.included.extend(member.name for members in ready for member in members)
        shapes = [shape_of(members, (m.weight for m in members if m.weight)) for members in ready]
        pack_shapes(self.outcome, self.contract.terms, shapes)
        self._publish(self._record(State.PREDICTED))

    def _could_not_commit(self, error: Exception) -> None:
        log.error("could not store a round: %s", error, extra={"round": self.contract.round})
        failure = "the coordinator could not store the round, so it did not start: see its log"
        self._publish(self._record(State.REFUSED, failure))

    def _refuse(self, failure: str, dry_run: bool) -> None:
        record = self._record(State.REFUSED, failure)
        if dry_run:
            self._publish(record)
        else:
            self._store_and_publish(self._coordinator.archive.add, record)

    def _collected(self) -> None:
        assert self.collection
        collection, self.collection = self.collection, None
        outcome = self.outcome
        complete = [group.complete for group in collection.groups if group.complete]
        included = {member.id for group in complete for member in group.members}
        for group in collection.groups:
            for node, member in group.members.items():
                if node in included:
                    outcome.included.append(member.name)
                elif member.name not in outcome.absent:
                    outcome.absent[member.name] = group.reasons[node]
        finish = partial(self._store_and_publish, self._coordinator.archive.finish)
        if not complete:
            state = State.REFUSED if collection.nobody_was_charged else State.FAILED
            finish(
                self._record(
                    state, f"no node's value came through: {describe_absent(outcome.absent)}"
                )
            )
            return

        def failed(error: Exception) -> None:
            log.error("could not combine a round", exc_info=error)
            finish(self._record(State.FAILED, "the coordinator could not combine it: see its log"))

        evidence = [
            Group(members=group.members.values(), broadcasts=[r.broadcast for r in done.releases])
            for group in collection.groups
            if (done := group.complete)
        ]
        self._shell.work(partial(self._combine, complete, evidence), finish, failed)

    def _combine(self, complete: list[CompleteGroup], evidence: list[Group]) -> Record:
        answer = combine(self.contract, complete)
        record = self._record(State.ANSWERED)
        pack_shapes(record.outcome, self.contract.terms, [group.shape for group in complete])
        record.estimate = pack_answer(record.outcome, answer)
        record.groups = Groups(groups=evidence)
        record.words = [release.values for group in complete for release in group.releases]
        return record

    def _record(self, state: State, failure: str = "") -> Record:
        outcome = Outcome()
        outcome.CopyFrom(self.outcome)
        outcome.state, outcome.failure = state.value, failure
        outcome.seconds = self._shell.now() - self._began
        return Record(outcome)

    def _store_and_publish(self, store: Callable[[Record], None], record: Record) -> None:
        def failed(error: Exception) -> None:
            # The nodes have paid for this answer, so the analyst gets it all the same.
            log.error("could not store a result: %s", error, extra={"round": self.contract.round})
            self._publish(record)

        self._shell.work(
            partial(store, record), lambda _: self._publish(record), failed, lane="store"
        )

    def _publish(self, record: Record) -> None:
        outcome = record.outcome
        facts = {
            "round": self.contract.round,
            "state": State(outcome.state).name.lower(),
            "included": len(outcome.included),
            "absent": len(outcome.absent),
            "seconds": round(outcome.seconds, 3),
        }
        log.info("a round ended", extra=facts)
        self._done(record)
        estimate = memoryview(record.estimate).cast("d")
        short = estimate.tolist() if len(estimate) <= SHORT_ESTIMATE else []
        finished = Finished(round=self.contract.round, state=outcome.state, estimate=short)
        message = AttendResponse(finished=finished)
        for node in self._involved:
            self._shell.send(node, message)
