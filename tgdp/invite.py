"""An invite: where the coordinator is, its key, and a token that works once."""

import base64
import zlib
from typing import Literal

import msgspec

from tgdp.errors import InputError

Role = Literal["node", "analyst"]

_PREFIX = "tgdp1-"


class Invite(msgspec.Struct, frozen=True, array_like=True):
    addresses: list[str]
    coordinator_key: bytes
    role: Role
    token: bytes

    def __str__(self) -> str:
        body = msgspec.msgpack.encode(self)
        packed = body + zlib.crc32(body).to_bytes(4)
        return _PREFIX + base64.urlsafe_b64encode(packed).decode().rstrip("=")

    @classmethod
    def parse(cls, text: str) -> "Invite":
        # Mail and chat programs break long lines.
        compact = "".join(text.split())
        try:
            packed = base64.urlsafe_b64decode(compact.removeprefix(_PREFIX) + "==")
            if compact.startswith(_PREFIX) and zlib.crc32(packed[:-4]).to_bytes(4) == packed[-4:]:
                return msgspec.msgpack.decode(packed[:-4], type=cls)
        except ValueError:
            pass
        raise InputError(
            "that is not a whole invite: copy all that `tgdp coordinator invite` printed, "
            f"from {_PREFIX} on"
        )
