"""Outgoing links to peers, each pinned to one key. A node's data leaves through here alone."""

import asyncio
import time
from typing import Any

import grpc

from tgdp.errors import TgdpError
from tgdp.profile import Profile
from tgdp.protocol.shell import Payload
from tgdp.wire.addresses import Address
from tgdp.wire.channels import METADATA, explain, open_async_channel
from tgdp.wire.payloads import CHUNK_BYTES, chunk_frames, frames, open_stream, read_frame
from tgdp.wire.v1.peer_pb2 import LinkRequest, LinkResponse, Share
from tgdp.wire.v1.round_pb2 import Receiver

# A link that answered this recently is as well tested as another test would leave it.
FRESH_SECONDS = 1.0


class LinkDown(TgdpError):
    """The peer did not answer."""


class Link:
    """One lasting stream to a peer, opened again whenever it breaks."""

    def __init__(self, profile: Profile, public_key: bytes) -> None:
        self._profile = profile
        self._public_key = public_key
        self._turn = asyncio.Lock()
        self._address = ""
        self._channel: grpc.aio.Channel | None = None
        self._stream: Any = None
        self._answered = 0.0

    async def call(self, address: str, share: Share | None = None, payload: Payload = b"") -> str:
        """The peer's refusal, or "" for its acknowledgement."""
        async with self._turn:
            if self._stream and address == self._address and not self._stream.done():
                if not share and time.monotonic() < self._answered + FRESH_SECONDS:
                    return ""
                try:
                    return await self._exchange(share, payload)
                except LinkDown:
                    pass  # the peer may have restarted since the stream was opened
            await self._open(address)
            return await self._exchange(share, payload)

    async def close(self) -> None:
        channel, self._channel, self._stream = self._channel, None, None
        if channel:
            await channel.close()

    async def _open(self, address: str) -> None:
        await self.close()
        profile = self._profile
        self._address = address
        self._channel = open_async_channel(
            Address.parse(address), self._public_key, profile.key, profile.certificate
        )
        self._stream = open_stream(self._channel, "PeerService/Link", LinkResponse)(
            metadata=METADATA
        )

    async def _exchange(self, share: Share | None, payload: Payload) -> str:
        stream = self._stream
        try:
            request = LinkRequest(share=share, payload_size=len(payload))
            is_long = len(payload) > CHUNK_BYTES
            await stream.write(next(frames(request, b"" if is_long else payload)))
            response: LinkResponse = await read_frame(stream.read)
            if response.proceed and is_long:
                for frame in chunk_frames(payload):
                    await stream.write(frame)
                response = await read_frame(stream.read)
        except BaseException as error:
            # Whatever the cause, requests and responses may now be out of step.
            await self.close()
            if isinstance(error, grpc.RpcError):
                raise LinkDown(explain(error)) from None
            if isinstance(error, EOFError | asyncio.InvalidStateError | grpc.aio.BaseError):
                raise LinkDown("it closed the connection") from None
            raise
        self._answered = time.monotonic()
        return response.refusal


class Links:
    def __init__(self, profile: Profile) -> None:
        self._profile = profile
        self._links: dict[bytes, Link] = {}

    async def call(self, receiver: Receiver, share: Share | None, payload: Payload) -> str:
        if receiver.public_key not in self._links:
            self._links[receiver.public_key] = Link(self._profile, receiver.public_key)
        return await self._links[receiver.public_key].call(receiver.address, share, payload)

    async def close(self) -> None:
        for link in self._links.values():
            await link.close()
