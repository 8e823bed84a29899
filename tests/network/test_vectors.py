from pathlib import Path

import networkx as nx
import numpy as np
import psutil
import pytest

from tests.support.clusters import NO_NOISE, PLENTY, account, start_alone
from tests.support.functions import FAULTS, MARKER
from tgdp import InputError
from tgdp.files import daemon_pid
from tgdp_lab import LocalCluster
from tgdp_node.home import Home

FUNCTIONS = {name: f"tests.support.functions:{name}" for name in ("scaled", "faulty")}
OPEN = {"budget": PLENTY, "gaussian_budget": (PLENTY, 1e-6), "functions": FUNCTIONS}


def ring(**options):
    graph = nx.cycle_graph(4)
    return LocalCluster(graph, {str(n): {"x": [n]} for n in graph}, **OPEN, **options)


@pytest.fixture(scope="module")
def cluster():
    with ring(processes=2) as cluster:
        yield cluster


def scaled_sum(client, weights, **options):
    options = {"clip": 3, "epsilon": NO_NOISE, "delta": 1e-6, **options}
    return client.vector_sum(
        function="scaled", parameters=weights, dimension=weights.size, **options
    )


def check_scaled_sum(client, size, protocol, **options):
    weights = np.zeros(size, np.float32)
    spikes = [0, size // 3, size - 1]
    weights[spikes] = [0.3, -0.3, 0.3]
    result = scaled_sum(client, weights, protocol=protocol, **options)
    errors = result.estimate - 6 * weights
    assert result.participants == 4
    assert np.abs(errors[spikes]).max() < min(1, 10 * result.stderr[0])
    assert 0.5 < errors.std() / result.stderr[0] < 1.05
    return result


@pytest.mark.parametrize("protocol", ["dominating-set", "lp"])
@pytest.mark.parametrize("noise", [{}, {"delta": None, "epsilon": 500}], ids=["l2", "l1"])
def test_an_8_mb_vector(cluster, protocol, noise):
    client = cluster.client()
    result = check_scaled_sum(client, 2_000_001, protocol, **noise)
    client.verify(result.round)
    assert np.array_equal(client.result(result.round).estimate, result.estimate)


def test_ten_million_coordinates_under_the_robust_protocol():
    with ring(tolerate=1, processes=1) as cluster:
        assert check_scaled_sum(cluster.client(), 10_000_000, "lp").protocol == "robust"


def test_one_over_the_limit_is_refused_at_no_cost(cluster):
    before = account(cluster, "0")
    with pytest.raises(InputError, match="10,000,000"):
        scaled_sum(cluster.client(), np.zeros(10_000_001, np.float32))
    assert account(cluster, "0") == before


def test_huge_vectors_are_clipped(cluster):
    result = scaled_sum(cluster.client(), np.array([1e200, 1e200]), clip=1)
    assert result.estimate == pytest.approx([3 / np.sqrt(2)] * 2, abs=0.2)


@pytest.mark.parametrize("fault", range(len(FAULTS)))
def test_a_failing_function_counts_as_zeros_and_only_its_owner_is_told(cluster, fault):
    log = Home(cluster.nodes()["1"]).private_log_path
    options = {"dimension": 2, "clip": 10, "epsilon": NO_NOISE, "timeout": 6}
    result = cluster.client().vector_sum(function="faulty", parameters=[fault], **options)
    assert result.estimate == pytest.approx([5, 5], abs=0.1)
    assert (result.participants, result.absent) == (4, {})
    assert f"round {result.round}: function faulty counts as zeros" in log.read_text()
    assert fault or MARKER in log.read_text()
    others = [path for path in cluster.directory.rglob("*") if path.is_file() and path != log]
    for path in (path for path in others if path.parent.name != "broadcasts"):
        content = path.read_bytes()
        assert MARKER.encode() not in content and b"counts as zeros" not in content, path


def test_a_spinning_function_is_stopped(cluster):
    spin = len(FAULTS) - 1
    options = {"dimension": 2, "clip": 10, "epsilon": 1, "timeout": 4}
    cluster.client().vector_sum(function="faulty", parameters=[spin], **options)
    assert psutil.Process(daemon_pid(cluster.nodes()["1"])).cpu_percent(interval=1) < 10


def peak_growth_of_a_hub(members):
    graph = nx.star_graph(members)
    with LocalCluster(graph, {str(n): {"x": [1]} for n in graph}, processes=1, **OPEN) as cluster:
        hub = cluster.nodes()["0"]
        cluster.down()
        start_alone(cluster, "0")
        before = peak_memory(daemon_pid(hub))
        assert scaled_sum(cluster.client(), np.ones(1_000_000, np.float32)).participants > members
        return peak_memory(daemon_pid(hub)) - before


def peak_memory(pid):
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) << 10


@pytest.mark.skipif(not psutil.LINUX, reason="reads /proc")
def test_an_aggregators_memory_does_not_grow_with_its_members():
    more_shares = 40 * 4_000_000
    assert peak_growth_of_a_hub(48) - peak_growth_of_a_hub(8) < more_shares / 4
