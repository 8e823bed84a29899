"""A member's blocking calls to the coordinator, with retries across its addresses."""

import itertools
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

import grpc

from tgdp.errors import InputError, Refused, TgdpError
from tgdp.profile import Profile
from tgdp.wire.channels import METADATA, explain, is_link_failure, never_connected, open_channel
from tgdp.wire.payloads import open_stream
from tgdp.wire.v1.coordinator_pb2 import AskResponse, SurveyRequest, SurveyResponse
from tgdp.wire.v1.coordinator_pb2_grpc import CoordinatorServiceStub

Value = TypeVar("Value")

CALL_SECONDS = 30.0
# How long to keep dialling a coordinator that is down: through one pause between gRPC's attempts,
# or, where there is a standby, through its taking over.
DIALLING_SECONDS = 3.0
FAILOVER_SECONDS = 20.0


class Unreachable(TgdpError):
    """The coordinator did not answer. With `maybe_received`, it may have acted on the call."""

    def __init__(self, message: str, maybe_received: bool) -> None:
        super().__init__(message)
        self.maybe_received = maybe_received


class UnknownRound(TgdpError):
    """The coordinator has no round with that id, so no node was charged for one."""


class Connection:
    """Safe to share between threads."""

    def __init__(self, profile: Profile) -> None:
        if profile.needs_renewal:
            with suppress(TgdpError, OSError):  # the old one may do; if not, the call says why
                profile.renew()
        self.profile = profile
        coordinator = profile.membership.coordinator_key
        self._channels = [
            open_channel(address, coordinator, profile.key, profile.certificate)
            for address in profile.addresses
        ]
        self._stubs = [CoordinatorServiceStub(channel) for channel in self._channels]
        for stub, channel in zip(self._stubs, self._channels, strict=True):
            stub.Ask = open_stream(channel, "CoordinatorService/Ask", AskResponse)
        self._working = 0

    def close(self) -> None:
        self._stubs = []
        for channel in self._channels:
            channel.close()

    def survey(self, with_roles: bool = False) -> SurveyResponse:
        request = SurveyRequest(with_roles=with_roles)
        survey: SurveyResponse = self.call(lambda stub, **options: stub.Survey(request, **options))
        return survey

    def call(self, attempt: Callable[..., Value], seconds: float = CALL_SECONDS) -> Value:
        """`attempt(stub, **options)`, repeated while the link fails. It must be safe to repeat."""
        began, count = time.monotonic(), len(self._channels)
        limit = min(seconds, FAILOVER_SECONDS if count > 1 else DIALLING_SECONDS)
        maybe_received = False
        for turn in itertools.count(self._working):
            if not self._stubs:
                raise InputError("this client is closed: connect again")
            options: dict[str, Any] = {
                "metadata": METADATA,
                "timeout": began + seconds - time.monotonic(),
            }
            try:
                value = attempt(self._stubs[turn % count], **options)
            except grpc.RpcError as error:
                if not is_link_failure(error):
                    raise _refusal(error) from None
                if not never_connected(error):
                    limit, maybe_received = seconds, True
                cause = explain(error)
            else:
                self._working = turn % count
                return value
            if time.monotonic() - began + 0.1 >= limit:
                break
            time.sleep(0.1)
        addresses = " or ".join(map(str, self.profile.addresses))
        raise Unreachable(
            f"cannot reach the coordinator at {addresses}: {cause}. Check that it is running",
            maybe_received,
        )


def _refusal(error: grpc.RpcError) -> TgdpError:
    kinds = {grpc.StatusCode.INVALID_ARGUMENT: InputError, grpc.StatusCode.NOT_FOUND: UnknownRound}
    if kind := kinds.get(error.code()):
        return kind(explain(error))
    return Refused(f"the coordinator refused: {explain(error)}")
