"""What docs/recovery.md describes."""

import shutil
import sqlite3
from contextlib import closing
from datetime import UTC, datetime, timedelta

import msgspec
import pytest
from cryptography import x509
from cryptography.x509.oid import ExtendedKeyUsageOID

from coordinator.enrolment import AUTHORITY_NAME
from tests.deploy.site import Site, passes
from tests.support.commands import eventually, tgdp, tgdp_json
from tgdp.errors import Refused
from tgdp.files import write_settings
from tgdp.profile import KEY_FILE, PROFILE_FILE, Profile
from tgdp.tables import register_table
from tgdp.wire.tls import certify


@pytest.fixture(autouse=True)
def only_this_tests_nodes(site):
    yield
    site.stop(*site.daemons.keys() - {"hub"})


def age_certificate(site, name, days_left):
    profile, now = Profile(site.directory / name), datetime.now(UTC)
    certificate = certify(
        profile.key.public,
        profile.key.id,
        site.hub.authority,
        AUTHORITY_NAME,
        x509.ExtendedKeyUsage([ExtendedKeyUsageOID.CLIENT_AUTH]),
        (now - timedelta(days=365), now + timedelta(days=days_left)),
    )
    aged = msgspec.structs.replace(profile.membership, certificate=certificate.decode())
    write_settings(profile.directory / PROFILE_FILE, aged)


def days_left(site, name):
    certificate = x509.load_pem_x509_certificate(Profile(site.directory / name).certificate)
    return (certificate.not_valid_after_utc - datetime.now(UTC)) / timedelta(days=1)


def count(site, epsilon=1):
    with site.client() as client:
        return client.count(epsilon=epsilon)


def test_certificates_renew_themselves_before_and_after_they_expire(site):
    ages = {"ageing": 10, "expired": -100, "fresh": 60, "analyst": -1}
    for name in ("ageing", "expired", "fresh"):
        site.enrol(name)
    site.trust("expired", "fresh")
    site.trust("ageing", "fresh")
    for name, days in ages.items():
        age_certificate(site, name, days)
    site.start_nodes("ageing", "expired", "fresh")
    result = count(site)
    assert (result.participants, result.noise_weight) == (3, 1)
    assert [round(days_left(site, name)) for name in ages] == [90, 90, 60, 90]


def test_a_node_that_stays_online_renews_too(site, tmp_path):
    """Its hourly look is hastened, and its certificate falls due a moment after it starts."""
    hasten = "import tgdp_node.session as s; s.RENEWAL_CHECK_SECONDS = 0.1"
    due = f"import tgdp.profile as p, pathlib; flag = pathlib.Path({str(tmp_path / 'due')!r})"
    when = "p.Profile.needs_renewal = property(lambda _: flag.exists())"
    (tmp_path / "sitecustomize.py").write_text(f"{hasten}\n{due}\n{when}\n")
    site.enrol("steady")
    age_certificate(site, "steady", 50)
    site.start_nodes("steady", environment={"PYTHONPATH": tmp_path})
    assert days_left(site, "steady") < 50
    (tmp_path / "due").touch()
    eventually(lambda: days_left(site, "steady") > 89)
    assert not site.logged("steady", "offline")


def test_a_revoked_key_is_not_renewed(site):
    profile = site.enrol("barred").profile()
    site.revoke("barred")
    with pytest.raises(Refused, match="revoked"):
        profile.renew()


def test_a_lost_key_is_replaced_and_the_ledger_and_the_policy_stay(site):
    ada = site.enrol("ada", {"budget": 3}).directory
    site.enrol("bo")
    site.trust("bo", "ada")
    site.start_nodes("bo")
    site.start_nodes("ada")
    assert count(site, 2).noise_weight == 1
    site.stop("ada")
    (ada / KEY_FILE).unlink()
    assert "new invite" in tgdp("node", "run", ada, status=1).stderr

    tgdp("coordinator", "revoke", site.hub.directory, "ada")
    invite = tgdp("coordinator", "invite", site.hub.directory, "ada").stdout
    new_id = tgdp("node", "init", ada, "--invite", invite).stdout.split()[-1]
    site.start_nodes("ada")
    assert count(site, 0.5).noise_weight == 2  # bo's trust does not follow a name
    tgdp("node", "trust", site.directory / "bo", "ada", new_id)
    with site.client() as client:
        eventually(lambda: client.count(epsilon=0.5, dry_run=True).noise_weight == 1)
    assert count(site, 0.5).participants == 2
    assert "budget" in count(site, 0.5).absent["ada"]


def test_a_node_moves_with_its_ledger(site, tmp_path):
    (tmp_path / "old.csv").write_text("age\n30\n")
    home = site.enrol("mover", {"budget": 3}, table=register_table(tmp_path / "old.csv"))
    site.enrol("friend")
    site.trust("friend", "mover")
    site.start_nodes("friend")
    site.start_nodes("mover")
    assert count(site, 2).noise_weight == 1
    site.stop("mover")

    moved = shutil.move(home.directory, site.directory / "moved")
    table = shutil.move(tmp_path / "old.csv", tmp_path / "new.csv")
    tgdp("node", "set", moved, "--data", table, "--listen", "[::1]:0")
    site.start_nodes("moved")
    result = count(site, 1)
    assert (sorted(result.included), result.noise_weight) == (["friend", "mover"], 1)
    assert "budget" in count(site, 1).absent["mover"]
    assert tgdp_json("node", "ledger", moved)["spent"] == 3


def test_a_backup_of_a_running_coordinator_restores(tmp_path):
    with Site(tmp_path) as site:
        site.open()
        site.enrol("ada")
        site.start_nodes("ada")
        first = count(site)
        hub, backup = site.hub.directory, tmp_path / "backup"
        shutil.copytree(hub, backup, ignore=shutil.ignore_patterns("store.sqlite*"))
        with closing(sqlite3.connect(hub / "store.sqlite")) as store:
            store.execute("VACUUM INTO ?", [str(backup / "store.sqlite")])
        count(site)
        site.stop("hub")
        shutil.rmtree(hub)
        backup.rename(hub)
        site.start("coordinator", "hub")
        eventually(lambda: len(site.logged("ada", "online")) == 2)
        assert passes(site.hub.check_health)
        with site.client() as client:
            assert [past.round for past in client.history()] == [first.round]
        assert site.spent("ada") == 2
