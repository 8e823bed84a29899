"""Real clusters, from one node to thousands: `python -m benchmarks.scale [PART ...]`.

The graphs and tables are those in $TGDP_TEST_DATA.
"""

import os
import random
import signal
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import psutil

from tgdp.files import daemon_pid
from tgdp_lab import LocalCluster
from tgdp_lab.processes import TGDP

PLENTY = 1e9


def data(name: str) -> Path:
    return Path(os.environ["TGDP_TEST_DATA"], name)


def seconds(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def median_seconds(work: Callable[[], object], repeats: int) -> float:
    return statistics.median(seconds(work) for _ in range(repeats))


def holdings(directory: Path) -> str:
    daemon = psutil.Process(daemon_pid(directory))
    return f"{daemon.memory_info().rss / 1e6:.1f} MB and {daemon.num_fds():,} descriptors"


def kill(directory: Path) -> None:
    os.kill(daemon_pid(directory), signal.SIGKILL)
    while daemon_pid(directory):
        time.sleep(0.01)


def one_node() -> None:
    asking = median_seconds(lambda: subprocess.check_output([*TGDP, "--help"]), 9)
    print(f"tgdp --help: {asking:.2f} s")
    with LocalCluster(nx.empty_graph(1), {"0": {"x": range(100)}}) as cluster:
        [node], starts = cluster.nodes().values(), []
        for _ in range(9):
            kill(node)
            starts.append(seconds(cluster.up))
        time.sleep(1)
        print(f"A node is online in {statistics.median(starts):.2f} s, with {holdings(node)}")


def million_rows() -> None:
    rng, size = np.random.default_rng(0), 1_000_000
    table = pd.DataFrame({"id": 0, "x": rng.random(size), "sex": rng.choice(["F", "M"], size)})
    with LocalCluster(nx.empty_graph(1), table, budget=PLENTY, allow_unit="row") as cluster:
        client, times = cluster.client(), {0: [], 0.5: [], 1: []}
        for _ in range(30):
            for share, taken in times.items():
                options = {"where": f"x < {share} and sex != 'X'", "unit": "row", "epsilon": 1}
                taken.append(client.mean("x", bounds=(0, 1), **options).seconds)
    for share, taken in times.items():
        print(f"A mean of a million rows, {share:.0%} matching: {statistics.median(taken):.4f} s")


def email() -> None:
    files = data("graphs/email-Eu-core.txt"), data("tables/people.csv")
    began = time.perf_counter()
    with LocalCluster(*files, processes=2, budget=PLENTY) as cluster:
        print(f"1,005 nodes are made and online in {time.perf_counter() - began:.1f} s")
        client = cluster.client()

        def ask() -> None:
            assert client.mean("age", bounds=(0, 100), fill=45, epsilon=1).participants == 1005

        print(f"Their first round: {seconds(ask):.2f} s; later: {median_seconds(ask, 9):.2f} s")
        time.sleep(2)
        print(f"After a pause, so that each link is tested again: {seconds(ask):.2f} s")
        kill(cluster.coordinator)
        time.sleep(10)  # until every node is at its longest pause
        print(f"All are back {seconds(cluster.up):.1f} s after the coordinator is started again")


def lastfm() -> None:
    graph = nx.from_pandas_edgelist(
        pd.read_csv(data("graphs/lastfm_asia_edges.csv")), "node_1", "node_2"
    )
    table = pd.read_csv(data("tables/lastfm_asia_target.csv"))
    for size in (762, 7624):
        users = list(nx.bfs_tree(graph, 0))[:size]
        rows, began = table[table["id"].isin(users)], time.perf_counter()
        with LocalCluster(graph.subgraph(users), rows, processes=10, budget=PLENTY) as cluster:
            print(f"{size:,} nodes are made and online in {time.perf_counter() - began:.0f} s")
            histograms(cluster)
            kill(next(iter(cluster.nodes().values())))  # and with it a tenth of the nodes
            histograms(cluster)


def histograms(cluster: LocalCluster) -> None:
    client, countries = cluster.client(), list(range(18))
    results = [client.histogram("target", categories=countries, epsilon=1) for _ in range(4)]
    first, *later = (result.seconds for result in results)
    count = min(result.participants for result in results)
    print(f"  {count:,} answer in {first:.1f} s, and then in {statistics.median(later):.1f} s")
    print(f"  The coordinator holds {holdings(cluster.coordinator)}")


def churn() -> None:
    """Every 50 rounds a node is killed, and every 100 the missing are started again."""
    graph, rng = nx.ring_of_cliques(4, 4), random.Random(0)
    with LocalCluster(graph, {str(n): {"x": [1]} for n in graph}, budget=PLENTY) as cluster:
        client, nodes = cluster.client(), cluster.nodes()
        lasting = {
            "coordinator": cluster.coordinator,
            "node 0": nodes.pop("0"),
            "node 2": nodes.pop("2"),
        }
        for number in range(1, 5001):
            protocol = rng.choice(["dominating-set", "lp"])
            result = client.sum("x", bounds=(0, 1), epsilon=1000, protocol=protocol)
            assert abs(result.estimate - result.participants) < 0.1 and result.participants >= 15
            if number % 100 == 50:
                kill(rng.choice(list(nodes.values())))
            elif number % 100 == 0:
                cluster.up()
            if number in (500, 1000, 2500, 5000):
                held = (f"{name} {holdings(home)}" for name, home in lasting.items())
                print(f"After {number:,} rounds: {'; '.join(held)}")


PARTS = {part.__name__: part for part in (one_node, million_rows, email, lastfm, churn)}

if __name__ == "__main__":
    sys.stdout.reconfigure(line_buffering=True)
    for name in sys.argv[1:] or PARTS:
        PARTS[name]()
