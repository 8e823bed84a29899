from concurrent.futures import ThreadPoolExecutor

import networkx as nx
import pytest

from tests.support.clusters import account, charged_rounds
from tests.support.commands import tgdp, tgdp_json
from tgdp import Refused
from tgdp_lab import LocalCluster


def star(**policy):
    graph = nx.star_graph(3)
    return LocalCluster(graph, {str(n): {"x": [n]} for n in graph}, processes=2, **policy)


def test_exact_fits_succeed_and_nothing_more_even_after_a_restart():
    with star(budget="0.3") as cluster:
        client = cluster.client()
        for _ in range(3):
            client.count(epsilon=0.1)
        for epsilon in (1e-18, 1e-6):
            with pytest.raises(Refused):
                client.count(epsilon=epsilon)
        cluster.down()
        cluster.up()
        with pytest.raises(Refused, match=r"epsilon 0\.0 left") as refusal:
            client.count(epsilon=0.1)
        assert sorted(refusal.value.absent) == list("0123")
        ledger = tgdp_json("node", "ledger", cluster.nodes()["2"])
        assert (ledger["spent"], ledger["remaining"], len(ledger["entries"])) == (0.3, 0, 3)


def test_ten_queries_at_once_on_a_budget_for_three():
    with star(budget=3) as cluster, ThreadPoolExecutor(10) as pool:
        client = cluster.client()
        asked = [pool.submit(client.count, epsilon=1) for _ in range(10)]
        answered = [future.result() for future in asked if not future.exception()]
        assert [result.participants for result in answered] == [4, 4, 4]
        assert sum(isinstance(future.exception(), Refused) for future in asked) == 7
        for name in "0123":
            assert set(charged_rounds(cluster, name)) == {result.round for result in answered}


def test_the_two_allowances_are_apart_and_the_ledger_names_the_unit():
    with star(budget=1, gaussian_budget=(1, 1e-6), allow_unit="row") as cluster:
        client = cluster.client()
        client.count(epsilon=1, delta=1e-6)
        with pytest.raises(Refused, match="Gaussian budget"):
            client.count(epsilon=0.01, delta=1e-6)
        client.count(epsilon=0.1)
        assert account(cluster, "0")["unit"] == "node"
        client.count(epsilon=0.9, unit="row")

        ledger = account(cluster, "0")
        assert ledger["gaussian"]["epsilon_spent"] == pytest.approx(1, abs=1e-4)
        assert "epsilon 2, delta 0.000001, for each single row" in ledger["guarantee"]
        seen = tgdp_json("status", "--profile", cluster.analyst)["nodes"][0]
        assert (seen["remaining"], seen["gaussian"]) == (0, ledger["gaussian"])


def test_a_node_that_cannot_pay_is_planned_around_and_named():
    with star() as cluster:
        tgdp("node", "set", cluster.nodes()["0"], "--budget", "0.5")
        cluster.down()
        cluster.up()
        done = tgdp("query", "count", "--epsilon", 1, "--profile", cluster.analyst)
        assert "noise weight 3" in done.stdout
        assert "1 absent: 0 (its budget has epsilon 0.5 left, and this needs 1)" in done.stderr
        assert [account(cluster, name)["spent"] for name in "01"] == [0, 1]
