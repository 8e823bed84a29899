"""The streams of the nodes that are online."""

import asyncio
import time
from dataclasses import dataclass, field

import grpc

from coordinator.directory import Directory
from coordinator.rounds import Rounds
from tgdp.errors import InputError
from tgdp.limits import MAX_NODES, MAX_PAYLOAD_BYTES, RateLimit
from tgdp.protocol.shell import Payload
from tgdp.runtime import first_to_end
from tgdp.tables import MAX_CAPACITY
from tgdp.wire.addresses import Address
from tgdp.wire.payloads import Outbox, read_frame, read_payload
from tgdp.wire.serving import Context, Denied, caller_host, malformed, too_frequent
from tgdp.wire.v1.coordinator_pb2 import AttendRequest, AttendResponse, Status
from tgdp.wire.v1.round_pb2 import Budget

FIRST_STATUS_SECONDS = 30.0
# Longer than a node pauses between its attempts to connect.
RETURN_SECONDS = 2.5
MAX_FACTS_BYTES = 256 << 10
REVOKED = "this key has been revoked, or was never enrolled here: ask for a new invite"


@dataclass
class Stream:
    outbox: Outbox = field(default_factory=Outbox)
    ending: asyncio.Future[Denied] = field(default_factory=asyncio.Future)

    async def until_ended(self) -> None:
        raise await self.ending


class Attendance:
    def __init__(self, rounds: Rounds, directory: Directory, streams: dict[str, Stream]) -> None:
        self._directory = directory
        self._rounds = rounds
        self._streams = streams
        self._returning_until = time.monotonic() + RETURN_SECONDS

    async def wait_for_returns(self, most: float) -> float:
        """After a start, waits while nodes keep coming back, so that no round is of the first few.

        Returns the seconds that it waited.
        """
        began = now = time.monotonic()
        while now < min(self._returning_until, began + most):
            if len(self._directory.online) == len(self._directory.nodes()):
                self._returning_until = 0
                break
            await asyncio.sleep(0.05)
            now = time.monotonic()
        return now - began

    async def attend(self, node: str, context: Context) -> None:
        async with asyncio.timeout(FIRST_STATUS_SECONDS):
            first: AttendRequest = await read_frame(context.read)
        if not first.HasField("status"):
            raise malformed("the first message must be a status")
        _check_status(first.status, context)
        # Apart from the first write: if that were cancelled, gRPC could not end the call.
        await context.send_initial_metadata(())
        if node not in self._directory.members:
            raise Denied(REVOKED)
        if time.monotonic() < self._returning_until and node not in self._directory.statuses:
            self._returning_until = time.monotonic() + RETURN_SECONDS
        # A node that has lost its link dials again before this side has noticed.
        self._end(node, Denied("this key has connected again", grpc.StatusCode.ABORTED))
        stream = self._streams[node] = Stream()
        stream.outbox.put(AttendResponse())
        self._rounds.connected(node, first.status)
        try:
            await first_to_end(
                self._read(node, stream, context),
                stream.outbox.drain(context.write),
                stream.until_ended(),
            )
        finally:
            if self._streams.get(node) is stream:
                del self._streams[node]
                self._rounds.disconnected(node)

    def expel(self, revoked: set[str]) -> None:
        for member in revoked & self._directory.members.keys():
            del self._directory.members[member]
            self._end(member, Denied(REVOKED))

    def _end(self, node: str, why: Denied) -> None:
        if stream := self._streams.pop(node, None):
            if not stream.ending.done():
                stream.ending.set_result(why)
            self._rounds.disconnected(node)

    async def _read(self, node: str, stream: Stream, context: Context) -> None:
        messages = RateLimit(per_second=2000, burst=4000)
        statuses = RateLimit(per_second=20, burst=200)
        while messages.allows():
            message: AttendRequest = await read_frame(context.read)
            payload: Payload = b""
            if message.payload_size:
                # A broadcast can be honestly late. It is then read, and not kept.
                keep = message.payload_size == self._rounds.awaited_bytes(node, message)
                payload = await read_payload(message, context.read, MAX_PAYLOAD_BYTES, keep)
            if message.HasField("status"):
                _check_status(message.status, context)
                if not statuses.allows():
                    break
            _check_budget(message.committed.budget)
            if self._streams.get(node) is stream:
                self._rounds.receive(node, message, payload)
        raise too_frequent("messages")


def _check_status(status: Status, context: Context) -> None:
    """Refuses what could upset other nodes' rounds, and fills in a wildcard address."""
    _check_budget(status.budget)
    facts = sum(map(len, [*status.columns, *status.units, *status.functions]))
    if len(status.trusts) > MAX_NODES or facts > MAX_FACTS_BYTES:
        raise malformed("the status is too long")
    if status.capacity > MAX_CAPACITY or status.tolerate > MAX_NODES:
        raise malformed("the capacity or the tolerance is out of range")
    if status.address:
        try:
            address = Address.parse(status.address)
            if address.is_wildcard:
                address = Address.parse(str(address._replace(host=caller_host(context))))
        except InputError:
            raise malformed("the address is not HOST:PORT: set --advertise") from None
        status.address = str(address)


def _check_budget(budget: Budget) -> None:
    if budget.ByteSize() > 1000:
        raise malformed("the budget is too long")
