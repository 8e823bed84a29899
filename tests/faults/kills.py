"""Kills real daemons in mid-round, and checks the answers and the ledgers.

python -m tests.faults.kills COUNT [SEED]
"""

import random
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import networkx as nx

from tests.support.clusters import (
    NO_NOISE,
    PLENTY,
    account,
    count_buckets,
    kill,
    own_buckets,
    rigged_cluster,
)
from tests.support.rigged import STEPS
from tgdp.client import new_round_id
from tgdp.connection import Unreachable
from tgdp.errors import NoAnswer
from tgdp.files import daemon_pid

GRAPH = nx.cycle_graph(5)
KILLS_PER_CLUSTER = 20


def run_kills(count, seed):
    """How often each kind of daemon was killed, with each outcome."""
    rng, outcomes = random.Random(seed), Counter()
    for number, first in enumerate(range(0, count, KILLS_PER_CLUSTER)):
        policy = {"budget": PLENTY, "tolerate": number % 2}
        with rigged_cluster("traps")(GRAPH, own_buckets(GRAPH), **policy) as cluster:
            ledgers = {name: [] for name in cluster.nodes()}
            for _ in range(min(KILLS_PER_CLUSTER, count - first)):
                round_id = new_round_id()
                kind, included = kill_during_round(cluster, round_id, rng)
                for name, before in ledgers.items():
                    ledgers[name] = check_ledger(cluster, name, before, round_id, name in included)
                outcomes[kind, f"{len(included)} answered for"] += 1
    return outcomes


def kill_during_round(cluster, round_id, rng):
    """At a step that is picked, or, if the victim does not come to it, at a random moment."""
    kind = rng.choice(["node", "node", "coordinator"])
    victim = rng.choice(list(cluster.nodes().values())) if kind == "node" else cluster.coordinator
    (victim / "trap").write_text(f"{rng.choice(list(STEPS[kind]))} SIGKILL")
    options = {
        "protocol": rng.choice(["dominating-set", "lp"]),
        "round_id": round_id,
        "timeout": 20,
    }
    with cluster.client() as client, ThreadPoolExecutor() as pool:
        asking = pool.submit(count_buckets, client, cluster.nodes(), **options)
        time.sleep(rng.expovariate(1 / 0.05))
        kill(victim)
        (victim / "trap").unlink(missing_ok=True)
        cluster.up()
        assert daemon_pid(victim)
        try:
            result, counted = asking.result()
        except NoAnswer:
            return kind, []
        except Unreachable as error:
            assert not error.maybe_received, round_id
            return kind, []
        assert counted == result.included, round_id
        assert sorted([*counted, *result.absent]) == sorted(cluster.nodes()), round_id
        client.verify(round_id)
    return kind, counted


def check_ledger(cluster, name, before, round_id, was_counted):
    ledger = account(cluster, name)
    rounds = [entry["round"] for entry in ledger["entries"]]
    assert rounds == [*before, round_id] or (rounds == before and not was_counted), round_id
    assert ledger["spent"] == NO_NOISE * len(rounds)
    return rounds


if __name__ == "__main__":
    count, seed = [*map(int, sys.argv[1:]), 0][:2]
    for (kind, outcome), times in sorted(run_kills(count, seed).items()):
        print(f"{times:4} kills of a {kind}: {outcome}")
    print("No wrong answer, and no lost or doubled ledger entry.")
