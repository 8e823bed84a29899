"""What docs/recovery.md describes."""

import shutil
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta

import msgspec
import pytest
from cryptography import x509
from cryptography.x509.oid import ExtendedKeyUsageOID

from coordinator.enrolment import AUTHORITY_NAME
from tests.deploy.site import Site, free_address, passes
from tests.support.commands import eventually, tgdp
from tests.support.needs import need_programs
from tests.support.reader import Reader
from tests.support.shell import Shell
from tgdp.errors import Refused
from tgdp.files import write_settings
from tgdp.profile import KEY_FILE, PROFILE_FILE, Profile
from tgdp.tables import register_table
from tgdp.wire.tls import certify
from tgdp_node.account import read_account
from tgdp_node.home import Home


@pytest.fixture(autouse=True)
def only_this_tests_nodes(site):
    yield
    site.stop(*site.daemons.keys() - {"hub"})


@pytest.fixture
def reader(site, tmp_path):
    """Each machine is a folder, with a link to the daemon's directory where the site has one."""
    with ExitStack() as stack:
        machines = {"hub": Shell(stack, site.directory)}
        for name in ("ada", "bo", "old", "new"):
            (tmp_path / name).mkdir()
            machines[name] = Shell(stack, tmp_path / name)
        for name in ("ada", "bo"):
            (tmp_path / name / "node").symlink_to(site.directory / name)
        yield Reader("recovery.md", machines)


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


def test_a_lost_key_is_replaced_and_the_ledger_and_the_policy_stay(site, reader):
    ada = site.enrol("ada", {"budget": 3}).directory
    site.enrol("bo")
    site.trust("bo", "ada")
    site.start_nodes("bo")
    site.start_nodes("ada")
    assert count(site, 2).noise_weight == 1
    site.stop("ada")
    (ada / KEY_FILE).unlink()
    assert "new invite" in tgdp("node", "run", ada, status=1).stderr

    *replacing, trusting = reader.steps("Replace a lost key")
    reader.take(replacing)
    assert count(site, 0.5).noise_weight == 2  # bo's trust does not follow a name
    reader.take([trusting])
    with site.client() as client:
        eventually(lambda: client.count(epsilon=0.5, dry_run=True).noise_weight == 1)
    assert count(site, 0.5).participants == 2
    assert "budget" in count(site, 0.5).absent["ada"]
    reader.follow("The doctor")


def test_a_node_moves_with_its_ledger(site, reader):
    old, new = (reader.machines[name].directory for name in ("old", "new"))
    (old / "patients.csv").write_text("age\n30\n")
    table = register_table(old / "patients.csv")
    mover = site.enrol("mover", {"budget": 3}, table=table).directory
    site.enrol("friend")
    site.trust("friend", "mover")
    site.start_nodes("friend")
    site.start_nodes("mover")
    assert count(site, 2).noise_weight == 1
    site.stop("mover")
    mover.rename(old / "node")

    reader.known["NEW_ADDRESS"] = free_address()
    reader.follow("Move a node")
    assert not (old / "node").exists()
    (old / "patients.csv").unlink()
    result = count(site, 1)
    assert (sorted(result.included), result.noise_weight) == (["friend", "mover"], 1)
    assert "budget" in count(site, 1).absent["mover"]
    assert read_account(Home(new / "node"))["spent"] == 3
    assert Home(new / "node").config().table.path == str(new / "patients.csv")


def test_a_backup_of_a_running_coordinator_restores(tmp_path):
    need_programs("sqlite3")
    with Site(tmp_path) as site, ExitStack() as stack:
        site.open()
        site.enrol("ada")
        site.start_nodes("ada")
        first = count(site)
        Reader("recovery.md", {"hub": Shell(stack, tmp_path)}).follow("Back up the coordinator")
        count(site)
        site.stop("hub")
        shutil.rmtree(site.hub.directory)
        (tmp_path / "backup").rename(site.hub.directory)
        site.start("coordinator", "hub")
        eventually(lambda: len(site.logged("ada", "online")) == 2)
        assert passes(site.hub.check_health)
        with site.client() as client:
            assert [past.round for past in client.history()] == [first.round]
        assert site.spent("ada") == 2


def test_a_node_joins_another_coordinator_with_its_id_and_its_ledger(site, tmp_path):
    home = site.enrol("loyal", {"budget": 3})
    site.start_nodes("loyal")
    count(site, 2)
    site.stop("loyal")
    before = site.id("loyal")
    (home.directory / PROFILE_FILE).unlink()
    with Site(tmp_path) as other:
        other.open()
        tgdp("node", "init", home.directory, "--invite", other.invite("loyal"))
        site.start_nodes("loyal")
        assert count(other, 1).included == ["loyal"]
    assert site.id("loyal") == before
    assert read_account(home)["remaining"] == 0
