from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

import pytest

from coordinator.database import Database
from coordinator.roster import Roster
from coordinator.schema import invites
from tgdp.errors import InputError, Refused
from tgdp.identity import Key


@pytest.fixture
def roster(database):
    return Roster(database)


def join(roster, name, role="node"):
    return roster.admit(Key().public, roster.invite(name, role, 60))


def test_an_invite_admits_one_key_which_may_then_come_back_without_it(roster, database):
    token, key = roster.invite("ada", "analyst", 60), Key()
    with database.transaction() as db:
        assert token not in db.execute(invites.select()).one()
    member = roster.admit(key.public, token)
    assert (member.id, member.name, member.role) == (key.id, "ada", "analyst")
    assert roster.admit(key.public, b"") == member
    with pytest.raises(Refused, match="has been used"):
        roster.admit(Key().public, token)
    assert roster.members() == [member]


def test_expired_replaced_and_withdrawn_invites_admit_no_one(roster):
    tokens = [roster.invite(name, "node", 60) for name in ("replaced", "withdrawn")]
    tokens.append(roster.invite("expired", "node", -1))
    latest = roster.invite("replaced", "node", 60)
    roster.revoke("withdrawn")
    for token in tokens:
        with pytest.raises(Refused):
            roster.admit(Key().public, token)
    assert roster.admit(Key().public, latest).name == "replaced"


def test_connections_that_race_for_an_invite_admit_one_key(roster, url):
    token = roster.invite("ada", "node", 60)

    def race(database):
        with closing(database), suppress(Refused):
            return Roster(database).admit(Key().public, token)

    with ThreadPoolExecutor(6) as pool:
        winners = list(filter(None, pool.map(race, [Database(url) for _ in range(6)])))
    assert len(winners) == 1
    assert roster.members() == winners


def test_revoking_bars_the_key_for_good_and_frees_the_name(roster):
    first = join(roster, "ada")
    with pytest.raises(InputError, match="already a member"):
        roster.invite("ada", "node", 60)
    roster.revoke(first.id)
    with pytest.raises(Refused, match="revoked"):
        roster.admit(first.public_key, roster.invite("ada", "node", 60))
    assert roster.names_ever_enrolled() == {"ada"}
    second = join(roster, "ada")
    assert (roster.members(), roster.revoked()) == ([second], {first.id})
    for unknown in ("bo", first.id, "not text \udcff"):
        with pytest.raises(InputError):
            roster.revoke(unknown)


def test_names_stay_text(roster):
    names = ["ada", "Ada", "ada ", "%", "_", "%(name)s", ":id", "'; --", "\\", "Zoë", "東" * 200]
    for name in names:
        join(roster, name)
    roster.revoke("%")
    assert [member.name for member in roster.members()] == sorted(set(names) - {"%"})
