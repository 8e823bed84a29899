"""HOST:PORT, with an IP address or a DNS name for the host."""

import re
from typing import NamedTuple

from tgdp.errors import InputError

_FORM = re.compile(
    r"(?:\[(?P<v6>[0-9A-Fa-f:.]+)\]|(?P<host>[\w.-]{1,253})):(?P<port>\d{1,5})", re.A
)


class Address(NamedTuple):
    host: str
    port: int

    @classmethod
    def parse(cls, text: str) -> "Address":
        found = _FORM.fullmatch(text.strip())
        if not found or int(found["port"]) > 65535:
            raise InputError(
                f"{text[:300]!r} is not an address: write HOST:PORT, "
                "such as example.org:7400 or [::1]:7400"
            )
        return cls(found["v6"] or found["host"], int(found["port"]))

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    @property
    def target(self) -> str:
        """For gRPC. The scheme is explicit, or a host called `unix` would be taken for one."""
        return f"dns:///{self}"

    @property
    def enrolment(self) -> "Address":
        return Address(self.host, self.port + 1)

    @property
    def is_wildcard(self) -> bool:
        return self.host in ("0.0.0.0", "::")

    @property
    def is_loopback(self) -> bool:
        return bool(re.fullmatch(r"localhost|::1|127(\.\d+){3}", self.host))

    @property
    def from_here(self) -> "Address":
        """Where this machine reaches a server that listens on this address."""
        return Address("127.0.0.1", self.port) if self.is_wildcard else self
