"""Every statistic over real nodes, under each protocol, from Python and from the command line."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

import networkx as nx
import numpy as np
import pytest

import tgdp as package
from tests.support.clusters import NO_NOISE, PLENTY, account, count_buckets
from tests.support.commands import eventually, tgdp, tgdp_json
from tgdp_lab import LocalCluster

GRAPH = nx.cycle_graph(5)
AGES = np.array([20, 35, 50, 65, 80])
DATA = {
    str(n): {"age": [int(age)] * 2, "sex": ["FM"[n % 2]] * 2, "bucket": [n] * 2}
    for n, age in enumerate(AGES)
}
AGE = {"column": "age", "bounds": (0, 100)}
BY_SEX = {"by": "sex", "groups": ["F", "M"]}
OPEN = {"budget": PLENTY, "gaussian_budget": (PLENTY, 1e-6), "allow_unit": "row", "processes": 1}
WEIGHTS = {"dominating-set": 2, "lp": 5 / 3, "robust": 5 / 2}


@pytest.fixture(scope="module")
def cluster():
    with LocalCluster(GRAPH, DATA, **OPEN) as cluster:
        yield cluster


@pytest.fixture(scope="module", params=list(WEIGHTS))
def ask(request, cluster):
    """Asks under one protocol, and checks that it was the one used."""
    protocol = request.param

    def asking(client):
        def ask(statistic, **options):
            wish = "lp" if protocol == "lp" else "dominating-set"
            result = client.query(statistic, epsilon=NO_NOISE, protocol=wish, **options)
            assert (result.protocol, result.participants) == (protocol, 5)
            assert result.noise_weight == pytest.approx(WEIGHTS[protocol], abs=1e-3)
            client.verify(result.round)
            return result

        return ask

    if protocol == "robust":
        with LocalCluster(GRAPH, DATA, tolerate=1, **OPEN) as robust:
            yield asking(robust.client())
    else:
        yield asking(cluster.client())


@pytest.mark.parametrize("noise", [{}, {"delta": 1e-6}], ids=["pure", "gaussian"])
@pytest.mark.parametrize(
    ("statistic", "options", "truth"),
    [
        ("count", {"where": "age >= 50 and sex == 'F'"}, 2),
        ("count", {"unit": "row", **BY_SEX}, [6, 4]),
        ("sum", {"column": "age", "bounds": (-200, 200)}, 500),
        ("sum", {**AGE, "unit": "row", **BY_SEX}, [300, 200]),
        ("mean", AGE, 50),
        ("mean", {**AGE, "fill": 45}, 50),
        ("mean", {**AGE, "unit": "row", "where": "age > 40"}, 65),
        ("variance", AGE, AGES.var()),
        ("histogram", {**AGE, "bins": 2}, [2, 3]),
        ("histogram", {"column": "sex", "categories": ["M", "F"], "unit": "row"}, [4, 6]),
        ("quantile", {**AGE, "bins": 50}, 51),
        ("vector-sum", {"column": "age,bucket", "clip": 200, "unit": "row"}, [500, 20]),
    ],
)
def test_each_statistic(ask, statistic, options, truth, noise):
    result = ask(statistic, **options, **noise)
    # Eight standard errors: a wrong total is off by far more, and chance never is.
    assert np.all(np.abs(result.estimate - np.array(truth)) <= 8 * result.stderr + 0.01)
    assert np.all(result.stderr < 0.2 * np.abs(truth))


def test_the_command_shows_every_fact(cluster):
    query = ["query", "mean", "age", "--bounds", 0, 100, "--fill", 45, "--epsilon", 1]
    result = tgdp_json(*query, "--profile", cluster.analyst)
    low, high = result.pop("interval")
    assert low <= result.pop("estimate") <= high
    assert result.pop("stderr") > 0 and result.pop("seconds") > 0
    assert result.pop("noise_scale") == pytest.approx(20)
    round_id = result.pop("round")
    assert result == {
        "query": "mean of age, in 0..100, fill 45",
        "confidence": 0.95,
        "epsilon": 1,
        "delta": 0,
        "unit": "node",
        "bounds": [0, 100],
        "sensitivity": 20,
        "mechanism": "staircase",
        "protocol": "dominating-set",
        "noise_weight": 2,
        "participants": 5,
        "included": list("01234"),
        "absent": {},
    }
    shown = tgdp("result", round_id, "--profile", cluster.analyst).stdout
    for fact in ("95% interval", "epsilon 1,", "0 to 100", "sensitivity 20", "5: 0, 1, 2, 3, 4"):
        assert fact in shown
    [latest] = tgdp_json("history", "--limit", 1, "--profile", cluster.analyst)
    assert (latest["round"], latest["analyst"]) == (round_id, "analyst")
    assert round_id in tgdp("history", "--profile", cluster.analyst).stdout
    assert round_id in tgdp("node", "ledger", cluster.nodes()["0"]).stdout
    assert "5 of 5 nodes are online" in tgdp("status", "--profile", cluster.analyst).stdout


def test_several_values_come_beside_labels(cluster):
    query = ["query", "histogram", "sex", "--categories", "F,M", "--epsilon", 1]
    result = tgdp_json(*query, "--profile", cluster.analyst)
    assert result["labels"] == ["F", "M"]
    assert [np.shape(result[key]) for key in ("estimate", "interval", "stderr")] == [
        (2,),
        (2, 2),
        (2,),
    ]


@pytest.mark.parametrize(
    ("options", "named"),
    [
        *((["--bounds", 0, 1, "--epsilon", bad], "epsilon") for bad in ("NaN", "inf", 0, -1)),
        *(
            (["--epsilon", 1, *bad], "bounds")
            for bad in ([], ["--bounds", 5, 1], ["--bounds", 0, 1e308])
        ),
        (["--bounds", 0, 1, "--epsilon", 1, "--timeout", "nan"], "timeout"),
    ],
)
def test_a_wrong_call_is_refused_by_name_at_no_cost(cluster, options, named):
    before = account(cluster, "0")["spent"]
    done = tgdp("query", "sum", "age", *options, "--profile", cluster.analyst, "--json", status=2)
    assert named in done.stderr and not done.stdout
    assert account(cluster, "0")["spent"] == before


def test_a_refusal_says_who_and_why(cluster):
    query = ["query", "count", "--where", "weight > 1", "--epsilon", 1]
    done = tgdp(*query, "--profile", cluster.analyst, status=1)
    assert "0, 1, 2, 3, 4 (its table has no column 'weight')" in done.stderr


def test_a_dry_run_predicts_and_spends_nothing(cluster):
    client, before = cluster.client(), account(cluster, "0")["spent"]
    predicted = client.sum(**AGE, epsilon=0.5, dry_run=True)
    query = ["query", "sum", "age", "--bounds", 0, 100, "--dry-run", "--width", 300]
    narrow = tgdp_json(*query, "--profile", cluster.analyst)
    assert account(cluster, "0")["spent"] == before

    low, high = client.sum(**AGE, epsilon=0.5).interval
    assert predicted.interval_width == pytest.approx(high - low)
    assert predicted.included == list("01234")
    assert 295 < narrow["interval_width"] <= 300 < predicted.interval_width
    assert narrow["epsilon"] > 0.5


def test_auto_takes_the_lower_error(cluster):
    client = cluster.client()
    for noise, best in (({"epsilon": 8}, "dominating-set"), ({"epsilon": 1, "delta": 1e-6}, "lp")):
        results = {
            p: client.sum(**AGE, **noise, protocol=p) for p in ("dominating-set", "lp", "auto")
        }
        assert results["auto"].protocol == best
        assert results["auto"].stderr == min(result.stderr for result in results.values())


def test_the_client_works_inside_an_event_loop(cluster):
    async def notebook_cell():
        with package.connect(cluster.analyst) as client:
            return client.count(epsilon=NO_NOISE).estimate

    assert asyncio.run(notebook_cell()) == pytest.approx(5)


def test_rounds_run_side_by_side(cluster):
    client = cluster.client()

    def count(protocol):
        return count_buckets(client, "01234", protocol=protocol)[1]

    with ThreadPoolExecutor(20) as pool:
        assert list(pool.map(count, ["lp", "dominating-set"] * 20)) == [list("01234")] * 40


def test_asking_again_by_id_pays_nothing(cluster):
    client = cluster.client()
    first = client.sum(**AGE, epsilon=1)
    before = account(cluster, "0")["spent"]
    assert client.sum(**AGE, epsilon=1, round_id=first.round).estimate == first.estimate
    assert account(cluster, "0")["spent"] == before
    with pytest.raises(package.InputError, match="another query"):
        client.count(epsilon=1, round_id=first.round)
    with pytest.raises(package.TgdpError, match="no round has that id"):
        client.result("0" * 32)


def test_members_are_told_the_result(cluster):
    result = cluster.client().count(epsilon=1)
    [log] = cluster.directory.glob("logs/0*")
    told = f"a result was published round='{result.round}' estimate=[{result.estimate}]"
    eventually(lambda: log.read_text().count(told) == 5)
