"""Incoming links from peers."""

import asyncio
from collections import Counter
from typing import Any

from tgdp.errors import Refused
from tgdp.limits import RateLimit
from tgdp.wire.payloads import CHUNK_BYTES, CHUNK_SECONDS, read_frame, read_payload
from tgdp.wire.serving import Context, Denied, caller_id, too_frequent
from tgdp.wire.v1.peer_pb2 import LinkRequest, LinkResponse
from tgdp_node.participant import Participant

MAX_LINKS_FROM_A_PEER = 8
# A long share is summed only once it is whole. Few are read at once, so that memory does not
# grow with the members.
LONG_SHARES_AT_ONCE = 4


class Inbox:
    def __init__(self, participant: Participant) -> None:
        self._participant = participant
        self._links: Counter[str] = Counter()
        self._reading = asyncio.Semaphore(LONG_SHARES_AT_ONCE)
        self._reading_from: set[str] = set()

    async def Link(self, _: Any, context: Context) -> None:
        sender = caller_id(context)
        if self._links[sender] >= MAX_LINKS_FROM_A_PEER:
            raise too_frequent("links from this key")
        rate = RateLimit(per_second=2000, burst=2000)
        self._links[sender] += 1
        try:
            while rate.allows():
                await context.write(await self._answer(sender, context))
            raise too_frequent("requests")
        finally:
            self._links[sender] -= 1
            if not self._links[sender]:
                del self._links[sender]

    async def _answer(self, sender: str, context: Context) -> LinkResponse:
        request: LinkRequest = await read_frame(context.read)
        if not request.HasField("share"):
            return LinkResponse()
        share, size = request.share, request.payload_size
        try:
            if size <= CHUNK_BYTES:
                self._participant.accept_share(sender, share, request.chunk)
            elif self._participant.wants_share(sender, share, size):
                await self._accept_long(sender, request, context)
        except Refused as refusal:
            return LinkResponse(refusal=str(refusal))
        return LinkResponse()

    async def _accept_long(self, sender: str, request: LinkRequest, context: Context) -> None:
        if sender in self._reading_from:
            raise Denied("one long share at a time")
        self._reading_from.add(sender)
        try:
            async with self._reading:
                async with asyncio.timeout(CHUNK_SECONDS):
                    await context.write(LinkResponse(proceed=True))
                    request.chunk = (await read_frame(context.read)).chunk
                payload = await read_payload(request, context.read, request.payload_size)
                self._participant.accept_share(sender, request.share, payload)
        finally:
            self._reading_from.remove(sender)
