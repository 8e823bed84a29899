"""Payloads: long byte strings that follow a message on its stream, in chunks."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator
from typing import Any, Protocol, TypeVar

import grpc
import numpy as np
from google.protobuf.message import Message
from google.protobuf.wrappers_pb2 import UInt64Value

from tgdp.errors import TgdpError
from tgdp.protocol.shell import Payload
from tgdp.wire.serving import Denied, malformed

CHUNK_BYTES = 1 << 20
CHUNK_SECONDS = 60.0
_CHUNK_TAG = bytes([15 << 3 | 2])  # in every message `chunk` is field 15, of the kind with a length


class Frame(Protocol):
    payload_size: int
    chunk: bytes

    def SerializeToString(self) -> bytes: ...


AnyFrame = TypeVar("AnyFrame", bound=Frame)
Read = Callable[[], Awaitable[Any]]


def chunk_frames(payload: Payload, head: bytes = b"") -> Iterator[bytes]:
    """Each chunk as a serialised message, the first after `head`.

    The field is written here, since protobuf would copy each chunk four times.
    """
    view = memoryview(payload)
    for at in range(0, len(view), CHUNK_BYTES):
        chunk = view[at : at + CHUNK_BYTES]
        length = UInt64Value(value=len(chunk)).SerializeToString()[1:]
        yield b"".join([b"" if at else head, _CHUNK_TAG, length, chunk])


def frames(message: Frame, payload: Payload = b"") -> Iterator[bytes]:
    """`message` with the payload's first chunk, then a message for each further chunk."""
    if not payload:
        return iter([message.SerializeToString()])
    message.payload_size = len(payload)
    return chunk_frames(payload, message.SerializeToString())


def open_stream(channel: Any, method: str, response: type[Message]) -> Any:
    """A call of `method` to which frames are written."""
    return channel.stream_stream(f"/tgdp.wire.v1.{method}", None, response.FromString)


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
    chunk, payload = first.chunk, _room_for(size if keep else 0)
    for at in range(0, size, CHUNK_BYTES):
        if at:
            async with asyncio.timeout(CHUNK_SECONDS):
                chunk = (await read_frame(read)).chunk
        # Full chunks only, so that a sender cannot hold a place by trickling.
        if len(chunk) != min(CHUNK_BYTES, size - at):
            raise malformed("a chunk has the wrong length")
        if keep:
            payload[at : at + CHUNK_BYTES] = chunk
    return payload


def with_payloads(stream: Iterator[AnyFrame]) -> Iterator[tuple[AnyFrame, Payload]]:
    """Each message of a blocking stream, with its payload."""
    for message in stream:
        try:
            payload = _room_for(message.payload_size)
            for at in range(0, len(payload), CHUNK_BYTES):
                payload[at : at + CHUNK_BYTES] = (next(stream) if at else message).chunk
        except (ValueError, MemoryError, StopIteration):
            raise TgdpError(
                "the coordinator sent a vector of another length than it stated"
            ) from None
        yield message, payload


def _room_for(size: int) -> memoryview:
    """numpy asks for huge pages, and touches none until it is written."""
    return np.empty(size, np.uint8).data if size > CHUNK_BYTES else memoryview(bytearray(size))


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
