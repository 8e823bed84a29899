"""The serving side: servers, who a caller is, and what a failed handler may say."""

import logging
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any
from urllib.parse import unquote

import grpc
from google.protobuf.message import DecodeError
from grpc_health.v1 import health, health_pb2, health_pb2_grpc

from tgdp.errors import TgdpError
from tgdp.identity import id_of
from tgdp.wire import PROTOCOL_VERSION
from tgdp.wire.addresses import Address
from tgdp.wire.channels import BOTH_SIDES, VERSION_KEY, Options
from tgdp.wire.tls import certified_key

log = logging.getLogger("tgdp.serving")

Context = grpc.aio.ServicerContext[Any, Any]
Handler = Callable[[Any, Context], Awaitable[object]]


class Denied(TgdpError):
    """A refusal that is meant for the caller. No other exception's text leaves a handler."""

    def __init__(self, message: str, code: grpc.StatusCode = grpc.StatusCode.PERMISSION_DENIED):
        super().__init__(message)
        self.code = code


def malformed(message: str) -> Denied:
    return Denied(message, grpc.StatusCode.INVALID_ARGUMENT)


def too_frequent(what: str) -> Denied:
    return Denied(f"too many {what}: wait, and try again", grpc.StatusCode.RESOURCE_EXHAUSTED)


class Server:
    """A gRPC server on one TLS port, with the standard health service."""

    def __init__(
        self, listen: Address, credentials: grpc.ServerCredentials, max_message_bytes: int
    ) -> None:
        options: Options = [
            *BOTH_SIDES,
            ("grpc.so_reuseport", 0),
            ("grpc.http2.min_ping_interval_without_data_ms", 5000),
            ("grpc.max_concurrent_streams", 256),
            ("grpc.max_receive_message_length", max_message_bytes),
            ("grpc.server.max_pending_requests", 100_000),
            ("grpc.server.max_pending_requests_hard_limit", 100_000),
        ]
        self.grpc = grpc.aio.server(options=options, interceptors=[_Guard()])
        try:
            self.port = self.grpc.add_secure_port(str(listen), credentials)
        except RuntimeError:
            raise TgdpError(
                f"cannot listen on {listen}: the port is taken, or the host is not this machine. "
                "Free it, or choose another address to listen on"
            ) from None
        self._health = health.aio.HealthServicer()
        health_pb2_grpc.add_HealthServicer_to_server(self._health, self.grpc)

    async def set_healthy(self, healthy: bool) -> None:
        status = health_pb2.HealthCheckResponse
        await self._health.set("", status.SERVING if healthy else status.NOT_SERVING)


def caller_id(context: Context) -> str:
    [certificate] = context.auth_context()["x509_pem_cert"]
    return id_of(certified_key(certificate))


def caller_host(context: Context) -> str:
    """The IP address that a call comes from. gRPC spells it `ipv6:%5B::1%5D:port`."""
    return unquote(context.peer()).partition(":")[2].rpartition(":")[0].strip("[]")


class _Guard(grpc.aio.ServerInterceptor):
    """Wraps every handler. Left to itself, gRPC sends the caller the text of any exception."""

    async def intercept_service(self, continuation: Any, handler_call_details: Any) -> Any:
        if not (handler := await continuation(handler_call_details)):
            return None
        streams = handler.request_streaming, handler.response_streaming
        kind = "_".join("stream" if streaming else "unary" for streaming in streams)
        return getattr(grpc, f"{kind}_rpc_method_handler")(
            partial(_guard, getattr(handler, kind), handler_call_details.method),
            partial(_parse, handler.request_deserializer),
            lambda reply: reply if isinstance(reply, bytes) else reply.SerializeToString(),
        )


def _parse(deserialize: Callable[[bytes], object], data: bytes) -> object:
    """The message, or the refusal for its reader to raise. This runs outside the handler."""
    try:
        return deserialize(data)
    except DecodeError:
        return malformed("the message is malformed")


async def _guard(handle: Handler, method: str, request: object, context: Context) -> object:
    try:
        if method.startswith("/tgdp."):
            _check_version(context)
        if isinstance(request, Denied):
            raise request
        return await handle(request, context)
    except Denied as denial:
        code, message = denial.code, str(denial)
    except (grpc.aio.BaseError, EOFError, TimeoutError):
        code, message = grpc.StatusCode.UNAVAILABLE, "the stream broke off"
    except Exception:
        log.exception("a call failed")
        code, message = grpc.StatusCode.INTERNAL, "internal error: see that daemon's log"
    return await context.abort(code, message)


def _check_version(context: Context) -> None:
    version = str(dict(tuple(context.invocation_metadata() or ())).get(VERSION_KEY, "none"))
    if version != str(PROTOCOL_VERSION):
        raise Denied(
            f"protocol version {version[:10]} cannot talk to version {PROTOCOL_VERSION}: "
            "upgrade tgdp on the side with the lower one",
            grpc.StatusCode.FAILED_PRECONDITION,
        )
