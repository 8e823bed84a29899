"""`tgdp cluster`, LocalCluster and `tgdp demo`, as users start and stop them."""

import os
import signal
import subprocess
import sys

import networkx as nx
import pandas as pd
import psutil
import pytest

from tests.support.clusters import NO_NOISE, PLENTY
from tests.support.commands import eventually, tgdp, tgdp_json
from tgdp import InputError
from tgdp.files import daemon_pid
from tgdp_lab import LocalCluster


@pytest.fixture
def folder(tmp_path):
    yield tmp_path / "a cluster"
    if (tmp_path / "a cluster").exists():
        tgdp("cluster", "down", tmp_path / "a cluster")


def is_running(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_up_status_and_down(folder, tmp_path):
    (tmp_path / "trust.csv").write_text("rater,rated,rating\nA,B,-10\nC,B,1\n../D,B,1\n")
    (tmp_path / "rows.csv").write_text("Who;X\nA;1,5\nB;2\nC;4\n007;8\n")
    files = ["--graph", tmp_path / "trust.csv", "--data", tmp_path / "rows.csv"]
    up = tgdp(
        "cluster", "up", folder, *files, "--id-column", "who", "--directed", "--budget", 20_000
    )
    assert "1 ids are not in the graph" in up.stderr
    profile = ["--profile", folder / "analyst"]
    routes = {node["name"]: node["receivers"] for node in tgdp_json("status", *profile)["nodes"]}
    assert routes == {"A": ["A"], "B": ["B"], "C": ["B"], "../D": ["B"], "007": ["007"]}
    ask = ["query", "sum", "x", "--bounds", 0, 10, "--epsilon", NO_NOISE, *profile]
    assert tgdp_json(*ask)["estimate"] == pytest.approx(15.5, abs=0.1)

    status = tgdp_json("cluster", "status", folder)
    pids = [status["coordinator"]["pid"], *(node["pid"] for node in status["nodes"])]
    assert len(set(pids)) == 6
    victim = next(node for node in status["nodes"] if node["name"] == "C")
    os.kill(victim["pid"], signal.SIGKILL)
    eventually(lambda: not is_running(victim["pid"]))
    after = tgdp_json("cluster", "status", folder)["nodes"]
    assert [node["name"] for node in after if not node["online"]] == ["C"]

    tgdp("cluster", "up", folder)
    assert tgdp_json("node", "ledger", victim["dir"])["spent"] == NO_NOISE
    assert tgdp_json(*ask)["participants"] == 5
    assert "left" in tgdp(*ask, status=1).stderr
    pids += [node["pid"] for node in tgdp_json("cluster", "status", folder)["nodes"]]
    os.kill(pids[1], signal.SIGSTOP)
    tgdp("cluster", "down", folder)
    assert not any(map(is_running, pids))
    assert "cannot reach the coordinator" in tgdp(*ask, status=1).stderr


def test_1005_nodes_answer_with_noise_weight_128(folder, public_data):
    graph, table = public_data / "graphs/email-Eu-core.txt", public_data / "tables/people.csv"
    tgdp("cluster", "up", folder, "--graph", graph, "--data", table, "--processes", 2)
    query = ["mean", "age", "--bounds", 0, 100, "--fill", 45, "--epsilon", 1]
    result = tgdp_json("query", *query, "--profile", folder / "analyst")
    assert (result["participants"], result["noise_weight"]) == (1005, 128)
    assert abs(result["estimate"] - 44.798) < 8 * result["stderr"] < 14


def test_a_cluster_ends_with_a_program_that_is_killed(folder):
    script = f"""if True:
        import networkx, tgdp_lab
        cluster = tgdp_lab.LocalCluster(networkx.path_graph(2), directory={str(folder)!r})
        input("ready\\n")
    """
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script], **pipes) as program:
        assert program.stdout.readline() == b"ready\n"
        daemons = psutil.Process(program.pid).children()
        program.kill()
    assert len(daemons) == 3
    eventually(lambda: not any(is_running(daemon.pid) for daemon in daemons))


def test_a_refused_cluster_leaves_nothing(folder):
    with pytest.raises(InputError, match="id"):
        LocalCluster(nx.path_graph(2), {"nobody": {"x": [1]}}, directory=folder)
    assert not folder.exists()


def test_totals_at_the_edge_of_a_word():
    frame = pd.DataFrame({"id": range(3), "big": 2**62, "zero": 0})
    with LocalCluster(nx.path_graph(3), frame, budget=PLENTY, processes=1) as cluster:
        client = cluster.client()
        big = client.sum("big", bounds=(0, 2**62), epsilon=NO_NOISE)
        assert big.estimate == pytest.approx(3 * 2**62, rel=0.01)
        zeros = client.histogram("zero", bounds=(0, 1), bins=200, epsilon=1, protocol="lp")
        assert -100 < zeros.estimate.min() < 0


def test_a_node_loads_no_solver_and_no_table_library():
    heavy = {"highspy", "scipy", "networkx", "pandas", "pyarrow", "sqlalchemy", "jinja2"}
    with LocalCluster(nx.path_graph(2), {"0": {"x": [1]}}) as cluster:
        cluster.client().mean("x", bounds=(0, 1), where="x > 0", epsilon=1)
        maps = psutil.Process(daemon_pid(cluster.nodes()["0"])).memory_maps()
    folders = {part for mapped in maps for part in mapped.path.split("/")}
    assert "numpy" in folders and not heavy & folders
    script = "import sys, tgdp_cli.node, tgdp_node.daemon; print(*sys.modules)"
    assert not heavy & set(
        subprocess.check_output([sys.executable, "-c", script], text=True).split()
    )
