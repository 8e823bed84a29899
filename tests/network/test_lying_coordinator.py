"""Promises 1 to 5, with real nodes and a coordinator that the test plays."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import networkx as nx
import numpy as np
import pytest

from tests.support.clusters import NO_NOISE, PLENTY, account, charged_rounds, kill
from tests.support.commands import eventually
from tests.support.impostors import ListeningPeer, LyingCoordinator, send_share, spec_for
from tgdp.protocol.spec import derive_contract
from tgdp.queries import Query
from tgdp.weights import FULL_WEIGHT
from tgdp.wire.tls import server_credentials
from tgdp.wire.v1.peer_pb2 import Share
from tgdp.wire.v1.round_pb2 import Senders, Statement
from tgdp_lab import LocalCluster
from tgdp_node.home import Home
from tgdp_node.policy import make_policy

SECRET = 731_942
SUM = Query.of("sum", "x", bounds=(0, 1_000_000), epsilon=1)
HALF = FULL_WEIGHT // 2


@pytest.fixture(scope="module")
def cluster():
    trust = {"ann": ["bob", "cy"], "empty": ["bob"], "odd": ["bob"], "wary": ["ann", "bob", "cy"]}
    graph = nx.DiGraph({**trust, "eve": []})
    data = {
        "ann": {"x": [SECRET]},
        "bob": {"x": [5]},
        "odd": {"x": ["3", "NaN", "inf", "-inf", "1e308", "n/a"]},
    }
    with LocalCluster(graph, data, budget=PLENTY) as cluster:
        wary = Home(cluster.nodes()["wary"])
        wary.change(policy=make_policy(tolerate=1, budget=1.2))
        kill(wary.directory)
        cluster.up()
        yield cluster


@pytest.fixture(scope="module")
def liar(cluster):
    with closing(LyingCoordinator(cluster)) as liar:
        yield liar


def listener(liar, name, **options):
    profile = liar.profiles[name]
    credentials = server_credentials(profile.key, profile.membership.authority.encode())
    return closing(ListeningPeer(credentials, **options))


def restart(cluster, liar, name):
    kill(cluster.nodes()[name])
    del liar.statuses[name]
    cluster._launch(name, ["node", "run", cluster.nodes()[name]], {})
    eventually(lambda: name in liar.statuses)


def prepare_pair(liar, spec, bobs_spec=None):
    """Ann is to send to Bob."""
    bobs = liar.assign("bob", bobs_spec or spec, [liar.receiver("bob")], ["ann", "bob"])
    assert bobs.HasField("ready")
    assert liar.assign("ann", spec, [liar.receiver("bob")]).HasField("ready")


def senders_of(message):
    return set(Statement.FromString(message.broadcast.statement).senders)


def test_a_route_to_a_stranger_is_refused(cluster, liar):
    spec = spec_for(SUM)
    with listener(liar, "eve") as eve:
        answer = liar.assign("ann", spec, [liar.receiver("eve", address=eve.address)])
        liar.commit(spec, "ann")
        liar.wait("ann", spec, "withdrawal")
    assert "not on its trust list" in answer.withdrawal.reason
    assert not eve.requests
    assert spec.round not in charged_rounds(cluster, "ann")


def test_trust_goes_one_way(liar):
    answer = liar.assign("bob", spec_for(SUM), [liar.receiver("ann")])
    assert "not on its trust list" in answer.withdrawal.reason


def test_a_swapped_key_is_refused(liar):
    swapped = liar.receiver("eve", id=liar.profiles["bob"].key.id)
    answer = liar.assign("ann", spec_for(SUM), [swapped])
    assert "not the one that its ID pins" in answer.withdrawal.reason


def test_a_swapped_address_gets_no_byte(liar):
    spec = spec_for(SUM)
    with listener(liar, "eve") as eve, listener(liar, "cy") as cy:
        answer = liar.assign("ann", spec, [liar.receiver("cy", address=eve.address)])
        assert list(answer.ready.unreached) == [liar.profiles["cy"].key.id]
        liar.commit(spec, "ann")
        liar.wait("ann", spec, "committed")
        # The same steps do deliver to the holder of the right key.
        other = spec_for(SUM)
        liar.assign("ann", other, [liar.receiver("cy", address=cy.address)])
        liar.commit(other, "ann")
        eventually(lambda: any(request.share.round == other.round for request in cy.requests))
        liar.finish(spec, "ann")
    assert not eve.requests


@pytest.mark.parametrize(
    ("name", "receivers", "reason"),
    [
        ("ann", [("bob", HALF), ("bob", HALF)], "listed twice"),
        ("ann", [("bob", HALF), ("cy", HALF - 1)], "fall short"),
        ("ann", [], "fall short"),
        ("ann", [("ann", FULL_WEIGHT)], "would not aggregate"),
        ("wary", [("bob", FULL_WEIGHT)], "fall short"),
        ("wary", [("bob", FULL_WEIGHT), ("cy", HALF), ("ann", HALF - 1)], "fall short"),
    ],
)
def test_too_little_noise_is_refused(liar, name, receivers, reason):
    answer = liar.assign(name, spec_for(SUM), [liar.receiver(*to) for to in receivers])
    assert reason in answer.withdrawal.reason


def test_enough_noise_without_the_heaviest_peer_is_accepted(liar):
    receivers = [liar.receiver(name, HALF) for name in ("ann", "bob", "cy")]
    assert liar.assign("wary", spec_for(SUM), receivers).HasField("ready")


@pytest.mark.parametrize(
    ("query", "reason"),
    [
        (Query.of("count", epsilon=1, unit="row"), "does not allow unit row"),
        (Query.of("count", epsilon=1, delta=1e-6), "no Gaussian budget"),
        (Query.of("count", epsilon=1.5), "left, and this needs 1.5"),
        (Query.of("count", epsilon=1, where="y > 1"), "no column 'y'"),
        (
            Query.of("vector-sum", function="os.system", dimension=1, clip=1, epsilon=1),
            "no function",
        ),
    ],
)
def test_the_owners_policy_holds(liar, query, reason):
    answer = liar.assign("wary", spec_for(query), [liar.receiver("wary")], ["wary"])
    assert reason in answer.withdrawal.reason


def test_each_node_parses_the_filter_itself(liar):
    spec = spec_for(Query.of("count", epsilon=1, where="x > 1"))
    spec.query_json = spec.query_json.replace("x > 1", "__import__('os').abort()")
    assert liar.assign("eve", spec, [liar.receiver("eve")], ["eve"]).HasField("withdrawal")


def test_a_dominator_told_a_larger_epsilon_gets_no_value(liar):
    spec = spec_for(SUM)
    prepare_pair(liar, spec, spec_for(SUM.with_epsilon(1000), spec.round))
    liar.commit(spec, "ann", "bob")
    assert "other terms" in liar.wait("ann", spec, "withdrawal").withdrawal.reason
    liar.send("bob", excused=Senders(round=spec.round, ids=[liar.profiles["ann"].key.id]))
    assert senders_of(liar.wait("bob", spec, "broadcast")) == {liar.profiles["bob"].key.id}


def test_a_dominator_told_a_smaller_weight_gets_no_value(liar):
    spec = spec_for(SUM.with_epsilon(0.001))
    liar.assign("ann", spec, [liar.receiver("bob")], ["wary"], weight=1)
    receivers = [liar.receiver("ann"), liar.receiver("cy")]
    assert liar.assign("wary", spec, receivers).HasField("ready")
    liar.commit(spec, "wary")
    assert "less noise" in liar.wait("wary", spec, "withdrawal").withdrawal.reason


def test_asking_twice_gives_the_same_bytes_or_nothing(cluster, liar):
    spec = spec_for(SUM)
    prepare_pair(liar, spec)
    liar.commit(spec, "ann", "bob")
    first = liar.wait("bob", spec, "broadcast")
    assert len(senders_of(first)) == 2

    liar.commit(spec, "ann", "bob")
    assert liar.wait("bob", spec, "broadcast") == first
    restart(cluster, liar, "bob")
    liar.commit(spec, "bob")
    assert liar.wait("bob", spec, "broadcast") == first

    liar.finish(spec, "ann", "bob")
    prepare_pair(liar, spec)
    liar.commit(spec, "ann", "bob")
    for name in ("ann", "bob"):
        assert "before" in liar.wait(name, spec, "withdrawal").withdrawal.reason
        assert charged_rounds(cluster, name).count(spec.round) == 1


def test_a_lost_acknowledgement_and_a_restart_cost_one_charge(cluster, liar):
    spec = spec_for(SUM)
    with listener(liar, "cy", acknowledges=False) as cy:
        receivers = [liar.receiver("cy", address=cy.address)]
        liar.assign("ann", spec, receivers)
        liar.commit(spec, "ann")
        eventually(lambda: sum(request.HasField("share") for request in cy.requests) > 2)
        # Its value has left, so the charge is already on disk.
        assert spec.round in charged_rounds(cluster, "ann")
        restart(cluster, liar, "ann")
        shares = [request.chunk for request in cy.requests if request.HasField("share")]

        liar.assign("ann", spec, receivers)
        liar.commit(spec, "ann")
        assert "before" in liar.wait("ann", spec, "withdrawal").withdrawal.reason
    assert len(set(shares)) == 1
    assert sum(request.HasField("share") for request in cy.requests) == len(shares)
    assert charged_rounds(cluster, "ann").count(spec.round) == 1


def test_a_share_sent_three_times_counts_once(liar):
    spec = spec_for(Query.of("count", epsilon=NO_NOISE))
    contract = derive_contract(spec)
    liar.assign("bob", spec, [liar.receiver("bob")], ["bob", "eve"])
    share = Share(round=spec.round, digest=contract.digest, weight=FULL_WEIGHT)

    def send(name):
        one = np.ones(1, contract.word).tobytes()
        return send_share(liar.profiles[name], liar.receiver("bob"), share, one)

    with ThreadPoolExecutor() as pool:
        assert [*pool.map(send, ["eve", "eve"]), send("eve")] == ["", "", ""]
    assert "not in its assignment" in send("cy")
    liar.commit(spec, "bob")
    assert contract.to_words(liar.wait("bob", spec, "broadcast").chunk).tolist() == [2]


def test_rounds_prepared_together_cannot_overspend(cluster, liar):
    eve = Home(cluster.nodes()["eve"])
    eve.change(policy=make_policy(budget=3))
    restart(cluster, liar, "eve")
    specs = [spec_for(SUM) for _ in range(10)]
    for spec in specs:
        assert liar.assign("eve", spec, [liar.receiver("eve")], ["eve"]).HasField("ready")
    for spec in specs:
        liar.commit(spec, "eve")
    answers = [liar.wait("eve", spec, "broadcast", "withdrawal") for spec in specs]
    assert sum(answer.HasField("broadcast") for answer in answers) == 3
    assert account(cluster, "eve")["spent"] == 3


def test_full_empty_and_unreadable_tables_look_alike(cluster, liar):
    spec = spec_for(Query.of("mean", "x", bounds=(0, 10), where="x > 2", epsilon=1))
    seen = []
    with listener(liar, "bob") as bob:
        for name in ("ann", "empty", "odd"):
            ready = liar.assign(name, spec, [liar.receiver("bob", address=bob.address)])
            liar.commit(spec, name)
            liar.wait(name, spec, "committed")
            eventually(lambda: len(bob.requests) == 2 * (len(seen) + 1))
            status = liar.statuses[name]
            sizes = [(r.share, r.payload_size, r.ByteSize()) for r in bob.requests[-2:]]
            seen.append((ready, sizes, status.capacity, list(status.columns)))
    assert seen[0] == seen[1] == seen[2]
    assert "'n/a' on line 7" in Home(cluster.nodes()["odd"]).private_log_path.read_text()
    assert not any("n/a" in log.read_text() for log in cluster.directory.glob("logs/*"))


def test_no_raw_value_reaches_the_coordinator(liar):
    spec = spec_for(SUM)
    prepare_pair(liar, spec)
    liar.commit(spec, "ann", "bob")
    liar.wait("bob", spec, "broadcast")
    with listener(liar, "cy") as cy:
        other = spec_for(SUM)
        liar.assign("ann", other, [liar.receiver("cy", address=cy.address)])
        liar.commit(other, "ann")
        [encoded] = eventually(lambda: [r.chunk for r in cy.requests if r.chunk])

    everything = b"".join(message.SerializeToString() for message in liar.received)
    assert int.from_bytes(encoded, "little") % SECRET == 0  # this is how the value would look
    for form in (encoded, str(SECRET).encode(), np.float64(SECRET).tobytes()):
        assert form not in everything
