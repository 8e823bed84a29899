"""The coordinator's gRPC service: who may call what, and the calls of analysts and auditors."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from functools import lru_cache, partial
from typing import Any

import grpc

from coordinator.archive import Record
from coordinator.attendance import REVOKED, Attendance
from coordinator.context import Coordinator
from coordinator.database import StoreError
from coordinator.layouts import Layout, Wish
from coordinator.preparation import LONGEST_PLANNING
from coordinator.roster import Enrolled, Roster
from coordinator.rounds import Rounds
from coordinator.survey import survey
from tgdp.errors import InputError, Refused
from tgdp.invite import Role
from tgdp.limits import MAX_HISTORY, MAX_OPEN_ROUNDS, RateLimit, check_timeout
from tgdp.protocol.outcomes import SHORT_ESTIMATE
from tgdp.protocol.shell import Payload
from tgdp.protocol.spec import check_round_id, parameter_bytes
from tgdp.runtime import AsyncShell
from tgdp.wire.payloads import CHUNK_SECONDS, Frame, frames, read_frame, read_payload
from tgdp.wire.serving import Context, Denied, caller_id, malformed, too_frequent
from tgdp.wire.v1 import coordinator_pb2 as wire

# Of one member at once. A node has no use for more than a few, and each may hold a long vector.
MOST_CALLS: dict[Role, int] = {"analyst": 2 * MAX_OPEN_ROUNDS, "node": 4}


class Service:
    def __init__(
        self,
        coordinator: Coordinator,
        rounds: Rounds,
        attendance: Attendance,
        roster: Roster,
        shell: AsyncShell,
    ) -> None:
        self._coordinator = coordinator
        self._rounds = rounds
        self._attendance = attendance
        self._roster = roster
        self._shell = shell
        self._calls: Counter[str] = Counter()
        self._rate = lru_cache(4096)(
            lambda member: RateLimit(*{"analyst": (500, 1000), "node": (10, 100)}[member.role])
        )

    async def apply_revocations(self) -> None:
        """Revoking is another process's write to the store."""
        self._attendance.expel(await self._shell.aside(self._roster.revoked, lane="store"))

    async def Attend(self, _: Any, context: Context) -> None:
        await self._attendance.attend(self._member(context, "node").id, context)

    async def Ask(self, _: Any, context: Context) -> None:
        async with self._call(context, "analyst") as analyst:
            async with asyncio.timeout(CHUNK_SECONDS):
                request: wire.AskRequest = await read_frame(context.read)
            check_round_id(request.spec.round)
            check_timeout(request.timeout)
            limit = parameter_bytes(request.spec.parameters)
            parameters = await read_payload(request, context.read, limit)
            request.timeout -= await self._attendance.wait_for_returns(request.timeout / 2 - 0.1)
            record = await _result_of(partial(self._rounds.ask, request, parameters, analyst.name))
            await _write(context, wire.AskResponse(outcome=record.outcome), record.estimate)

    async def Fetch(self, request: wire.FetchRequest, context: Context) -> None:
        async with self._call(context):
            check_round_id(request.round)
            record: Record | None = await _result_of(partial(self._rounds.fetch, request.round))
            if record and request.with_evidence:
                find = partial(self._coordinator.archive.find, request.round, with_evidence=True)
                record = await self._shell.aside(find, lane="store")
            if not record:
                unknown = "no round has that id: it never started, and nothing was charged for it"
                raise Denied(unknown, grpc.StatusCode.NOT_FOUND)
            await _write(context, wire.FetchResponse(outcome=record.outcome), record.estimate)
            if request.with_evidence:
                await _write(
                    context, wire.FetchResponse(evidence=record.groups), b"".join(record.words)
                )

    async def History(self, request: wire.HistoryRequest, context: Context) -> None:
        async with self._call(context):
            if request.limit > MAX_HISTORY:
                raise InputError(f"a history lists at most {MAX_HISTORY:,} rounds")
            latest = partial(self._coordinator.archive.latest, request.limit, 8 * SHORT_ESTIMATE)
            for record in await self._shell.aside(latest, lane="store"):
                await _write(context, wire.HistoryResponse(outcome=record.outcome), record.estimate)

    async def Survey(self, request: wire.SurveyRequest, context: Context) -> wire.SurveyResponse:
        async with self._call(context):
            directory, layout = self._coordinator.directory, Layout("", [], {})
            if request.with_roles and directory.online:
                find = partial(self._coordinator.layouts.find, Wish(), None, LONGEST_PLANNING)
                layout = await _result_of(lambda then: find(then, then))
            return survey(directory, layout)

    def _member(self, context: Context, role: Role | None) -> Enrolled:
        if not (member := self._coordinator.directory.members.get(caller_id(context))):
            raise Denied(REVOKED)
        if role and member.role != role:
            raise Denied(
                f"this call is for the role of {role}, and this key has that of {member.role}"
            )
        if not self._rate(member).allows():
            raise too_frequent("calls")
        return member

    @asynccontextmanager
    async def _call(self, context: Context, role: Role | None = None) -> AsyncIterator[Enrolled]:
        """Admits a call, and lets the errors that are meant for the caller through to it."""
        member = self._member(context, role)
        if self._calls[member.id] >= MOST_CALLS[member.role]:
            raise too_frequent("calls at once")
        self._calls[member.id] += 1
        try:
            await self.apply_revocations()
            if member.id not in self._coordinator.directory.members:
                raise Denied(REVOKED)
            yield member
        except InputError as error:
            raise malformed(str(error)) from None
        except Refused as error:
            raise Denied(str(error), grpc.StatusCode.FAILED_PRECONDITION) from None
        except StoreError:
            raise Denied("its store is not available", grpc.StatusCode.UNAVAILABLE) from None
        finally:
            self._calls[member.id] -= 1


async def _result_of(start: Callable[[Callable[[Any], None]], None]) -> Any:
    """What `start` calls back with, or raises it. If the caller leaves, the work goes on."""
    done: asyncio.Future[Any] = asyncio.Future()
    start(lambda outcome: None if done.done() else done.set_result(outcome))
    if isinstance(outcome := await done, Exception):
        raise outcome
    return outcome


async def _write(context: Context, message: Frame, payload: Payload) -> None:
    for frame in frames(message, payload):
        await context.write(frame)
