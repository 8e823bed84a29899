"""Broadcasts, kept until their round ends, so that a restarted node can send the same bytes."""

import time
from pathlib import Path

from google.protobuf.message import DecodeError

from tgdp.files import make_private_directory, write_whole
from tgdp.limits import MAX_TIMEOUT
from tgdp.protocol.shell import Payload
from tgdp.protocol.spec import check_round_id
from tgdp.wire.v1.round_pb2 import Broadcast


class Shelf:
    def __init__(self, directory: Path) -> None:
        self._directory = directory
        make_private_directory(directory)
        for path in directory.iterdir():
            if path.stat().st_mtime < time.time() - MAX_TIMEOUT:
                path.unlink()

    def put(self, broadcast: Broadcast, values: Payload) -> None:
        # No promise rests on this copy: the ledger is what forbids a second release, and the
        # signature exposes a torn file. So it is not worth a wait for the disk.
        head = broadcast.SerializeToString()
        write_whole(self._path(broadcast.round), len(head).to_bytes(4), head, values, durable=False)

    def get(self, round_id: str) -> tuple[Broadcast, Payload] | None:
        try:
            with self._path(round_id).open("rb") as file:
                head = file.read(int.from_bytes(file.read(4)))
                return Broadcast.FromString(head), file.read()
        except (FileNotFoundError, DecodeError):
            return None

    def remove(self, round_id: str) -> None:
        self._path(round_id).unlink(missing_ok=True)

    def _path(self, round_id: str) -> Path:
        check_round_id(round_id)
        return self._directory / round_id
