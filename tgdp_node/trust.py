"""The trust list: the only keys to which this node's data may go."""

import logging
from collections.abc import Callable
from pathlib import Path

import msgspec

from tgdp.errors import InputError, TgdpError
from tgdp.files import editing, read_settings, stamp, write_settings
from tgdp.identity import parse_id
from tgdp.limits import MAX_NODES, check_name

log = logging.getLogger("tgdp.node")


class _TrustFile(msgspec.Struct, forbid_unknown_fields=True):
    peers: dict[str, str]


def read_trust(path: Path) -> dict[str, str]:
    """IDs by the owner's own names for them."""
    return {name: parse_id(peer) for name, peer in read_settings(path, _TrustFile).peers.items()}


def write_trust(path: Path, peers: dict[str, str]) -> None:
    if len(peers) > MAX_NODES:
        raise InputError(f"a trust list holds at most {MAX_NODES:,} peers")
    write_settings(path, _TrustFile(peers))


def trust(path: Path, own_id: str, name: str, typed_id: str) -> str | None:
    """Pins an ID, and returns the one that this name had before."""
    peer = parse_id(typed_id)
    check_name(name)
    if peer == own_id:
        raise InputError("that is this node's own ID: ask the peer for theirs")
    with editing(path.parent):
        peers = read_trust(path)
        for other, known in peers.items():
            if known == peer and other != name:
                raise InputError(f"that ID is already trusted, as {other!r}")
        write_trust(path, {**peers, name: peer})
    return peers.get(name)


def untrust(path: Path, name_or_id: str) -> None:
    with editing(path.parent):
        peers = read_trust(path)
        gone = peers.get(name_or_id, name_or_id.strip().lower())
        if gone not in peers.values():
            raise InputError(f"{name_or_id!r} is not on the trust list: see `tgdp node show`")
        write_trust(path, {name: peer for name, peer in peers.items() if peer != gone})


class LiveTrust:
    """The trust list as it is on disk at this moment."""

    def __init__(self, path: Path, changed: Callable[[], None]) -> None:
        self._path = path
        self._changed = changed
        self._stamp = stamp(path)
        self.last_read = frozenset(read_trust(path).values())

    def __call__(self) -> frozenset[str]:
        if (now := stamp(self._path)) != self._stamp:
            self._stamp = now
            try:
                self.last_read = frozenset(read_trust(self._path).values())
            except (TgdpError, OSError) as error:
                log.error("trusting no one until the trust list can be read: %s", error)
                self.last_read = frozenset()
            self._changed()
        return self.last_read
