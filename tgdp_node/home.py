"""A node's directory: what is in it, and how it is made and changed."""

import sys
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

import msgspec

from tgdp.errors import InputError, TgdpError
from tgdp.files import (
    PathLike,
    daemon_pid,
    editing,
    make_private_directory,
    read_settings,
    write_settings,
)
from tgdp.profile import KEY_FILE, Profile, check_invite, enrol
from tgdp.tables import Registration
from tgdp.wire.addresses import Address
from tgdp.wire.health import is_serving
from tgdp_node.ledger import DamagedLedger, Ledger
from tgdp_node.policy import Policy
from tgdp_node.trust import write_trust

PRIVATE_LOG_BYTES = 1 << 20


class Config(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    policy: Policy
    listen: str
    advertise: str = ""
    # False for a node that peers cannot dial. It sends, and receives from no one.
    receives: bool = True
    table: Registration | None = None

    def __post_init__(self) -> None:
        Address.parse(self.listen)
        if self.advertise:
            Address.parse(self.advertise)


class Home:
    def __init__(self, directory: PathLike) -> None:
        self.directory = Path(directory).expanduser()
        self.config_path = self.directory / "node.toml"
        self.trust_path = self.directory / "trust.toml"
        self.ledger_path = self.directory / "ledger.sqlite"
        self.shelf_path = self.directory / "broadcasts"
        self.listening_path = self.directory / "listening"
        self.private_log_path = self.directory / "private.log"

    def config(self) -> Config:
        if not self.config_path.is_file():
            raise InputError(f"{self.directory} holds no node: make one with `tgdp node init`")
        return read_settings(self.config_path, Config)

    def profile(self) -> Profile:
        self.config()
        return Profile(self.directory)

    def change(self, **fields: object) -> None:
        with editing(self.directory):
            changed = {**msgspec.structs.asdict(self.config()), **fields}
            write_settings(self.config_path, Config(**changed))

    def check_health(self) -> None:
        profile = self.profile()
        if not daemon_pid(self.directory) or not self.listening_path.exists():
            raise TgdpError(
                f"the node is not running: start it with `tgdp node run {self.directory}`"
            )
        address = Address.parse(self.listening_path.read_text()).from_here
        if not is_serving(address, profile.key.public, profile.key, profile.certificate):
            raise TgdpError("the node is running, but is not connected to the coordinator")

    def tell_owner(self, text: str) -> None:
        """Writes what depends on private data to a file apart from the daemon's log."""
        line = f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ} {text}\n"
        path = self.private_log_path
        # A failure here must not show: it would tell that there was something to say.
        with suppress(OSError):
            if sys.stderr.isatty():
                sys.stderr.write(line)
            if path.exists() and path.stat().st_size > PRIVATE_LOG_BYTES:
                path.replace(path.with_suffix(".log.1"))
            with path.open("a", encoding="utf-8", errors="backslashreplace") as file:
                file.write(line)


def create_node(directory: PathLike, invite: str, policy: Policy, **fields: object) -> Profile:
    """Checks everything before it spends the invite. `fields` are those of `Config`.

    It can be run again if it was cut short or the key is lost, and then keeps the ledger, the
    trust list and every setting that is not given anew.
    """
    home = Home(directory)
    accepted = check_invite(home.directory, invite, "node")
    if home.config_path.exists():
        before = msgspec.structs.asdict(home.config())
    else:
        local = Address.parse(accepted.addresses[0]).is_loopback or fields.get("receives") is False
        before = {"listen": "127.0.0.1:0" if local else "[::]:0"}
    config = Config(**{**before, **fields, "policy": policy})

    make_private_directory(home.directory)
    if not home.ledger_path.exists():
        if (home.directory / KEY_FILE).exists() or home.config_path.exists():
            raise DamagedLedger(home.ledger_path, "the rest of a node is here")
        Ledger.create(home.ledger_path)
    if not home.trust_path.exists():
        write_trust(home.trust_path, {})
    write_settings(home.config_path, config)
    return enrol(home.directory, accepted)
