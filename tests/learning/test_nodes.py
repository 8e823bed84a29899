"""Training on real daemons, judged by their ledgers."""

import csv
import json
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import networkx as nx
import numpy as np
import pytest
import tomli_w

from tests.learning.cases import LINEAR, LOGISTIC, patients, python_with
from tests.support.clusters import account, charged_rounds, kill, online
from tests.support.commands import eventually, tgdp, tgdp_json
from tests.test_accounting import ACCOUNTANT
from tgdp import InputError, Refused, RoundFailed, Training, load_model
from tgdp.accounting import epsilon_for
from tgdp_lab import LocalCluster, simulate_training
from tgdp_lab.processes import TGDP

GRAPH, DATA = nx.path_graph(4), patients(400, 4)
NAMES = ["0", "1", "2", "3"]
FAINT_NOISE = {"epsilon": 50_000, "delta": 1e-6}
FUNCTIONS = {"gated": "tests.learning.functions:gated"}
GATED = {"function": "gated", "initial": [0.0, 0.0], "clip": 2, "rounds": 4, **FAINT_NOISE}


@pytest.fixture(scope="module")
def gate(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        path = tmp_path_factory.mktemp("gate") / "closed"
        patch.setenv("TGDP_TEST_GATE", str(path))
        yield path


@pytest.fixture(scope="module")
def cluster(gate):
    policy = {"gaussian_budget": (900_000, 1e-6), "allow_unit": "row", "functions": FUNCTIONS}
    with LocalCluster(GRAPH, DATA, processes=1, **policy) as cluster:
        yield cluster


@pytest.fixture
def charges(cluster):
    """The rounds that every node has paid for since the test began."""
    before = {name: len(charged_rounds(cluster, name)) for name in NAMES}

    def since(name=None):
        ledgers = {name: charged_rounds(cluster, name)[skip:] for name, skip in before.items()}
        assert name or all(ledger == ledgers["0"] for ledger in ledgers.values())
        return ledgers[name or "0"]

    return since


def write_csv(path, columns):
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([columns, *zip(*columns.values(), strict=True)])
    return path


@pytest.mark.parametrize(("features", "unit"), [(LOGISTIC, "row"), (LINEAR, "node")])
def test_real_nodes_train_the_model_that_a_simulation_does(cluster, charges, features, unit):
    options = {"unit": unit, "rounds": 4, "where": "x > -0.5", **FAINT_NOISE}
    seen = []
    model = cluster.client().train(features, progress=seen.append, protocol="lp", **options)
    simulation = simulate_training(Training.of(features, **options), GRAPH, DATA, trials=1)
    expected = simulation.models["no_noise"][0].weights
    assert model.weights == pytest.approx(expected, abs=0.03)
    assert np.abs(expected).max() > 0.2
    assert [len(step.rounds) for step in seen] == [1, 2, 3, 4]
    assert charges() == list(model.rounds)


def test_a_killed_run_resumes_and_pays_for_each_round_once(cluster, charges, gate, tmp_path):
    np.save(tmp_path / "initial.npy", GATED["initial"])
    options = {**GATED, "initial": "initial.npy", "profile": cluster.analyst}
    arguments = ["train", *(f"--{name}={value}" for name, value in options.items())]
    gate.touch()
    with subprocess.Popen([*TGDP, *arguments], cwd=tmp_path, stderr=subprocess.PIPE) as process:
        try:
            eventually(gate.with_suffix(".reached").exists, 120)
        finally:
            process.send_signal(signal.SIGKILL)
        assert b"Round 2 of 4: 4 nodes" in process.communicate()[1]
    eventually(lambda: all(len(charges(name)) == 3 for name in NAMES))
    early = (tmp_path / "model.npz").read_bytes()
    assert len(load_model(tmp_path / "model.npz").rounds) == 2
    gate.unlink()

    resumed = tgdp(*arguments, "--json", cwd=tmp_path)
    assert "Resuming model.npz after 2 of 4" in resumed.stderr
    assert charges() == json.loads(resumed.stdout)["round_ids"]
    model = load_model(tmp_path / "model.npz")
    assert model.weights == pytest.approx([4, 4], abs=0.2)

    # Neither a finished file nor an old copy of it costs anything.
    assert cluster.client().train(checkpoint=tmp_path / "model.npz", **GATED).finished
    (tmp_path / "old.npz").write_bytes(early)
    replayed = cluster.client().train(checkpoint=tmp_path / "old.npz")
    assert replayed.weights.tolist() == model.weights.tolist()
    assert len(charges()) == 4


def test_refusals_spend_nothing_and_leave_no_file(cluster, charges, tmp_path):
    client, path = cluster.client(), tmp_path / "model.npz"
    with pytest.raises(Refused, match="Gaussian budget has rho"):
        client.train(LOGISTIC, epsilon=1_000_000, delta=1e-6, checkpoint=path)
    with pytest.raises(Refused, match="no column 'age'"):
        client.train(
            {**LINEAR, "features": {"age": {"edges": [1]}}}, checkpoint=path, **FAINT_NOISE
        )
    with pytest.raises(InputError, match="no folder"):
        client.train(LOGISTIC, checkpoint=tmp_path / "missing/model.npz", **FAINT_NOISE)
    with pytest.raises(InputError, match="take 4 parameters"):
        client.run(Training.of(LOGISTIC, **FAINT_NOISE).query, parameters=[1, 2])
    assert client.train(LOGISTIC, checkpoint=path, dry_run=True, **FAINT_NOISE).included == NAMES
    assert (charges(), path.exists()) == ([], False)


def test_the_command_trains_scores_and_simulates(cluster, charges, tmp_path):
    (tmp_path / "f.toml").write_text(tomli_w.dumps(LOGISTIC))
    (tmp_path / "graph.txt").write_text("0 1\n1 2\n2 3\n")
    write_csv(tmp_path / "all.csv", DATA)
    write_csv(tmp_path / "test.csv", patients(200, 1, seed=1))
    write_csv(tmp_path / "wrong.csv", {"x": [1], "sick": ["yes"]})
    train = ["train", "f.toml", "--epsilon=20", "--delta=1e-6", "--rounds=8", "--unit=row"]
    real, here = [*train, "--profile", cluster.analyst], {"cwd": tmp_path}

    assert "'kind'" in tgdp(*real, "--test=wrong.csv", status=2, **here).stderr
    assert "4 can pay for the 8 rounds" in tgdp(*real, "--dry-run", **here).stdout
    assert not charges()
    assert "epsilon 20, delta 0.000001 in total" in tgdp(*real, **here).stdout
    facts = tgdp_json("train", "--test=test.csv", **here)
    assert facts["scores"]["accuracy"] > 0.85
    assert (facts["participants"], facts["round_ids"]) == (4, charges())

    simulate = [*train, "--graph=graph.txt", "--data=all.csv", "--test=test.csv"]
    facts = tgdp_json(*simulate, **here)
    assert facts["scores"]["accuracy"]["min"] > 0.85
    assert facts["baselines"].keys() == {"no_noise", "central", "local"}
    assert "local DP" in tgdp(*simulate, "--trials=1", **here).stdout
    assert "--dry-run does not apply" in tgdp(*simulate, "--dry-run", status=2, **here).stderr


def test_an_independent_accountant_confirms_a_trainings_guarantee(cluster):
    python, client = python_with("dp-accounting", "TGDP_TEST_ACCOUNTANT"), cluster.client()
    model = client.train(LOGISTIC, epsilon=1, delta=1e-6, rounds=10, unit="row")
    entries = account(cluster, "0")["entries"]
    paid = [entry["rho"] for entry in entries if entry["round"] in model.rounds]
    [ratio] = {r.noise_scale / r.sensitivity for r in map(client.result, model.rounds)}
    # The ratio alone matters, so a coarser lattice keeps the accountant's tables small.
    cases = [[1, ratio * 20, 20, len(paid)], [1, ratio * 20, 20, len(paid) + 1]]
    output = subprocess.check_output([python, "-c", ACCOUNTANT], input=json.dumps(cases), text=True)
    (by_renyi, by_losses), (with_another_round, _) = json.loads(output)
    assert by_losses <= model.to_json()["epsilon"] == pytest.approx(by_renyi, rel=1e-4)
    assert epsilon_for(Decimal(sum(paid)), Decimal("1e-6")) == pytest.approx(by_renyi, rel=1e-4)
    assert with_another_round > 1.01


def test_budgets_that_would_run_out_refusals_and_failures_on_the_way(gate, tmp_path):
    """Node 1 has spent some of its budget, and node 0 can pay for the training exactly."""
    policy = {"gaussian_budget": (50_000, 1e-6), "functions": FUNCTIONS}
    with LocalCluster(nx.empty_graph(2), **policy) as cluster:
        client, path, homes = cluster.client(), tmp_path / "model.npz", cluster.nodes()

        def stop(name):
            kill(homes[name])
            eventually(lambda: name not in online(client))

        stop("0")
        client.train(**{**GATED, "epsilon": 30_000, "rounds": 1})
        cluster.up()
        with pytest.raises(Refused, match="cannot pay for all 4 rounds: 1 ") as refusal:
            client.train(checkpoint=path, **GATED)
        assert (list(refusal.value.absent), charged_rounds(cluster, "0")) == (["1"], [])

        # Node 1 can pay for one round. In the second, no one is left to ask.
        with pytest.raises(Refused, match="no node can take part"):
            client.train(
                checkpoint=path, allow_dropouts=True, progress=lambda _: stop("0"), **GATED
            )
        cluster.up()

        # Node 0 dies in the third, which it has paid for.
        gate.with_suffix(".reached").unlink(missing_ok=True)
        gate.touch()
        with ThreadPoolExecutor() as pool:
            third = pool.submit(client.train, checkpoint=path)
            eventually(gate.with_suffix(".reached").exists)
            stop("0")
            gate.unlink()
            cluster.up()
            with pytest.raises(RoundFailed):
                third.result()

        model = client.train(checkpoint=path)
        assert (model.lost, list(model.absent)) == (1, ["1"])
        assert charged_rounds(cluster, "0") == list(model.rounds)
        assert model.weights == pytest.approx([3, 3], abs=0.3)
