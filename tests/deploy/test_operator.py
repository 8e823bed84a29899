"""The operator's tutorial, run as written, and the systemd units that it describes."""

import re
import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

from tests.deploy.network import Network
from tests.deploy.site import Site
from tests.store.databases import by_socket, need_postgres, new_postgres
from tests.support.needs import ROOT, need_programs
from tests.support.reader import STARTED, Reader
from tests.support.shell import Shell

UNITS = ROOT / "deploy/systemd"


def test_the_tutorial_ends_with_the_standby_serving(tmp_path):
    need_postgres()
    need_programs("curl")
    with new_postgres() as url, Network(tmp_path) as network:
        hosts = {name: network.add(name) for name in ("hub", "spare", "desk")}
        hosts["desk"].set_names({f"{name}.example.org": host.ip for name, host in hosts.items()})
        reader = Reader("operator.md", hosts, DATABASE_URL=by_socket(url))
        *before, last = reader.steps()
        reader.take(before)
        reader.daemons["hub"].terminate()
        assert reader.daemons["hub"].wait(30) == 0
        reader.take([last])

    def output(words):
        [found] = [step.output for step in reader.done if words in step.command]
        return found

    assert re.findall(r"desk|ada", output("members")) == ["desk"]
    assert "tgdp_coordinator_active 1.0" in output("curl")
    assert "0 of 0 nodes" in last.output


@pytest.fixture
def units(tmp_path):
    """The units, with this tgdp and a folder of the test's in place of the machine's."""
    folder = shutil.copytree(UNITS, tmp_path / "units")
    for unit in folder.glob("*.service"):
        text = unit.read_text().replace("/opt/tgdp/bin", str(Path(sys.executable).parent))
        unit.write_text(text.replace("/var/lib", str(tmp_path)))
    return folder


def complaints(units):
    """systemd only warns of a setting that it does not know, so the exit status is not enough."""
    verify = ["systemd-analyze", "verify", "--man=no", *units.glob("*.service")]
    done = subprocess.run(verify, capture_output=True, text=True, timeout=60)
    return [line for line in done.stderr.splitlines() if "tgdp-" in line or done.returncode]


def test_systemd_accepts_the_units_and_reads_their_drop_in(units):
    need_programs("systemd-analyze")
    assert complaints(units) == []
    with (units / "tgdp-.service.d/common.conf").open("a") as drop_in:
        drop_in.write("ProtectHouse=yes\n")
    assert ["ProtectHouse" in line for line in complaints(units)] == [True, True]


def test_the_units_commands_start_the_daemons_and_a_stop_is_no_failure(units, tmp_path):
    with Site(tmp_path) as site, ExitStack() as stack:
        shell, daemons = Shell(stack, tmp_path), []
        (tmp_path / "tgdp-coordinator").symlink_to("hub")
        for role in ("coordinator", "node"):
            unit = dict(re.findall(r"(\w+)=(.*)", (units / f"tgdp-{role}.service").read_text()))
            if role == "node":
                site.enrol(unit["StateDirectory"])
            assert Path(unit["AssertPathExists"]).exists()
            daemons.append(shell.start(f"{unit['Environment']}; exec {unit['ExecStart']}", STARTED))
        for daemon in daemons:
            daemon.terminate()
        assert [daemon.wait(30) for daemon in daemons] == [0, 0]
