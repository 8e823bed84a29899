"""What `tgdp cluster compose` writes. deploy/compose/smoke-test runs it on a real engine."""

import os
import shutil
import subprocess
import sys
import tomllib
import zipfile
from concurrent.futures import ThreadPoolExecutor
from importlib import metadata

import networkx as nx
import pytest
import yaml
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from coordinator.home import Home as CoordinatorHome
from tests.deploy.site import free_address
from tests.support.commands import tgdp
from tests.support.needs import ROOT
from tgdp.errors import InputError
from tgdp.profile import Profile
from tgdp_lab.compose import boot
from tgdp_lab.compose.layout import Mounts
from tgdp_lab.compose.project import MOST_NODES, write_project
from tgdp_lab.population import read_population
from tgdp_lab.processes import TGDP, launch, stop
from tgdp_node.home import Home
from tgdp_node.policy import make_policy
from tgdp_node.trust import read_trust, untrust

EXAMPLE = [
    "--graph",
    ROOT / "deploy/example/trust.txt",
    "--data",
    ROOT / "deploy/example/people.csv",
]
NAMES = ["${HOME}", "a: b #c", "$(id) `id` \"'", "../..", "no", "No", "analyst", "{{ 7 }}", "東京"]


def files(folder):
    return {str(p.relative_to(folder)): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


def mounts_of(project, service):
    listed = yaml.safe_load((project / "compose.yaml").read_text())["services"][service]["volumes"]
    return [(*mount.split(":"), "rw")[:3] for mount in listed]


def test_the_ready_project_is_current(tmp_path):
    (tmp_path / "deploy").mkdir()
    shutil.copy(ROOT / "deploy/Dockerfile", tmp_path / "deploy")
    tgdp("cluster", "compose", tmp_path / "deploy/compose", *EXAMPLE, "--source", tmp_path)
    ready = files(ROOT / "deploy/compose")
    del ready["smoke-test"]
    assert files(tmp_path / "deploy/compose") == ready, "run deploy/write-compose"


def test_the_pins_meet_the_dependencies():
    lines = (ROOT / "deploy/requirements.txt").read_text().splitlines()
    pins = dict(line.split("==") for line in lines if not line.startswith("#"))
    declared = tomllib.loads((ROOT / "pyproject.toml").read_text())
    project, build = declared["project"], declared["build-system"]["requires"]
    for text in [*project["dependencies"], *project["optional-dependencies"]["postgres"], *build]:
        needed = Requirement(text)
        pin = pins.get(canonicalize_name(needed.name))
        assert pin and pin in needed.specifier, f"{text}: run deploy/pin-requirements"


@pytest.fixture
def awkward(tmp_path):
    """Each user trusts the next, and has an age that no other has."""
    graph = nx.path_graph(NAMES, nx.DiGraph)
    rows = {name: {"age": [7700 + number]} for number, name in enumerate(NAMES)}
    write_project(tmp_path / "project", read_population(graph, rows), make_policy(budget="0.3"))
    return tmp_path / "project"


def test_a_container_mounts_only_its_own_rows_key_and_invite(awkward):
    text = (awkward / "compose.yaml").read_text()
    assert "$" not in text
    assert awkward.stat().st_mode & 0o777 == 0o700
    services = list(yaml.safe_load(text)["services"])
    users = {}
    for service in services:
        for source, _, mode in mounts_of(awkward, service):
            users.setdefault(source, {})[service] = mode
    nodes = services[2:]
    for number, node in enumerate(nodes):
        assert users[node] == {node: "rw"}
        assert users[f"./setup/{node}"] == {node: "ro"}
        assert users[f"invite-{node}"] == {"coordinator": "rw", node: "ro"}
        assert users[f"id-{node}"] == {node: "rw"} | dict.fromkeys(nodes[:number][-1:], "ro")
        holders = [
            name for name, held in files(awkward / "setup").items() if b"77%02d" % number in held
        ]
        assert holders == [f"{node}/table.csv"]


def test_containers_set_themselves_up_whatever_the_names_and_keep_later_changes(awkward, tmp_path):
    """Each container is a folder here, and each mount a link."""
    setup = awkward / "setup/coordinator/setup.toml"
    setup.write_text(setup.read_text().replace("coordinator:7400", free_address()))
    containers = {}
    for service in yaml.safe_load((awkward / "compose.yaml").read_text())["services"]:
        containers[service] = Mounts(tmp_path / service)
        for source, target, _ in mounts_of(awkward, service):
            (awkward / source).mkdir(exist_ok=True)
            (link := tmp_path / service / target[1:]).parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to(awkward / source)
    hub, analyst, *nodes = containers.values()

    with ThreadPoolExecutor(len(nodes)) as pool:
        joining = pool.map(boot.set_up_node, nodes)
        boot.set_up_coordinator(hub)
        daemon = launch([*TGDP, "coordinator", "run", hub.home], tmp_path / "log", True, {})
        try:
            boot.set_up_analyst(analyst)
            list(joining)
        finally:
            stop([daemon.process.pid])
            daemon.release()

    homes = [Home(node.home) for node in nodes]
    assert [home.profile().membership.name for home in homes] == NAMES
    assert Profile(analyst.home).membership.name not in NAMES
    for home, peer, name in zip(homes, homes[1:], NAMES[1:], strict=False):
        assert read_trust(home.trust_path) == {name: peer.profile().key.id}
        assert home.config().policy == make_policy(budget="0.3")

    untrust(homes[0].trust_path, NAMES[1])
    boot.set_up_node(nodes[0])
    assert read_trust(homes[0].trust_path) == {}
    with CoordinatorHome(hub.home).roster() as roster:
        roster.revoke(NAMES[0])
        boot.set_up_coordinator(hub)
        with pytest.raises(InputError, match="neither a member nor invited"):
            roster.revoke(NAMES[0])


def test_a_project_written_from_a_wheel_can_build_its_image(tmp_path):
    def build_wheel(source, folder):
        build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder]
        subprocess.run(build, cwd=source, check=True, capture_output=True)
        [wheel] = folder.glob("*.whl")
        return zipfile.ZipFile(wheel)

    with build_wheel(ROOT, tmp_path / "first") as first:
        first.extractall(tmp_path / "site")
    (tmp_path / "site/mine.py").write_text("def f(table, parameters): ...\n")
    (tmp_path / "site/tgdp/marker.py").touch()
    project, environment = tmp_path / "project", {**os.environ, "PYTHONPATH": tmp_path / "site"}
    tgdp("cluster", "compose", project, *EXAMPLE, "--function", "f=mine:f", env=environment)

    build = yaml.safe_load((project / "compose.yaml").read_text())["services"]["coordinator"][
        "build"
    ]
    assert files(project / build["context"] / "deploy") == {
        name: (ROOT / "deploy" / name).read_bytes() for name in ("Dockerfile", "requirements.txt")
    }
    assert files(project / "functions").keys() == {"mine.py"}
    with build_wheel(project / build["context"], tmp_path / "second") as second:
        packaged = {name for name in first.namelist() if "licenses" not in name}
        assert set(second.namelist()) == packaged | {"tgdp/marker.py"}
        scripts = f"tgdp-{metadata.version('tgdp')}.dist-info/entry_points.txt"
        assert second.read(scripts) == (tmp_path / "site" / scripts).read_bytes()


