"""Training without a network: what it learns, and how much noise it adds."""

import networkx as nx
import numpy as np
import pytest

from tests.learning.cases import EXAMPLES, LINEAR, LOGISTIC, patients, towards_mean
from tgdp import InputError, Training
from tgdp.noise import Randomness
from tgdp_lab import simulate_training

GRAPH = nx.ring_of_cliques(4, 10)
DATA, TEST = patients(2000, 40), patients(500, 1, seed=1)


def simulated(features=None, data=DATA, how=None, graph=GRAPH, **options):
    training = Training.of(features, **{"epsilon": 1, "delta": 1e-6, **options})
    how = {"trials": 1, "rng": Randomness(b"seed"), **(how or {})}
    return simulate_training(training, graph, data, **how)


@pytest.mark.parametrize(("unit", "epsilon"), [("row", 1), ("node", 30)])
def test_the_built_in_models_learn_under_either_unit(unit, epsilon):
    options = {"unit": unit, "epsilon": epsilon, "how": {"test": TEST}}
    assert simulated(LOGISTIC, **options).scores["trust_graph"][0]["accuracy"] > 0.93
    linear = simulated(LINEAR, **options)
    assert linear.scores["no_noise"][0]["rmse"] < 0.2 < linear.scores["trust_graph"][0]["rmse"] < 3
    [model] = linear.models["trust_graph"]
    assert model.examples == pytest.approx(2000 if unit == "row" else 40, rel=0.15)
    assert not model.drowned


@pytest.mark.parametrize(("sick", "clip"), [(11, None), (4, None), (4, 0.8)])
def test_probabilities_are_calibrated_though_clipped_and_with_identical_features(sick, clip):
    columns = {f"c{index}": 1 for index in range(5)}
    features = {**LOGISTIC, "features": {name: {"bounds": [0, 1]} for name in columns}}
    data = {"id": 0, **columns, "sick": ["yes"] * sick + ["no"] * (20 - sick)}
    [model] = simulated(features, data, unit="row", clip=clip, graph=nx.path_graph(2)).models[
        "no_noise"
    ]
    assert model.predict(columns)[0] == pytest.approx(sick / 20, abs=0.02)


def test_labels_that_match_nothing_give_a_finite_model_that_says_so():
    features = {**LOGISTIC, "label": {"column": "sick", "positive": ["Y"], "negative": ["N"]}}
    with pytest.raises(InputError, match="no row of the table has a label"):
        simulated(features)
    simulation = simulated(features, rounds=5, how={"test": {**TEST, "sick": "Y"}})
    [model] = simulation.models["trust_graph"]
    assert model.drowned
    assert np.isfinite(model.weights).all()
    assert simulation.missing == {"x": 0, "kind": 0, "sick": 2000}


def test_federated_averaging_converges_and_keeps_shapes_and_precision():
    initial = [np.full((2, 3), 45, np.float32), np.full(4, 45, np.float32)]
    how = {"functions": {"mean": towards_mean}, "score": lambda model: {"w": model.weights[0]}}
    simulation = simulated(function="mean", initial=initial, clip=30, rounds=3, how=how)
    [model] = simulation.models["no_noise"]
    assert [(a.shape, a.dtype) for a in model.arrays] == [(a.shape, a.dtype) for a in initial]
    assert simulation.scores["no_noise"][0]["w"] == pytest.approx(DATA["dose"].mean(), abs=0.1)


def test_each_kind_of_noise_has_the_scale_that_the_guarantee_needs():
    """Updates of zero leave the weights at the sum of all rounds' noise, over the nodes."""
    size, rounds, rho = 4000, 3, 0.0243559703595  # that of (1, 1e-6)
    how = {"functions": {"zero": lambda _, parameters: 0 * parameters}}
    simulation = simulated(function="zero", initial=np.zeros(size), clip=1, rounds=rounds, how=how)
    for kind, weight in {"central": 1, "trust_graph": 4, "local": 40}.items():
        sigma = 2 * (rounds / (2 * rho)) ** 0.5
        expected = sigma * (weight * rounds) ** 0.5 / 40
        seen = simulation.models[kind][0].weights.std()
        assert seen == pytest.approx(expected, rel=0.04)
        assert seen != pytest.approx(0.9 * expected, rel=0.04)
    assert not simulation.models["no_noise"][0].weights.any()


def test_a_failing_function_is_named_to_whoever_simulates():
    with pytest.raises(InputError, match=r"failed on the 50 rows of '0'.*No column"):
        simulated(
            function="tests.learning.cases:towards_mean",
            data={"id": DATA["id"]},
            initial=[0.0],
            clip=1,
        )


def test_the_adult_example_reaches_84_percent(public_data):
    simulation = simulate_training(
        Training.of(EXAMPLES / "adult.toml", epsilon=1, delta=1e-6, unit="row"),
        public_data / "graphs/email-Eu-core.txt",
        public_data / "tables/adult-train.csv.gz",
        test=public_data / "tables/adult-test.csv.gz",
        trials=1,
        rng=Randomness(b"adult"),
    )
    accuracy = {kind: scores[0]["accuracy"] for kind, scores in simulation.scores.items()}
    assert accuracy["local"] < accuracy["trust_graph"]
    assert accuracy["trust_graph"] >= 0.84
