"""A coordinator's directory: its keys, its settings, and the way to its store."""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

import msgspec
import sqlalchemy as sa

from coordinator.database import URL_ADVICE, Database, StoreError
from coordinator.roster import Roster
from tgdp.errors import InputError, TgdpError
from tgdp.files import (
    PathLike,
    daemon_pid,
    make_private_directory,
    read_settings,
    write_settings,
    write_whole,
)
from tgdp.identity import Key
from tgdp.invite import Invite, Role
from tgdp.profile import KEY_FILE, read_key
from tgdp.wire.addresses import Address
from tgdp.wire.health import is_serving

CONFIG_FILE = "coordinator.toml"
# Certificates come from a key of their own, so that none can pass for the pinned coordinator.
AUTHORITY_FILE = "authority.pem"
STORE_FILE = "store.sqlite"
INVITE_HOURS = 72.0


class Config(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    # Where members dial, in order. A standby's address follows the first.
    addresses: list[str]
    listen: str
    database: str = ""

    def __post_init__(self) -> None:
        for address in map(Address.parse, [*self.addresses, self.listen]):
            if not 0 < address.port < 65535:
                raise InputError("the port must be 1 to 65534, as enrolment takes the next one")
        if not self.addresses or any(Address.parse(a).is_wildcard for a in self.addresses):
            raise InputError("--address is where members dial; give a wildcard to --listen")
        # Nothing would keep two copies of a directory from serving on one SQLite file elsewhere.
        if self.database and not self.database.startswith("postgres"):
            raise InputError(URL_ADVICE)


class Home:
    def __init__(self, directory: PathLike) -> None:
        self.directory = Path(directory).expanduser()
        if not (self.directory / CONFIG_FILE).is_file():
            raise InputError(
                f"{directory} holds no coordinator: make one with `tgdp coordinator init`"
            )
        self.config = read_settings(self.directory / CONFIG_FILE, Config)
        self.key = read_key(self.directory / KEY_FILE)
        self.authority = read_key(self.directory / AUTHORITY_FILE)
        self.vectors_path = self.directory / "vectors"

    def connect(self) -> Database:
        """The store, in this release's format."""
        if not self.config.database and not (self.directory / STORE_FILE).exists():
            raise StoreError(f"the store {self.directory / STORE_FILE} is missing: restore it")
        database = Database(_url(self.directory, self.config))
        try:
            database.upgrade()
            if Roster(database).owner() != self.key.id:
                raise InputError(
                    "the store is not this coordinator's: check `database` in its settings"
                )
        except BaseException:
            database.close()
            raise
        return database

    @contextmanager
    def roster(self) -> Iterator[Roster]:
        with closing(self.connect()) as database:
            yield Roster(database)

    def check_health(self) -> None:
        """A standby does not listen, so only the active coordinator passes."""
        if not daemon_pid(self.directory):
            raise TgdpError(
                "the coordinator is not running: "
                f"start it with `tgdp coordinator run {self.directory}`"
            )
        try:
            is_serving(Address.parse(self.config.listen).from_here.enrolment, self.key.public)
        except TgdpError as error:
            raise TgdpError(f"the coordinator is starting or standing by ({error})") from None

    def invite(self, roster: Roster, name: str, role: Role, hours: float = INVITE_HOURS) -> str:
        token = roster.invite(name, role, hours * 3600)
        return str(Invite(self.config.addresses, self.key.public, role, token))


def create_coordinator(
    directory: PathLike, addresses: Sequence[str], listen: str | None = None, database: str = ""
) -> Home:
    path = Path(directory).expanduser()
    if (path / KEY_FILE).exists():
        raise InputError(f"{directory} already holds a key: use it as it is, or name another")
    if listen is None:
        first = Address.parse(addresses[0])
        listen = str(first if first.is_loopback else first._replace(host="::"))
    config = Config(list(addresses), listen, database)
    make_private_directory(path)
    key = Key()
    with closing(Database(_url(path, config))) as store:
        store.upgrade()
        if Roster(store).owner():
            raise InputError(
                "that database already has a coordinator. For a standby, copy that one's directory"
            )
        write_whole(path / AUTHORITY_FILE, Key().to_pem())
        write_whole(path / KEY_FILE, key.to_pem())
        Roster(store).set_owner(key.id)
    write_settings(path / CONFIG_FILE, config)
    return Home(path)


def _url(directory: Path, config: Config) -> str | sa.URL:
    return config.database or sa.URL.create("sqlite", database=str(directory / STORE_FILE))
