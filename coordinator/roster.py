"""Stored invites and members."""

import hashlib
import secrets
import time
from dataclasses import dataclass

import sqlalchemy as sa

from coordinator.database import Database
from coordinator.schema import invites, members, owner
from tgdp.errors import InputError, Refused
from tgdp.identity import id_of
from tgdp.invite import Role
from tgdp.limits import check_name

_ENROLLED = sa.select(members.c.id, members.c.name, members.c.role, members.c.public_key)
_REVOKED = sa.select(members.c.id).where(members.c.revoked == sa.true())


@dataclass(frozen=True)
class Enrolled:
    id: str
    name: str
    role: Role
    public_key: bytes


class Roster:
    def __init__(self, database: Database) -> None:
        self._database = database

    def owner(self) -> str | None:
        with self._database.transaction() as db:
            found: str | None = db.scalar(sa.select(owner.c.id))
        return found

    def set_owner(self, coordinator_id: str) -> None:
        with self._database.transaction() as db:
            db.execute(owner.insert().values(id=coordinator_id, serving=False))

    def mark_serving(self, serving: bool) -> bool:
        """Returns the mark as it was."""
        with self._database.transaction() as db:
            before = db.scalar(sa.select(owner.c.serving))
            db.execute(owner.update().values(serving=serving))
        return bool(before)

    def invite(self, name: str, role: Role, seconds: float) -> bytes:
        """A new token, which replaces any unused one for this name."""
        check_name(name)
        token = secrets.token_bytes(24)
        with self._database.transaction() as db:
            if db.execute(_ENROLLED.where(members.c.name == name, ~members.c.revoked)).first():
                raise InputError(f"{name!r} is already a member: revoke it, or pick another name")
            db.execute(invites.delete().where(invites.c.name == name))
            row = {"token_sha256": _hashed(token), "name": name, "role": role}
            db.execute(invites.insert(), {**row, "expires": time.time() + seconds})
        return token

    def admit(self, public_key: bytes, token: bytes) -> Enrolled:
        """The member with this key, made now from the token if there is none."""
        member_id = id_of(public_key)
        with self._database.transaction() as db:
            if known := db.execute(members.select().where(members.c.id == member_id)).first():
                if known.revoked:
                    raise Refused("this key has been revoked: ask for a new invite")
                return Enrolled(member_id, known.name, known.role, public_key)
            valid = (invites.c.token_sha256 == _hashed(token)) & (invites.c.expires > time.time())
            spend = invites.delete().where(valid).returning(invites.c.name, invites.c.role)
            if not (invite := db.execute(spend).first()):
                raise Refused(
                    "the invite has been used, has expired or is unknown: ask for another"
                )
            member = Enrolled(member_id, invite.name, invite.role, public_key)
            db.execute(members.insert(), {**vars(member), "revoked": False})
        return member

    def revoke(self, name_or_id: str) -> None:
        """Bars a member for good, or withdraws its invite."""
        check_name(name_or_id)
        named = (members.c.name == name_or_id) | (members.c.id == name_or_id)
        with self._database.transaction() as db:
            barred = db.execute(
                members.update().where(named, ~members.c.revoked).values(revoked=True)
            )
            withdrawn = db.execute(invites.delete().where(invites.c.name == name_or_id))
        if not barred.rowcount and not withdrawn.rowcount:
            raise InputError(
                f"{name_or_id!r} is neither a member nor invited: see `tgdp coordinator members`"
            )

    def members(self) -> list[Enrolled]:
        with self._database.transaction() as db:
            found = [Enrolled(*row) for row in db.execute(_ENROLLED.where(~members.c.revoked))]
        return sorted(found, key=lambda member: member.name)  # a database's order is its locale's

    def names_ever_enrolled(self) -> set[str]:
        with self._database.transaction() as db:
            return set(db.scalars(sa.select(members.c.name)))

    def revoked(self) -> set[str]:
        with self._database.transaction() as db:
            return set(db.scalars(_REVOKED))


def _hashed(token: bytes) -> bytes:
    return hashlib.sha256(token).digest()
