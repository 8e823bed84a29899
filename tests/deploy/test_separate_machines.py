"""The tutorial, run as written across network namespaces, and then faults on what it built."""

import json
import random
from collections import Counter
from dataclasses import dataclass, field

import pytest

from tests.deploy.network import Network
from tests.support.commands import eventually
from tests.support.reader import Reader

NODES = ["ada", "bo", "cy"]
PATIENTS = 2000
LONG_NAME = f"{'a' * 50}.{'b' * 37}.example.org"


@dataclass
class Tutorial:
    network: Network
    reader: Reader
    ages: dict = field(default_factory=dict)

    def ask(self, timeout):
        """A mean that is checked against the truth of those who are in it."""
        result = json.loads(
            self.network.hosts["desk"].run(
                "tgdp query mean age --bounds 0 100 --unit row --epsilon 0.5 --profile profile "
                f"--timeout {timeout} --json"
            )
        )
        ages = [age for name in result["included"] for age in self.ages[name]]
        # The noise has a scale of about 0.05, and leaving out a clinic moves the mean by over 3.
        assert result["estimate"] == pytest.approx(sum(ages) / len(ages), abs=1.5)
        return result


@pytest.fixture(scope="module")
def tutorial(tmp_path_factory):
    with Network(tmp_path_factory.mktemp("tutorial")) as network:
        hosts = {name: network.add(name) for name in ["hub", *NODES, "desk"]}
        for host in hosts.values():
            host.set_names({f"{name}.example.org": hosts[name].ip for name in ["hub", "ada", "bo"]})
        followed, rng = Tutorial(network, Reader("separate-machines.md", hosts)), random.Random(1)
        for name, youngest in zip(NODES, (0, 20, 70), strict=True):
            ages = followed.ages[name] = [youngest + rng.randrange(30) for _ in range(PATIENTS)]
            (hosts[name].directory / "patients.csv").write_text("\n".join(map(str, ["age", *ages])))
        with hosts["cy"].firewall("iif eth0 tcp flags & (syn | ack) == syn drop"):
            followed.reader.follow()
            yield followed


def test_the_tutorial_gives_an_answer_in_two_commands_a_node_and_one_a_peer(tutorial):
    for name in NODES:
        used = Counter(step.command.split()[2] for step in tutorial.reader.done if step.on == name)
        assert used == {"init": 1, "run": 1, "trust": 1}
    [first] = json.loads(
        tutorial.network.hosts["desk"].run("tgdp history --profile profile --json")
    )[-1:]
    assert first["round"] in tutorial.reader.done[-1].output
    result = json.loads(
        tutorial.network.hosts["desk"].run(f"tgdp result {first['round']} --profile profile --json")
    )
    assert (sorted(result["included"]), result["noise_weight"]) == (NODES, 1)
    ages = [age for name in NODES for age in tutorial.ages[name]]
    assert result["estimate"] == pytest.approx(sum(ages) / len(ages), abs=1)


def test_a_slow_link_only_delays_the_answer(tutorial):
    with tutorial.network.slow_link("bo", milliseconds=150, jitter=30):
        result = tutorial.ask(timeout=60)
    assert (sorted(result["included"]), result["noise_weight"]) == (NODES, 1)
    assert result["seconds"] > 4 * 0.12  # four crossings at the least: the delay was really there


def test_a_partitioned_node_is_named_and_not_charged_and_comes_back(tutorial):
    cy = tutorial.network.hosts["cy"]

    def charges():
        return len(json.loads(cy.run("tgdp node ledger node --json"))["entries"])

    before = charges()
    with cy.firewall("iif eth0 drop"):
        result = tutorial.ask(timeout=15)
    assert (sorted(result["included"]), list(result["absent"])) == (["ada", "bo"], ["cy"])
    dry_run = "tgdp query count --epsilon 0.1 --dry-run --profile profile --json"
    desk = tutorial.network.hosts["desk"]
    eventually(lambda: json.loads(desk.run(dry_run))["participants"] == 3)
    assert charges() == before


def test_a_node_that_cannot_be_dialled_and_has_not_said_so_still_sends(tutorial):
    """Last, as the coordinator remembers broken links for a while."""
    with tutorial.network.hosts["bo"].firewall("iif eth0 tcp dport 7500 drop"):
        result = tutorial.ask(timeout=15)
    assert (sorted(result["included"]), result["noise_weight"]) == (NODES, 2)


@pytest.mark.parametrize(
    ("hub_host", "node_host"),
    [("[fd77::1]", LONG_NAME), (LONG_NAME, "[fd77::2]")],
    ids=["ip", "dns"],
)
def test_ipv6_long_names_and_forwarded_ports(tmp_path, hub_host, node_host):
    """Both daemons listen on another port than the one that they are dialled on."""
    assert len(LONG_NAME) == 100
    with Network(tmp_path, ipv6=True) as network:
        hub, far = network.add("hub"), network.add("far")
        for host in (hub, far):
            host.set_names({LONG_NAME: hub.ip if hub_host == LONG_NAME else far.ip})
        hub.run(forward({7400: 8400, 7401: 8401}))
        far.run(forward({7500: 8500}))
        hub.run(f"tgdp coordinator init hub --address {hub_host}:7400 --listen [::]:8400")
        hub.start("tgdp coordinator run hub", until="active")
        ada, bo, desk = hub.run(f"python -Pc '{INVITE_THREE}'").split()
        addresses = f"--listen [::]:8500 --advertise {node_host}:7500"
        ada_id = far.run(f"tgdp node init ada --invite {ada} {addresses}").split()[-1]
        hub.run(f"tgdp node init bo --invite {bo}; tgdp node trust bo ada {ada_id}")
        far.start("tgdp node run ada", until="online")
        hub.start("tgdp node run bo", until="online")
        far.run(f"tgdp login desk --invite {desk}")
        result = json.loads(far.run("tgdp query count --epsilon 1 --profile desk --json"))
    assert (result["participants"], result["noise_weight"]) == (2, 1)


INVITE_THREE = """
from coordinator.home import Home
with (home := Home("hub")).roster() as roster:
    for name, role in [("ada", "node"), ("bo", "node"), ("desk", "analyst")]:
        print(home.invite(roster, name, role))
"""


def forward(ports):
    """As a router would, for calls from other hosts and from this one."""
    rules = "; ".join(f"tcp dport {public} redirect to :{own}" for public, own in ports.items())
    local = rules.replace("tcp dport", "fib daddr type local tcp dport")
    arriving = f"chain arriving {{ type nat hook prerouting priority -100; {rules}; }}"
    leaving = f"chain leaving {{ type nat hook output priority -100; {local}; }}"
    return f"nft 'table ip6 router {{ {arriving}; {leaving}; }}'"
