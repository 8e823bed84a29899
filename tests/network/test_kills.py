"""SIGKILL and SIGSTOP of a member, an aggregator and the coordinator, at each step of a round."""

import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import networkx as nx
import psutil
import pytest

from tests.faults.kills import run_kills
from tests.support.clusters import (
    PLENTY,
    charged_rounds,
    count_buckets,
    online,
    own_buckets,
    rigged_cluster,
    start_alone,
)
from tests.support.commands import eventually
from tests.support.rigged import STEPS
from tgdp import TgdpError
from tgdp.client import new_round_id
from tgdp.files import daemon_pid

TrappedCluster = rigged_cluster("traps")
SIGNALS = ["SIGKILL", "SIGSTOP"]
TIMEOUT = 12
MEMBER_STEPS = ["prepare", "charge", "encode", "share", "acknowledge"]
HUB_STEPS = ["prepare", "charge", "encode", "collect", "release", "broadcast"]


def spring_traps(cluster, traps, signal_name, protocol):
    """One round in which each victim gets the signal at its own step, and one after they return."""
    nodes, client = cluster.nodes(), cluster.client()
    for name, step in traps.items():
        (nodes[name] / "trap").write_text(f"{step} {signal_name}")
    began = time.monotonic()
    result, counted = count_buckets(client, nodes, timeout=TIMEOUT, protocol=protocol)
    assert time.monotonic() - began < TIMEOUT + 2
    assert not list(cluster.directory.glob("nodes/*/trap")), "a victim never came to its step"
    assert counted == result.included
    assert sorted([*result.included, *result.absent]) == sorted(nodes)
    charges = {name: charged_rounds(cluster, name).count(result.round) for name in nodes}
    assert {charges[name] for name in result.included} == {1}

    if signal_name == "SIGSTOP":
        for name in traps:
            os.kill(daemon_pid(nodes[name]), signal.SIGCONT)
    else:
        start_alone(cluster, *traps)
    assert count_buckets(client, nodes, protocol=protocol)[1] == sorted(nodes)
    assert all(charged_rounds(cluster, name).count(result.round) <= 1 for name in nodes)
    return result, charges


def with_victims(graph, victims):
    cluster = TrappedCluster(graph, own_buckets(graph), budget=PLENTY, processes=1)
    cluster.down()
    start_alone(cluster, *victims)
    return cluster


def test_a_failure_costs_a_member_its_place_and_an_aggregator_only_its_group():
    traps = {f"member {step}": step for step in MEMBER_STEPS}
    stars = {"sound hub": [*traps, "bystander"]}
    for step in HUB_STEPS:
        traps[f"hub {step}"] = step
        stars[f"hub {step}"] = [f"a {step}", f"b {step}"]
    with with_victims(nx.Graph(stars), traps) as cluster:
        for signal_name in SIGNALS:
            result, charges = spring_traps(cluster, traps, signal_name, "dominating-set")
            # A share that has arrived counts, and a hub that never got ready is planned around.
            spared = ["a prepare", "b prepare", "bystander", "member acknowledge", "sound hub"]
            assert result.included == spared
            assert charges["hub prepare"] == charges["member prepare"] == 0
            assert "aggregator hub release dropped out" in result.absent["a release"]


def test_a_lost_share_holder_never_leaves_a_masked_total():
    """In a ring of four every node aggregates, and holds shares of three."""
    rings = [*HUB_STEPS[:3], "release", "broadcast", "sound"]
    graph = nx.union_all(nx.cycle_graph([f"{ring} {n}" for n in range(4)]) for ring in rings)
    traps = {f"{step} 0": step for step in rings[:-1]}
    with with_victims(graph, traps) as cluster:
        for signal_name in SIGNALS:
            result, _ = spring_traps(cluster, traps, signal_name, "lp")
            # Node 2 is the one that sends node 0 no share, so it is safe until they have agreed.
            replanned, sound = ["prepare 1", "prepare 2", "prepare 3"], list(graph)[-4:]
            assert result.included == ["charge 2", "encode 2", *replanned, *sorted(sound)]


@pytest.fixture(scope="module")
def ring():
    graph = nx.cycle_graph(4)
    with TrappedCluster(graph, own_buckets(graph), budget=PLENTY, processes=1) as cluster:
        yield cluster


def is_frozen(directory):
    return psutil.Process(daemon_pid(directory)).status() == psutil.STATUS_STOPPED


@pytest.mark.parametrize("signal_name", SIGNALS)
@pytest.mark.parametrize("step", STEPS["coordinator"])
def test_a_round_outlives_its_coordinator(ring, step, signal_name):
    client, round_id = ring.client(), new_round_id()
    before = charged_rounds(ring, "0")
    (ring.coordinator / "trap").write_text(f"{step} {signal_name}")
    with ThreadPoolExecutor() as pool:
        asking = pool.submit(count_buckets, client, "0123", protocol="lp", round_id=round_id)
        if signal_name == "SIGSTOP":
            eventually(lambda: is_frozen(ring.coordinator))
            os.kill(daemon_pid(ring.coordinator), signal.SIGCONT)
        else:
            eventually(lambda: not daemon_pid(ring.coordinator))
            ring.up()
        assert asking.result()[1] == list("0123")
    assert charged_rounds(ring, "0") == [*before, round_id]
    client.verify(round_id)


def test_a_frozen_coordinator_does_not_hold_the_analyst(ring):
    client = ring.client()
    (ring.coordinator / "trap").write_text("commit SIGSTOP")
    with pytest.raises(TgdpError, match=r"`tgdp result [0-9a-f]{32}` fetches it"):
        client.count(epsilon=1, timeout=2)
    os.kill(daemon_pid(ring.coordinator), signal.SIGCONT)
    eventually(lambda: len(online(client)) == 4)


def test_random_kills():
    assert run_kills(count=4, seed=0).total() == 4
