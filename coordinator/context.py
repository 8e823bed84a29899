"""All that the coordinator's rounds can see and do."""

from dataclasses import dataclass
from typing import Protocol

from coordinator.archive import Archive
from coordinator.directory import Directory
from coordinator.layouts import Layouts
from tgdp.protocol.shell import Payload, Shell
from tgdp.wire.v1.coordinator_pb2 import AttendResponse


class CoordinatorShell(Shell, Protocol):
    def send(self, node: str, message: AttendResponse, payload: Payload = b"") -> None:
        """It is lost if the node is offline."""

    def wall_time(self) -> float:
        """Seconds since 1970, for what has to outlive this process."""


@dataclass(frozen=True)
class Coordinator:
    directory: Directory
    layouts: Layouts
    archive: Archive
    shell: CoordinatorShell
