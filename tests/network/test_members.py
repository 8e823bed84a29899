"""Who is in: invites, roles, revoking, trust lists and tables that change while daemons run."""

import stat
from concurrent.futures import ThreadPoolExecutor

import grpc
import networkx as nx
import psutil
import pytest

import tgdp as package
from tests.support.clusters import NO_NOISE, PLENTY, charged_rounds
from tests.support.commands import eventually, tgdp
from tests.support.impostors import coordinator_channel
from tgdp.client import new_round_id
from tgdp.files import daemon_pid
from tgdp.profile import Profile
from tgdp.wire.channels import METADATA, VERSION_KEY
from tgdp.wire.v1.coordinator_pb2 import AttendRequest, Status, SurveyRequest
from tgdp.wire.v1.coordinator_pb2_grpc import CoordinatorServiceStub
from tgdp_lab import LocalCluster
from tgdp_node.home import Home

DATA = {"ann": {"x": [1]}, "bob": {"x": [2]}, "cy": {"x": [4]}, "gone": {"x": [0]}}


@pytest.fixture(scope="module")
def cluster():
    functions = {"slow": "tests.support.functions:slow"}
    graph = nx.empty_graph(DATA)
    with LocalCluster(graph, DATA, budget=PLENTY, functions=functions, processes=1) as cluster:
        yield cluster


def invite(cluster, *options):
    return tgdp("coordinator", "invite", cluster.coordinator, *options).stdout.strip()


def total(cluster):
    return round(cluster.client().sum("x", bounds=(0, 99), epsilon=NO_NOISE).estimate)


def test_a_revoked_member_is_cut_off_on_its_open_connection(cluster, tmp_path):
    package.login(tmp_path, invite(cluster, "eve", "--analyst"))
    with package.connect(tmp_path) as eve:
        assert eve.count(epsilon=1).participants == 4
        tgdp("coordinator", "revoke", cluster.coordinator, "eve")
        tgdp("coordinator", "revoke", cluster.coordinator, "gone")
        for call in (lambda: eve.count(epsilon=1), eve.nodes, eve.history):
            with pytest.raises(package.Refused, match="revoked"):
                call()
    assert cluster.client().count(epsilon=1).included == ["ann", "bob", "cy"]
    eventually(lambda: "revoked" in next(cluster.directory.glob("logs/0*")).read_text())


def test_an_invite_works_once_and_for_its_role_and_expires(cluster, tmp_path):
    once = invite(cluster, "once", "--analyst")
    assert "tgdp login" in tgdp("node", "init", tmp_path / "n", "--invite", once, status=2).stderr
    tgdp("login", tmp_path / "first", "--invite", once)
    expired = invite(cluster, "late", "--analyst", "--hours", 1e-9)
    for refused, status in ((once, 1), (expired, 1), (once[:-3], 2)):
        done = tgdp("login", tmp_path / "second", "--invite", refused, status=status)
        assert "invite" in done.stderr


def test_a_node_cannot_ask_and_an_analyst_cannot_attend(cluster):
    with (
        package.connect(cluster.nodes()["ann"]) as node,
        pytest.raises(package.Refused, match="role"),
    ):
        node.count(epsilon=1)
    with coordinator_channel(Profile(cluster.analyst)) as channel:
        attend = CoordinatorServiceStub(channel).Attend
        with pytest.raises(grpc.RpcError, match="role of node"):
            next(attend(iter([AttendRequest(status=Status())]), metadata=METADATA))


@pytest.mark.parametrize("metadata", [((VERSION_KEY, "2"),), ()])
def test_another_version_is_told_what_to_do(cluster, metadata):
    with coordinator_channel(Profile(cluster.analyst)) as channel:
        survey = CoordinatorServiceStub(channel).Survey
        with pytest.raises(grpc.RpcError, match="upgrade tgdp"):
            survey(SurveyRequest(), metadata=metadata)


def test_only_the_owner_can_read_a_directory(cluster):
    for home in (cluster.nodes()["ann"], cluster.coordinator, cluster.analyst):
        assert stat.S_IMODE(home.stat().st_mode) == 0o700
        assert stat.S_IMODE((home / "key.pem").stat().st_mode) == 0o600


def test_trust_and_untrust_act_at_once(cluster):
    client, nodes = cluster.client(), cluster.nodes()
    alone = client.count(epsilon=1).noise_weight
    tgdp("node", "trust", nodes["ann"], "bob", tgdp("node", "id", nodes["bob"]).stdout.strip())
    assert client.count(epsilon=1).noise_weight == alone - 1
    routes = {node.name: node.receivers for node in client.nodes(with_roles=True)}
    assert (routes["ann"], routes["bob"]) == (["bob"], ["bob"])
    tgdp("node", "untrust", nodes["ann"], "bob")
    result = client.count(epsilon=1)
    assert (result.noise_weight, result.absent) == (alone, {})


def test_a_changed_table_is_picked_up_and_the_ledger_stays(cluster):
    home = Home(cluster.nodes()["cy"])
    table = home.directory / "table.csv"
    assert total(cluster) == 7
    before = charged_rounds(cluster, "cy")
    table.write_text("x\n4\n8\nmany\n")
    eventually(psutil.Process(daemon_pid(home.directory)).children)  # it is read apart
    eventually(lambda: total(cluster) == 15)
    assert charged_rounds(cluster, "cy")[: len(before)] == before
    assert "'many' on line 4" in tgdp("node", "check", home.directory).stdout

    table.unlink()
    eventually(lambda: "as it was last read" in home.private_log_path.read_text())
    assert total(cluster) == 15


def test_an_analyst_who_disconnects_fetches_the_result_later(cluster):
    round_id = new_round_id()
    options = {"function": "slow", "parameters": [2], "dimension": 1, "clip": 99}
    first = cluster.client()
    with ThreadPoolExecutor() as pool:
        asking = pool.submit(first.vector_sum, **options, epsilon=NO_NOISE, round_id=round_id)
        eventually(lambda: round_id in charged_rounds(cluster, "ann"))
        first.close()
        assert asking.exception()
    assert cluster.client().result(round_id).estimate == pytest.approx([14], abs=0.5)
    assert charged_rounds(cluster, "ann").count(round_id) == 1
