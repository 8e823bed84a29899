"""Asking a daemon's standard gRPC health service, over the same pinned TLS as any call."""

import grpc
from grpc_health.v1 import health_pb2, health_pb2_grpc

from tgdp.errors import TgdpError
from tgdp.identity import Key
from tgdp.wire.addresses import Address
from tgdp.wire.channels import explain, open_channel


def is_serving(
    address: Address, peer: bytes, key: Key | None = None, certificate: bytes | None = None
) -> bool:
    """Raises, with the cause, if the holder of the key `peer` does not answer there."""
    with open_channel(address, peer, key, certificate) as channel:
        try:
            answer = health_pb2_grpc.HealthStub(channel).Check(
                health_pb2.HealthCheckRequest(), timeout=5
            )
        except grpc.RpcError as error:
            raise TgdpError(f"cannot reach {address}: {explain(error)}") from None
    return bool(answer.status == health_pb2.HealthCheckResponse.SERVING)
