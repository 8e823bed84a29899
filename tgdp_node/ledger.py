"""The ledger: every round that this node committed to, and what each cost. Promises 3 and 4."""

import os
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from decimal import Decimal, InvalidOperation
from pathlib import Path

from tgdp.accounting import Cost
from tgdp.balance import remaining
from tgdp.errors import Refused, TgdpError

LEDGER_VERSION = 1

_SCHEMA = f"""
PRAGMA journal_mode = WAL;
BEGIN;
CREATE TABLE entries (
    number INTEGER PRIMARY KEY,
    round TEXT NOT NULL UNIQUE,
    time TEXT NOT NULL DEFAULT (strftime('%Y-%m-%dT%H:%M:%SZ')),
    analyst TEXT NOT NULL,
    query TEXT NOT NULL,
    unit TEXT NOT NULL,
    epsilon TEXT NOT NULL,
    rho TEXT NOT NULL,
    total_epsilon TEXT NOT NULL,
    total_rho TEXT NOT NULL
) STRICT;
PRAGMA user_version = {LEDGER_VERSION};
COMMIT;
"""


class DamagedLedger(TgdpError):
    def __init__(self, path: Path, cause: object) -> None:
        super().__init__(
            f"the ledger {path} is missing or damaged ({cause}). Without it this node cannot know "
            "what it has spent, so it will not run. Restore its whole directory, and lower the "
            "budget by what it may have spent since that copy"
        )


@dataclass(frozen=True)
class Purpose:
    """What a charge is for."""

    round: str
    analyst: str
    query: str
    unit: str


@dataclass(frozen=True)
class Entry:
    purpose: Purpose
    time: str
    cost: Cost


class Ledger:
    def __init__(self, path: Path) -> None:
        """Opens an existing ledger, and checks all of it."""
        self._path = path
        self._count_path = path.with_suffix(".count")
        self._lock = threading.Lock()
        with self._as_damage():
            self._db = sqlite3.connect(
                f"{path.absolute().as_uri()}?mode=rw",
                uri=True,
                isolation_level=None,
                check_same_thread=False,
            )
            self._db.executescript("PRAGMA synchronous = FULL; PRAGMA fullfsync = ON;")
            self._db.execute("PRAGMA cache_size = 16")
            self.spent = self._audit()

    @staticmethod
    def create(path: Path) -> None:
        path.touch(mode=0o600, exist_ok=False)
        with closing(sqlite3.connect(path)) as db:
            db.executescript(_SCHEMA)

    def close(self) -> None:
        with self._lock:
            self._db.close()

    def commit(self, purpose: Purpose, cost: Cost, allowance: Cost) -> bool:
        """Records the round, once ever, and says whether `cost` fitted and was charged.

        The entry is on disk when this returns. A round that does not fit is recorded at no cost,
        as the node may still aggregate in it.
        """
        with self._lock:
            with self._db:
                self._db.execute("BEGIN IMMEDIATE")
                known = self._db.execute("SELECT 1 FROM entries WHERE round = ?", [purpose.round])
                if known.fetchone():
                    raise Refused("it has committed to a round with this id before")
                last = self._db.execute(
                    "SELECT total_epsilon, total_rho FROM entries ORDER BY number DESC LIMIT 1"
                ).fetchone()
                spent = _cost(*last) if last else Cost()
                fits = cost.fits(remaining(allowance, spent))
                charge = cost if fits else Cost()
                total = spent + charge
                number = self._db.execute(
                    "INSERT INTO entries (round, analyst, query, unit, epsilon, rho,"
                    " total_epsilon, total_rho) VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
                    [*vars(purpose).values(), *_texts(charge), *_texts(total)],
                ).lastrowid
            self.spent = total
            self._mark(number or 0)
        return fits

    def entries(self) -> list[Entry]:
        """The charges, oldest first."""
        with self._lock:
            rows = self._db.execute(
                "SELECT round, analyst, query, unit, time, epsilon, rho"
                " FROM entries ORDER BY number"
            )
            entries = (Entry(Purpose(*row[:4]), row[4], _cost(*row[5:])) for row in rows)
            return [entry for entry in entries if entry.cost != Cost()]

    def _audit(self) -> Cost:
        marked = self._marked()
        [version] = self._db.execute("PRAGMA user_version").fetchone()
        if version > LEDGER_VERSION:
            raise TgdpError(f"the ledger {self._path} is from a later tgdp: upgrade this one")
        [verdict] = self._db.execute("PRAGMA integrity_check(1)").fetchone()
        if verdict != "ok":
            raise ValueError(verdict)
        spent, count = Cost(), 0
        rows = self._db.execute(
            "SELECT epsilon, rho, total_epsilon, total_rho FROM entries ORDER BY number"
        )
        for count, row in enumerate(rows, start=1):
            spent += _cost(*row[:2])
            if spent != _cost(*row[2:]):
                raise ValueError(f"entry {count} does not add up")
        if count < marked:
            raise ValueError(f"it holds {count} entries, and once held {marked}")
        return spent

    def _mark(self, count: int) -> None:
        # SQLite takes a lost or torn write-ahead log for a crash, and silently drops its entries.
        # This count shows that. It is written after the entry, so it can lag and never lead.
        descriptor = os.open(self._count_path, os.O_WRONLY | os.O_CREAT, 0o600)
        try:
            os.write(descriptor, count.to_bytes(8, "little"))
        finally:
            os.close(descriptor)

    def _marked(self) -> int:
        path = self._count_path
        return int.from_bytes(path.read_bytes(), "little") if path.exists() else 0

    @contextmanager
    def _as_damage(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, ValueError, TypeError, InvalidOperation) as error:
            if getattr(error, "sqlite_errorname", "").startswith(("SQLITE_FULL", "SQLITE_IOERR")):
                raise TgdpError(f"cannot open {self._path}: {error}. Is the disk full?") from None
            raise DamagedLedger(self._path, error) from None


def _texts(cost: Cost) -> tuple[str, str]:
    return str(cost.epsilon), str(cost.rho)


def _cost(epsilon: str, rho: str) -> Cost:
    return Cost(Decimal(epsilon), Decimal(rho))
