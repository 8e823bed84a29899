"""The connection to SQLite or PostgreSQL, its migrations, and the active one's lock."""

import os
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from coordinator import schema
from tgdp.errors import InputError, TgdpError

# PostgreSQL ends a frozen or cut-off coordinator's session after this long, which frees its lock.
_IDLE_MILLISECONDS = 8000
_ACTIVE_LOCK = int.from_bytes(b"tgdp")
_UPGRADE_LOCK = _ACTIVE_LOCK + 1
URL_ADVICE = "write the database as postgresql://USER@HOST/NAME, or leave it out"
# Alembic keeps the connection that it is working on in globals.
_alembic_turn = threading.Lock()


class StoreError(TgdpError):
    """The database could not be read or written."""


class Database:
    """One connection, which is never opened again once it is lost.

    On PostgreSQL it holds the active coordinator's lock. So one that has lost the lock cannot
    write, whatever it believes, and a round needs a write before any node is charged.
    """

    def __init__(self, url: str | sa.URL) -> None:
        self._turn = threading.Lock()
        self._lost = False
        self._engine = _make_engine(url)
        self.is_shared = self._engine.dialect.name == "postgresql"
        with self._explained():
            self._connection = self._engine.connect()
        self._link: socket.socket | None = None
        if self.is_shared:
            self._link = socket.socket(fileno=os.dup(self._connection.connection.fileno()))

    def close(self) -> None:
        """Also ends a call that is stuck on a server, or a proxy, that has gone silent."""
        self._lost = True
        if self._link and self._turn.locked():
            with suppress(OSError):
                self._link.shutdown(socket.SHUT_RDWR)
        with self._turn:
            self._connection.close()
        if self._link:
            self._link.close()

    @contextmanager
    def transaction(self) -> Iterator[sa.Connection]:
        with self._turn:
            if self._lost:
                raise StoreError("the connection to the database was lost")
            with self._explained(), self._connection.begin():
                yield self._connection

    def upgrade(self) -> None:
        """Brings the tables to this release's format, in one transaction."""
        if self._revision() == schema.REVISION:
            return
        from alembic import command, config, util

        settings = config.Config()
        location = str(Path(__file__).parent / "migrations")
        settings.set_main_option("script_location", location.replace("%", "%%"))
        with _alembic_turn, self.transaction() as connection:
            # One upgrade at a time. Left to itself, sqlite3 would also commit each table apart.
            if self.is_shared:
                connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_UPGRADE_LOCK)))
            else:
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            settings.attributes["connection"] = connection
            try:
                command.upgrade(settings, "head")
            except util.CommandError:
                raise StoreError("the store is from a later tgdp: upgrade this one") from None

    def try_lock(self) -> bool:
        """On PostgreSQL, whether this coordinator is now the only one that can write rounds."""
        with self.transaction() as connection:
            for setting in ("idle_session_timeout", "idle_in_transaction_session_timeout"):
                connection.exec_driver_sql(f"SET {setting} = {_IDLE_MILLISECONDS}")
            return bool(connection.scalar(sa.select(sa.func.pg_try_advisory_lock(_ACTIVE_LOCK))))

    def _revision(self) -> str | None:
        with self.transaction() as connection:
            if not sa.inspect(connection).has_table("alembic_version"):
                return None
            revision: str | None = connection.scalar(sa.text("SELECT * FROM alembic_version"))
            return revision

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sa.exc.DBAPIError as error:
            self._lost |= error.connection_invalidated
            cause = str(error.orig).strip().partition("\n")[0]
            raise StoreError(f"the coordinator's database failed: {cause}") from None


def _make_engine(url: str | sa.URL) -> sa.Engine:
    try:
        parsed = sa.make_url(url)
        backend = parsed.get_backend_name()
    except (sa.exc.ArgumentError, ValueError):
        backend = ""
    if backend == "sqlite":
        options: dict[str, Any] = {"check_same_thread": False, "timeout": 10}
        engine = sa.create_engine(parsed, poolclass=sa.NullPool, connect_args=options)
        sa.event.listen(engine, "connect", _make_durable)
        return engine
    if backend not in ("postgresql", "postgres"):
        raise InputError(URL_ADVICE)
    options = {"connect_timeout": 5, "tcp_user_timeout": _IDLE_MILLISECONDS}
    try:
        parsed = parsed.set(drivername="postgresql+psycopg")
        return sa.create_engine(parsed, poolclass=sa.NullPool, connect_args=options)
    except ImportError:
        raise InputError("PostgreSQL needs tgdp's extra: pip install '.[postgres]'") from None


def _make_durable(connection: Any, _: object) -> None:
    connection.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;")
