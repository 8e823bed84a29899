"""Checking the system from outside: recomputing results, and bounding epsilon from below."""

import sqlite3
from contextlib import closing

import networkx as nx
import numpy as np
import pytest
from scipy.stats import binomtest

from tests.support.clusters import PLENTY, rigged_cluster
from tests.support.commands import tgdp, tgdp_json
from tgdp.audit import NotVerified
from tgdp.protocol.spec import derive_contract
from tgdp.wire.v1.round_pb2 import Groups, Outcome
from tgdp_lab import LocalCluster

ROUNDS = 400
SECRET = 731_942


@pytest.fixture(scope="module")
def cluster():
    graph = nx.cycle_graph(5)
    with LocalCluster(
        graph, {str(n): {"x": [SECRET]} for n in graph}, budget=99, processes=1
    ) as made:
        yield made


def ask(cluster, **options):
    return cluster.client().sum("x", bounds=(0, 1e6), epsilon=1, **options)


def test_any_member_can_verify(cluster):
    round_id = ask(cluster, protocol="lp").round
    assert "follows from 5 signed" in tgdp("verify", round_id, "--profile", cluster.analyst).stdout
    assert tgdp_json("verify", round_id, "--profile", cluster.nodes()["3"])["includes_this_node"]


def _drop_a_broadcast(row):
    """And edit the routes to match, so that only the signed weights can tell."""
    [group] = row["groups"].groups
    gone = group.members[-1].id
    del group.broadcasts[-1]
    row["words"] = row["words"][:-8]
    for member in group.members:
        member.receivers[:] = [receiver for receiver in member.receivers if receiver != gone]


@pytest.mark.parametrize(
    ("tamper", "found"),
    [
        (lambda row: row.update(estimate=np.float64(1).tobytes()), "estimate does not follow"),
        (lambda row: row["outcome"].interval.__setitem__(0, 1), "interval does not follow"),
        (lambda row: row["outcome"].included.pop(), "not those that were summed"),
        (
            lambda row: row.update(words=bytes(8) + row["words"][8:]),
            "not the ones that were signed",
        ),
        (lambda row: row["groups"].groups[0].broadcasts[0].ClearField("signature"), "signature"),
        (lambda row: row["groups"].groups[0].broadcasts.pop(), "sender lists"),
        (_drop_a_broadcast, "lacks some of its broadcasts"),
    ],
)
def test_a_forged_result_is_caught(cluster, tamper, found):
    round_id = ask(cluster, protocol="lp").round
    with closing(sqlite3.connect(cluster.coordinator / "store.sqlite")) as db, db:
        select = "SELECT outcome, estimate, groups, words FROM rounds WHERE id = ?"
        outcome, estimate, groups, words = db.execute(select, [round_id]).fetchone()
        row = {"outcome": Outcome.FromString(outcome), "groups": Groups.FromString(groups)}
        row |= {"estimate": estimate, "words": words}
        tamper(row)
        for column, value in row.items():
            stored = value if isinstance(value, bytes) else value.SerializeToString()
            db.execute(f"UPDATE rounds SET {column} = ? WHERE id = ?", [stored, round_id])
    with pytest.raises(NotVerified, match=found):
        cluster.client().verify(round_id)


def test_the_coordinator_stores_and_logs_no_raw_value(cluster):
    result = ask(cluster)
    ask(cluster, protocol="lp")
    (published, _), (_, words) = cluster.client()._fetch(result.round, with_evidence=True)
    encoded = np.int64(SECRET * derive_contract(published.outcome.spec).terms.steps // 10**6)
    files = [*cluster.coordinator.rglob("*"), *cluster.directory.glob("logs/*")]
    held = b"".join(path.read_bytes() for path in files if path.is_file())
    assert bytes(words) in held
    for form in (encoded.tobytes(), str(SECRET).encode(), np.float64(SECRET).tobytes()):
        assert form not in held


def outsiders_view(cluster, protocol, value):
    """Each round's broadcasts; and all else that was published, which must never vary."""
    client, numbers, rest = cluster.client(), [], set()
    for _ in range(ROUNDS):
        # The two filters make the first node's input 1 and 0, with all else the same.
        result = client.count(where=f"x == {value}", epsilon=1, protocol=protocol)
        (published, _), (evidence, words) = client._fetch(result.round, with_evidence=True)
        numbers.append(np.frombuffer(words, "<i8"))
        members = [member for group in evidence.evidence.groups for member in group.members]
        for member in members:
            member.ClearField("attempt")  # the coordinator's own clock
        outcome = published.outcome
        rest.add(repr((outcome.included, outcome.absent, outcome.shapes, members, len(words))))
    return np.array(numbers), rest


def epsilon_at_least(rigs, graph, protocol):
    """A lower bound that holds with 99.8% confidence, by Clopper and Pearson."""
    data = {str(n): {"x": [1 if n == 0 else 0]} for n in graph}
    with rigged_cluster("seeded", *rigs)(graph, data, budget=PLENTY, processes=1) as cluster:
        (with_it, rest), (without, other_rest) = (
            outsiders_view(cluster, protocol, x) for x in (1, 2)
        )
    assert len(rest | other_rest) == 1
    # The best test of a view uses the sum of its broadcasts: the shares mask all else.
    hits, false_hits = (int((view.sum(axis=1) >= 1).sum()) for view in (with_it, without))
    least = binomtest(hits, ROUNDS).proportion_ci(0.998).low
    most = binomtest(false_hits, ROUNDS).proportion_ci(0.998).high
    return np.log(least / most)


@pytest.mark.parametrize(
    ("graph", "protocol"), [(nx.star_graph([1, 0, 2]), "dominating-set"), (nx.cycle_graph(4), "lp")]
)
def test_a_black_box_audit_passes_the_product_and_catches_half_the_noise(graph, protocol):
    assert 0.3 < epsilon_at_least([], graph, protocol) <= 1
    assert epsilon_at_least(["half-noise"], graph, protocol) > 1
