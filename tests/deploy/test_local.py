"""The scripts in deploy/local, run as docs/containers.md shows them."""

import json
import shutil
from contextlib import ExitStack

from tests.support.needs import ROOT
from tests.support.reader import Reader
from tests.support.shell import Shell
from tgdp_lab.cluster import Cluster
from tgdp_node.account import read_account
from tgdp_node.home import Home


def test_the_scripts_start_ask_and_stop_a_cluster_and_start_it_again(tmp_path):
    clone = tmp_path / "a clone"
    shutil.copytree(ROOT / "deploy", clone / "deploy", ignore=shutil.ignore_patterns("cluster"))
    cluster = Cluster(clone / "deploy/local/cluster")
    with ExitStack() as stack:
        stack.callback(cluster.down)
        laptop = Shell(stack, clone)
        laptop.environment |= {"TGDP": "tgdp", "TGDP_CLUSTER": ""}
        reader = Reader("containers.md", {"laptop": laptop})
        reader.follow("A local cluster")
        assert "8 of 8 nodes are online" in reader.done[2].output
        assert not any(node["pid"] for node in cluster.status()["nodes"])
        assert {read_account(Home(node))["remaining"] for node in cluster.nodes().values()} == {18}

        laptop.run("deploy/local/up --processes 1")
        result = json.loads(laptop.run("deploy/local/query count --epsilon 18 --json"))
        assert (result["participants"], result["noise_weight"]) == (8, 2)
        reader.follow("Docker Compose")
        assert (clone / "project/compose.yaml").exists()
