"""Payloads: long byte strings that follow a message on its stream, in chunks."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator
from typing import Any, Protocol, TypeVar

import grpc

from tgdp.protocol.shell import Payload
from tgdp.wire.serving import Denied, malformed

CHUNK_BYTES = 512 << 10
CHUNK_SECONDS = 30.0


class Frame(Protocol):
    payload_size: int
    chunk: bytes


AnyFrame = TypeVar("AnyFrame", bound=Frame)
Read = Callable[[], Awaitable[Any]]


def chunks(payload: Payload) -> Iterator[bytes]:
    view = memoryview(payload)
    return (bytes(view[at : at + CHUNK_BYTES]) for at in range(0, len(view), CHUNK_BYTES))


def frames(message: AnyFrame, payload: Payload = b"") -> Iterator[AnyFrame]:
    """`message` with the payload's first chunk, then a message for each further chunk."""
    if not payload:
        yield message
        return
    message.payload_size = len(payload)
    for chunk in chunks(payload):
        message.chunk = chunk
        yield message
        message = type(message)()


async def read_frame(read: Read) -> Any:
    frame = await read()
    if frame is grpc.aio.EOF:
        raise EOFError
    if isinstance(frame, Denied):
        raise frame
    return frame


async def read_payload(first: Frame, read: Read, limit: int, keep: bool = True) -> Payload:
    """The payload that starts in `first`. Without `keep` it is read and dropped."""
    size = first.payload_size
    if size > limit:
        raise malformed(f"a payload of {size} bytes is over the limit of {limit}")
    chunk, parts = first.chunk, []
    for at in range(0, size, CHUNK_BYTES):
        if at:
            async with asyncio.timeout(CHUNK_SECONDS):
                chunk = (await read_frame(read)).chunk
        # Full chunks only, so that a sender cannot hold a place by trickling.
        if len(chunk) != min(CHUNK_BYTES, size - at):
            raise malformed("a chunk has the wrong length")
        if keep:
            parts.append(chunk)
    return bytearray().join(parts)


def with_payloads(stream: Iterator[AnyFrame]) -> Iterator[tuple[AnyFrame, Payload]]:
    """Each message of a blocking stream, with its payload."""
    for message in stream:
        rest = range(CHUNK_BYTES, message.payload_size, CHUNK_BYTES)
        later = (frame.chunk for _, frame in zip(rest, stream, strict=False))
        yield message, bytearray().join([message.chunk, *later])


class Outbox:
    """The one writer of a lasting stream. Overlapping writes would lose messages."""

    def __init__(self) -> None:
        self._queue: asyncio.Queue[tuple[Frame, Payload]] = asyncio.Queue(maxsize=4096)

    def put(self, message: Frame, payload: Payload = b"") -> None:
        # If the other side has stopped reading, its rounds end by their deadlines without it.
        if not self._queue.full():
            self._queue.put_nowait((message, payload))

    async def drain(self, write: Callable[[Any], Awaitable[None]]) -> None:
        while True:
            for frame in frames(*await self._queue.get()):
                await write(frame)
