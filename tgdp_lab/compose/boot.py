"""A container's first steps. They are safe to repeat, and the last is to become the daemon."""

import os
import signal
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NoReturn, TypeVar

from tgdp.errors import TgdpError
from tgdp.files import read_settings, write_whole
from tgdp.identity import parse_id
from tgdp.profile import PROFILE_FILE, login
from tgdp_lab.compose.layout import (
    ID_FILE,
    INVITE_FILE,
    SETUP_FILE,
    CoordinatorSetup,
    Mounts,
    NodeSetup,
)
from tgdp_lab.processes import TGDP
from tgdp_node.home import Home, create_node
from tgdp_node.trust import write_trust

# After this a container stops with the cause, and Compose starts it again.
PATIENCE_SECONDS = 120.0
# Marks a node whose trust list has been written. From then on that list is its owner's.
INTRODUCED_FILE = "introduced"

Value = TypeVar("Value")


def boot(role: str) -> NoReturn:
    # The first process of a container ignores any signal that it has no handler for.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    mounts = Mounts()
    steps = {"coordinator": set_up_coordinator, "node": set_up_node, "analyst": set_up_analyst}
    steps[role](mounts)
    while role == "analyst":
        signal.pause()  # there to be entered with `docker compose exec`
    os.execv(TGDP[0], [*TGDP, role, "run", str(mounts.home)])


def set_up_coordinator(mounts: Mounts) -> None:
    """Invites those who have never enrolled, so a restart does not undo a revocation."""
    from coordinator import home as coordinator  # only this role needs the store

    setup = read_settings(mounts.setup / SETUP_FILE, CoordinatorSetup)
    if not (mounts.home / coordinator.CONFIG_FILE).exists():
        coordinator.create_coordinator(mounts.home, [setup.address])
    home = coordinator.Home(mounts.home)
    with home.roster() as roster:
        enrolled = roster.names_ever_enrolled()
        for service, guest in setup.guests.items():
            if guest.name not in enrolled:
                invite = home.invite(roster, guest.name, guest.role)
                write_whole(mounts.invites / service / INVITE_FILE, invite.encode())


def set_up_node(mounts: Mounts) -> None:
    """Peers' IDs come from volumes that only those peers can write, never from the coordinator."""
    setup, home = read_settings(mounts.setup / SETUP_FILE, NodeSetup), Home(mounts.home)
    settings = {name: getattr(setup, name) for name in ("policy", "listen", "advertise", "table")}
    _enrol(mounts, partial(create_node, mounts.home, **settings))
    write_whole(mounts.own_id / ID_FILE, home.profile().key.id.encode())
    if not (mounts.home / INTRODUCED_FILE).exists():
        peers = {
            name: _patiently(partial(_read_id, mounts.peers / service), f"the ID of {service}")
            for service, name in setup.trusts.items()
        }
        write_trust(home.trust_path, peers)
        write_whole(mounts.home / INTRODUCED_FILE)


def set_up_analyst(mounts: Mounts) -> None:
    _enrol(mounts, partial(login, mounts.home))


def _enrol(mounts: Mounts, spend: Callable[[str], object]) -> None:
    # The invite is read again at each try, as a coordinator that restarts replaces it.
    if not (mounts.home / PROFILE_FILE).exists():
        _patiently(lambda: spend((mounts.own_invite / INVITE_FILE).read_text()), "enrolment")


def _read_id(folder: Path) -> str:
    return parse_id((folder / ID_FILE).read_text())


def _patiently(attempt: Callable[[], Value], what: str) -> Value:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while True:
        try:
            return attempt()
        except (TgdpError, FileNotFoundError) as error:
            if time.monotonic() > deadline:
                raise TgdpError(f"gave up waiting for {what}: {error}") from None
        time.sleep(0.5)
