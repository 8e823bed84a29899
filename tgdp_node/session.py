"""A node's connection to the coordinator, which it opens again whenever it is lost."""

import asyncio
import itertools
import logging
import random
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack
from typing import Any

import grpc

from tgdp.errors import TgdpError
from tgdp.limits import MAX_PAYLOAD_BYTES
from tgdp.profile import Profile
from tgdp.protocol.shell import Payload
from tgdp.runtime import first_to_end
from tgdp.wire.addresses import Address
from tgdp.wire.channels import METADATA, explain, is_link_failure, open_async_channel
from tgdp.wire.payloads import Outbox, open_stream, read_frame, read_payload
from tgdp.wire.v1.coordinator_pb2 import AttendRequest, AttendResponse, Status

log = logging.getLogger("tgdp.node")

LONGEST_PAUSE = 2.0
PAUSE_AFTER_DENIAL = 15.0
RENEWAL_CHECK_SECONDS = 3600.0


class Session:
    def __init__(
        self,
        profile: Profile,
        status: Callable[[], Status],
        receive: Callable[[AttendResponse, Payload], None],
        set_online: Callable[[bool], Awaitable[None]],
        dialling: asyncio.Semaphore,
    ) -> None:
        """Nodes of one process share `dialling`, so that they do not all shake hands at once."""
        self._dialling = dialling
        self._profile = profile
        self._status = status
        self._receive = receive
        self._set_online = set_online
        self._outbox: Outbox | None = None
        self._last_trouble = ""
        self.online = False

    def tell(self, message: AttendRequest, payload: Payload = b"") -> None:
        if self._outbox:
            self._outbox.put(message, payload)

    async def run(self) -> None:
        pause = 0.1
        for address in itertools.cycle(self._profile.addresses):
            await self._renew_if_due()
            try:
                await self._attend(address)
                trouble = "the stream ended"
            except grpc.RpcError as error:
                trouble = explain(error)
                if not is_link_failure(error):
                    pause = PAUSE_AFTER_DENIAL
            except (EOFError, TimeoutError, asyncio.InvalidStateError, grpc.aio.BaseError):
                trouble = "the stream broke off"
            except TgdpError as error:
                trouble = str(error)
            if trouble != self._last_trouble:
                log.warning("offline: %s", trouble, extra={"coordinator": str(address)})
            self._last_trouble = trouble
            if self.online:
                self.online, pause = False, pause if pause == PAUSE_AFTER_DENIAL else 0.1
                await self._set_online(False)
            # Jitter keeps a restarted coordinator from meeting every node at once.
            await asyncio.sleep(pause * random.uniform(0.5, 1))
            pause = min(2 * pause, LONGEST_PAUSE)

    async def _attend(self, address: Address) -> None:
        profile = self._profile
        coordinator = profile.membership.coordinator_key
        async with AsyncExitStack() as opened:
            async with self._dialling:
                channel = open_async_channel(address, coordinator, profile.key, profile.certificate)
                opened.push_async_callback(channel.close)
                stream = open_stream(channel, "CoordinatorService/Attend", AttendResponse)(
                    metadata=METADATA
                )
                await stream.wait_for_connection()
            self._outbox = Outbox()
            opened.callback(setattr, self, "_outbox", None)
            self._outbox.put(AttendRequest(status=self._status()))
            await first_to_end(self._read(stream), self._outbox.drain(stream.write), self._renew())

    async def _read(self, stream: Any) -> None:
        await read_frame(stream.read)
        self.online, self._last_trouble = True, ""
        log.info("online", extra={"node": self._profile.membership.name})
        await self._set_online(True)
        while True:
            message = await read_frame(stream.read)
            self._receive(message, await read_payload(message, stream.read, MAX_PAYLOAD_BYTES))

    async def _renew(self) -> None:
        while True:
            await asyncio.sleep(RENEWAL_CHECK_SECONDS)
            await self._renew_if_due()

    async def _renew_if_due(self) -> None:
        if self._profile.needs_renewal:
            try:
                await asyncio.to_thread(self._profile.renew)
            except (TgdpError, OSError, ValueError) as error:
                log.warning("could not renew the certificate: %s", error)