def test_a_source_path_stays_text(tmp_path):
    tree = tmp_path / '${HOME} "a: #b'
    (tree / "deploy").mkdir(parents=True)
    (tree / "deploy/Dockerfile").touch()
    write_project(tmp_path / "project", read_population(nx.path_graph(2)), make_policy(), tree)
    written = yaml.safe_load((tmp_path / "project/compose.yaml").read_text())
    assert written["services"]["coordinator"]["build"]["context"] == '../$${HOME} "a: #b'


@pytest.mark.parametrize(
    ("nodes", "policy", "source", "cause"),
    [
        (MOST_NODES + 1, {}, None, "a Compose network holds"),
        (2, {}, "/", "has no deploy/Dockerfile"),
        (2, {"functions": {"f": "no_such_module:f"}}, None, "cannot load"),
    ],
)
def test_a_refusal_leaves_nothing_behind(tmp_path, nodes, policy, source, cause):
    population = read_population(nx.path_graph(nodes))
    with pytest.raises(InputError, match=cause):
        write_project(tmp_path / "project", population, make_policy(**policy), source)
    assert not any(tmp_path.iterdir())


def test_a_folder_in_use_is_left_alone(tmp_path):
    (tmp_path / "notes").write_text("mine")
    assert "not empty" in tgdp("cluster", "compose", tmp_path, *EXAMPLE, status=2).stderr
    assert files(tmp_path) == {"notes": b"mine"}
