"""Stored rounds: those in flight, so that they outlive a restart, and those that have ended."""

from collections import deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import sqlalchemy as sa

from coordinator.database import Database
from coordinator.schema import agreements, rounds
from tgdp.files import make_private_directory, write_whole
from tgdp.protocol.shell import Payload
from tgdp.wire.v1.round_pb2 import Groups, Outcome, RoundState, Senders

LONGEST_IN_DATABASE = 4 << 20
# Longer ones go to files, of which the newest are kept.
FILES_KEPT_BYTES = 1 << 30

_BY_ID = rounds.c.id == sa.bindparam("round")
_FIND = sa.select(rounds.c.outcome, rounds.c.estimate).where(_BY_ID)
_FIND_EVIDENCE = sa.select(rounds.c.groups, rounds.c.words).where(_BY_ID)
_INSERT = rounds.insert()
_UPDATE = rounds.update().where(_BY_ID)
_DROP_AGREEMENTS = agreements.delete().where(agreements.c.round == sa.bindparam("round"))


@dataclass
class Record:
    outcome: Outcome
    estimate: Payload = b""
    groups: Groups = field(default_factory=Groups)
    words: Sequence[Payload] = ()


@dataclass(frozen=True)
class Unfinished:
    record: Record
    agreed: dict[int, frozenset[str]]


class Archive:
    def __init__(self, database: Database, directory: Path) -> None:
        self._database = database
        self._directory = directory
        make_private_directory(directory)
        found = sorted((path.stat().st_mtime, path) for path in directory.iterdir())
        self._files = deque((path, path.stat().st_size) for _, path in found)

    def add(self, record: Record) -> None:
        """A round that is about to commit, or one that was refused."""
        outcome = record.outcome
        with self._database.transaction() as db:
            db.execute(
                _INSERT, {"id": outcome.spec.round, "started": outcome.started, **_row(record)}
            )

    def agree(self, round_id: str, position: int, senders: Iterable[str]) -> None:
        packed = Senders(ids=sorted(senders)).SerializeToString()
        with self._database.transaction() as db:
            db.execute(
                agreements.insert(), {"round": round_id, "position": position, "senders": packed}
            )

    def finish(self, record: Record) -> None:
        round_id = record.outcome.spec.round
        row = {"round": round_id, **_row(record)}
        if len(record.estimate) + sum(map(len, record.words)) <= LONGEST_IN_DATABASE:
            row |= {"estimate": bytes(record.estimate), "words": b"".join(record.words)}
        else:
            self._write_file(
                round_id, len(record.estimate).to_bytes(8), record.estimate, *record.words
            )
        with self._database.transaction() as db:
            db.execute(_UPDATE, row)
            db.execute(_DROP_AGREEMENTS, {"round": round_id})

    def find(self, round_id: str, with_evidence: bool = False) -> Record | None:
        """An answered round comes without its numbers if its file is no longer kept."""
        with self._database.transaction() as db:
            if not (row := db.execute(_FIND, {"round": round_id}).first()):
                return None
            record = Record(Outcome.FromString(row.outcome), row.estimate or b"")
            if with_evidence:
                groups, words = db.execute(_FIND_EVIDENCE, {"round": round_id}).one()
                record.groups, record.words = Groups.FromString(groups), [words or b""]
        if row.estimate is None and (path := self._directory / round_id).exists():
            with path.open("rb") as file:
                record.estimate = file.read(int.from_bytes(file.read(8)))
                record.words = [file.read()] if with_evidence else []
        return record

    def latest(self, limit: int, longest_estimate: int) -> list[Record]:
        short = sa.case((sa.func.length(rounds.c.estimate) <= longest_estimate, rounds.c.estimate))
        newest = sa.select(rounds.c.outcome, short).order_by(rounds.c.started.desc()).limit(limit)
        with self._database.transaction() as db:
            rows = db.execute(newest).all()
        return [Record(Outcome.FromString(outcome), estimate or b"") for outcome, estimate in rows]

    def unfinished(self) -> list[Unfinished]:
        found = []
        with self._database.transaction() as db:
            for row in db.execute(rounds.select().where(rounds.c.running == sa.true())).all():
                stored = db.execute(agreements.select().where(agreements.c.round == row.id))
                agreed = {a.position: frozenset(Senders.FromString(a.senders).ids) for a in stored}
                record = Record(
                    Outcome.FromString(row.outcome), groups=Groups.FromString(row.groups)
                )
                found.append(Unfinished(record, agreed))
        return found

    def _write_file(self, round_id: str, *parts: Payload) -> None:
        size = sum(map(len, parts))
        while self._files and size + sum(kept for _, kept in self._files) > FILES_KEPT_BYTES:
            self._files.popleft()[0].unlink(missing_ok=True)
        write_whole(self._directory / round_id, *parts)
        self._files.append((self._directory / round_id, size))


def _row(record: Record) -> dict[str, object]:
    return {
        "running": record.outcome.state == RoundState.ROUND_STATE_RUNNING,
        "outcome": record.outcome.SerializeToString(),
        "groups": record.groups.SerializeToString(),
    }
