"""deploy/kubernetes, applied as docs/containers.md says. `.ci/kubernetes` runs this file."""

import json
import shlex

import pytest

from tests.deploy.kubernetes.control_plane import start_control_plane
from tests.deploy.kubernetes.kubelet import Pod, get
from tests.deploy.network import Network
from tests.store.databases import by_socket, need_postgres, new_postgres
from tests.support.commands import eventually
from tests.support.needs import ROOT
from tests.support.reader import Reader

# Each Service's name leads straight to the host of its first pod.
NAMES = {"tgdp-coordinator.hub": "hub", "tgdp-node.ada": "ada"}


class Admin:
    """The reader's machine. `kubectl exec` needs a kubelet, so it goes to the stand-in."""

    def __init__(self, network):
        hosts = {name: network.add(name) for name in ("admin", "hub", "ada", "first", "second")}
        for host in hosts.values():
            host.set_names({name: hosts[target].ip for name, target in NAMES.items()})
        self._hosts, self._pods, self.host = hosts, {}, hosts["admin"]
        (self.host.directory / "deploy").symlink_to(ROOT / "deploy")
        start_control_plane(self.host)

    def run(self, script):
        *_, command = script.splitlines()
        if not command.startswith("kubectl exec"):
            return self.host.run(script)
        _, _, _, namespace, name, _, *words = shlex.split(command)
        return self._pods[namespace, name].execute(words)

    def start_pod(self, namespace, name, host):
        pod = self._pods[namespace, name] = Pod(self.host, namespace, name, self._hosts[host])
        service = get(self.host, namespace, f"service/{name.rpartition('-')[0]}")["spec"]
        assert service["selector"].items() <= pod.labels.items()
        assert {port["targetPort"] for port in service["ports"]} == pod.ports
        pod.start()
        return pod


@pytest.fixture(scope="module")
def admin(tmp_path_factory):
    with Network(tmp_path_factory.mktemp("kubernetes")) as network:
        yield Admin(network)


def test_a_coordinator_and_a_node_answer_and_keep_their_state_over_a_restart(admin):
    (admin.host.directory / "patients.csv").write_text("age\n30\n")
    reader = Reader("containers.md", {"admin": admin})
    steps = reader.steps("A coordinator and a node")
    reader.take(steps[:2])
    hub = admin.start_pod("hub", "tgdp-coordinator-0", "hub")
    reader.take(steps[2:-1])
    ada = admin.start_pod("ada", "tgdp-node-0", "ada")
    reader.take(steps[-1:])
    assert "tgdp-node.ada:7500" in steps[-1].output

    invite = hub.execute(["tgdp", "coordinator", "invite", "/var/lib/tgdp/home", "a", "--analyst"])
    admin.run(f"tgdp login profile --invite {invite.strip()}")
    ask = "tgdp query count --epsilon 6 --profile profile --json"
    assert json.loads(admin.run(ask))["included"] == ["ada"]

    admin.run("kubectl delete secret tgdp-invite --namespace ada")
    for pod in (ada, hub):
        pod.stop()
    for pod in (hub, ada):
        assert not pod.is_ready()
        pod.start()
        assert pod.is_ready()
    assert "budget" in admin.host.run(f"{ask} 2>&1", status=1)


def test_only_the_active_one_of_two_coordinators_is_ready(admin):
    need_postgres()
    with new_postgres() as url:
        reader = Reader("containers.md", {"admin": admin}, DATABASE_URL=by_socket(url))
        reader.follow("With a standby")
        first = admin.start_pod("pair", "tgdp-coordinator-0", "first")
        second = admin.start_pod("pair", "tgdp-coordinator-1", "second")
        assert (first.is_ready(), second.is_ready()) == (True, False)
        first.stop()
        eventually(second.is_ready)
        first.start()
        assert not first.is_ready()


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        ("s/readinessProbe/readyProbe/", "unknown field"),
        ("s/runAsNonRoot: true/runAsNonRoot: false/", "runAsNonRoot"),
    ],
)
def test_the_server_would_object_to_a_wrong_manifest(admin, change, complaint):
    answer = admin.run(
        f"kubectl kustomize deploy/kubernetes/node | sed '{change}' |"
        " kubectl create --dry-run=server --warnings-as-errors -f - 2>&1 && echo accepted || true"
    )
    assert complaint in answer
    assert "accepted" not in answer
