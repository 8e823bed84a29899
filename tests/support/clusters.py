"""Real clusters for tests, and what can be seen of them from outside."""

import os
import signal
import sys
from contextlib import suppress
from pathlib import Path

from tests.support.commands import eventually
from tgdp.files import daemon_pid
from tgdp_lab import LocalCluster
from tgdp_node.account import read_account
from tgdp_node.home import Home

# So much that noise is far below any tolerance in a test of the data path.
NO_NOISE = 10_000
PLENTY = 1e12


def rigged_cluster(*rigs):
    """A LocalCluster whose daemons are the test build of rigged.py."""
    command = (sys.executable, "-P", str(Path(__file__).with_name("rigged.py")), *rigs, "--")
    return type("RiggedCluster", (LocalCluster,), {"command": command})


def own_buckets(graph):
    """Each node holds its own name, so a histogram shows who was counted, and how often."""
    return {str(name): {"bucket": [str(name)]} for name in graph}


def count_buckets(client, names, **options):
    """The result, and the names that it counts, each as often as it counts them."""
    result = client.histogram("bucket", categories=list(names), epsilon=NO_NOISE, **options)
    assert all(abs(count - round(count)) < 0.05 and count > -0.5 for count in result.estimate)
    pairs = zip(result.labels, result.estimate, strict=True)
    return result, sorted(name for name, count in pairs for _ in range(round(count)))


def account(cluster, name):
    return read_account(Home(cluster.nodes()[name]))


def charged_rounds(cluster, name):
    return [entry["round"] for entry in account(cluster, name)["entries"]]


def kill(directory):
    if pid := daemon_pid(directory):
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)
    eventually(lambda: not daemon_pid(directory))


def start_alone(cluster, *names):
    """Starts each of these stopped nodes in a process of its own, then all else that is down."""
    paths = [cluster.nodes()[name] for name in names]
    for path in paths:
        cluster._launch(path.name, ["node", "run", path], {"PYTHONPATH": "."})
    eventually(lambda: all(map(daemon_pid, paths)), 120)
    cluster.up(processes=1)


def online(client):
    return {node.name for node in client.nodes() if node.online}
