import json
import shutil
import subprocess

import msgspec
import pytest

from tests.deploy.site import free_address
from tests.support.commands import eventually, tgdp, tgdp_json
from tests.support.needs import need_programs
from tgdp.files import write_settings
from tgdp.identity import Key
from tgdp.profile import KEY_FILE, PROFILE_FILE
from tgdp.tables import register_table
from tgdp_lab.processes import TGDP
from tgdp_node.doctor import examine
from tgdp_node.trust import write_trust


@pytest.fixture(scope="module", autouse=True)
def nodes(site):
    taken = free_address()
    site.enrol("well")
    site.enrol("peer", listen=taken)
    site.enrol("sender", receives=False)
    site.enrol("misplaced", advertise=free_address())
    site.enrol("crossed", advertise=taken)
    for name in ("barred", "critic"):
        site.enrol(name)
    site.start_nodes("well", "peer", "sender", "misplaced", "crossed", "barred", "critic")
    site.enrol("asleep")
    site.trust("well", "peer")
    site.trust("well", "sender")


def faults(home):
    return {finding.check: finding.detail for finding in examine(home) if not finding.ok}


def copy_of(site, name):
    shutil.copytree(site.directory / "asleep", site.directory / name)
    return site.node(name)


def test_a_healthy_node_passes_every_check(site):
    report = tgdp_json("node", "doctor", site.directory / "well")
    assert report["ok"]
    assert {"key", "clock", "address", "peer peer"} <= {c["check"] for c in report["checks"]}
    assert faults(site.node("sender")) == {}


def test_a_stopped_node(site):
    shown = tgdp("node", "doctor", site.directory / "asleep", status=1).stdout
    [failed] = [line for line in shown.splitlines() if line.startswith("FAIL")]
    assert "tgdp node run" in failed


@pytest.mark.parametrize(
    ("name", "cause"), [("misplaced", "nothing listens there"), ("crossed", "another key")]
)
def test_a_wrong_address(site, name, cause):
    [(check, detail)] = faults(site.node(name)).items()
    assert check == "address"
    assert cause in detail
    assert "--advertise" in detail


@pytest.mark.parametrize(("shift", "words"), [("+3d", "ahead of"), ("-3d", "behind")])
def test_a_wrong_clock(site, shift, words):
    need_programs("faketime")
    doctor = [*TGDP, "node", "doctor", site.directory / "well", "--json"]
    done = subprocess.run(
        ["faketime", "--exclude-monotonic", "-f", shift, *doctor], capture_output=True, timeout=60
    )
    [failed] = [check for check in json.loads(done.stdout)["checks"] if not check["ok"]]
    assert failed["check"] == "clock"
    assert words in failed["detail"]


def test_a_key_that_is_not_the_one_that_enrolled(site):
    home = copy_of(site, "swapped")
    (home.directory / KEY_FILE).write_bytes(Key().to_pem())
    [(check, detail)] = faults(home).items()
    assert (check, detail.partition(":")[0]) == ("key", "key mismatch")


def test_a_revoked_node(site):
    site.revoke("barred")
    eventually(lambda: "daemon" in faults(site.node("barred")))
    assert "revoked" in faults(site.node("barred"))["coordinator"]


def test_each_peer_gets_its_own_cause(site):
    site.enrol("gone")
    peers = {name: site.id(name) for name in ("well", "asleep", "misplaced", "crossed", "gone")}
    site.revoke("gone")
    write_trust(site.node("critic").trust_path, {**peers, "peer": Key().id})
    causes = {
        "peer asleep": "offline",
        "peer misplaced": "nothing listens there",
        "peer crossed": "another key",
        "peer gone": "revoked",
        "peer peer": "key mismatch",
    }
    found = faults(site.node("critic"))
    assert found.keys() == causes.keys()
    for check, cause in causes.items():
        assert cause in found[check]


@pytest.mark.parametrize("field", ["addresses", "coordinator_key"])
def test_a_coordinator_that_is_not_there_or_is_another(site, field, monkeypatch):
    monkeypatch.setattr("tgdp.connection.DIALLING_SECONDS", 0.2)
    value, cause = {
        "addresses": ([free_address()], "nothing listens there"),
        "coordinator_key": (Key().public, "another key"),
    }[field]
    home = copy_of(site, field)
    membership = msgspec.structs.replace(home.profile().membership, **{field: value})
    write_settings(home.directory / PROFILE_FILE, membership)
    found = faults(home)
    assert cause in found["coordinator"]
    assert cause in found["renewal"]


def test_damaged_files_are_all_named(site, tmp_path):
    home, table = copy_of(site, "damaged"), tmp_path / "table.csv"
    table.write_text("age\n30\n")
    home.change(table=register_table(table))
    table.unlink()
    home.ledger_path.write_bytes(b"not a ledger" * 100)
    home.trust_path.write_text("[peers")
    assert faults(home).keys() == {"ledger", "table", "trust list", "daemon"}
