"""The calling side: channels pinned to a key, and what their failures mean."""

import grpc

from tgdp.identity import Key, id_of
from tgdp.wire import PROTOCOL_VERSION
from tgdp.wire.addresses import Address
from tgdp.wire.tls import pinned_credentials, server_name

VERSION_KEY = "tgdp-protocol"
METADATA = ((VERSION_KEY, str(PROTOCOL_VERSION)),)

Options = list[tuple[str, int | str]]

BOTH_SIDES: Options = [
    ("grpc.enable_channelz", 0),
    # Pings notice a dead link, and keep a proxy from cutting an idle one.
    ("grpc.keepalive_time_ms", 10_000),
    ("grpc.keepalive_timeout_ms", 15_000),
    ("grpc.http2.ping_timeout_ms", 15_000),
    ("grpc.keepalive_permit_without_calls", 1),
    ("grpc.http2.max_pings_without_data", 0),
]


def _options(peer: bytes) -> Options:
    # Never add a session cache: a resumed session skips the check of the pin.
    return [
        *BOTH_SIDES,
        ("grpc.default_authority", server_name(id_of(peer))),
        ("grpc.enable_http_proxy", 0),
        ("grpc.enable_retries", 0),
        ("grpc.service_config_disable_resolution", 1),
        ("grpc.use_local_subchannel_pool", 1),
        ("grpc.initial_reconnect_backoff_ms", 200),
        # Despite its name, this is how long connecting and the handshake may take.
        ("grpc.min_reconnect_backoff_ms", 8000),
        ("grpc.max_reconnect_backoff_ms", 2000),
    ]


def open_channel(
    address: Address, peer: bytes, key: Key | None = None, certificate: bytes | None = None
) -> grpc.Channel:
    """A blocking channel, which works from any thread and inside a running event loop."""
    options = [*_options(peer), ("grpc.max_receive_message_length", 64 << 20)]
    return grpc.secure_channel(address.target, pinned_credentials(peer, key, certificate), options)


def open_async_channel(
    address: Address, peer: bytes, key: Key, certificate: bytes
) -> grpc.aio.Channel:
    credentials = pinned_credentials(peer, key, certificate)
    return grpc.aio.secure_channel(address.target, credentials, _options(peer))


def is_link_failure(error: grpc.RpcError) -> bool:
    """Whether the call went unanswered, as opposed to being turned down."""
    codes = grpc.StatusCode
    return error.code() in (codes.UNAVAILABLE, codes.DEADLINE_EXCEEDED, codes.CANCELLED)


def never_connected(error: grpc.RpcError) -> bool:
    """Whether it is certain that the request did not arrive."""
    return (error.details() or "").lower().startswith(("failed to connect", "errors resolving"))


def explain(error: grpc.RpcError) -> str:
    """The cause of a failed call, in words that an operator can act on."""
    details = error.details() or ""
    if not is_link_failure(error):
        return details[:1000]
    causes = {
        "certificate_verify_failed": "it answers with another key than the one expected",
        "connection refused": "nothing listens there",
        "resolving": "its name does not resolve",
        "dns resolution": "its name does not resolve",
        "unreachable": "there is no route to it",
        "no route": "there is no route to it",
        "socket closed": "it closed the connection: it stopped, or it refused this certificate",
        "endpoint closing": "it accepts connections, but does not answer",
        "handshake": "the TLS handshake failed: it may not be a tgdp daemon",
    }
    found = (cause for sign, cause in causes.items() if sign in details.lower())
    return next(found, "it does not answer")
