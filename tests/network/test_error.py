"""Repeated real rounds, with seeded generators, have the error that is predicted for them."""

import networkx as nx
import numpy as np
import pytest

from tests.support.clusters import PLENTY, rigged_cluster
from tgdp import Query
from tgdp.noise import Randomness
from tgdp_lab.simulation import simulate

SeededCluster = rigged_cluster("seeded")
ROOKS = nx.convert_node_labels_to_integers(nx.cartesian_product(*[nx.complete_graph(4)] * 2))


def agrees(errors, variance):
    """Whether the errors' mean is 0 and their mean square is `variance`, within 4 sigma."""
    squares, count = np.square(errors), np.size(errors)
    unbiased = abs(np.mean(errors)) < 4 * np.sqrt(variance / count)
    return unbiased and abs(squares.mean() - variance) < 4 * squares.std() / np.sqrt(count)


def test_rounds_agree_with_the_simulation_and_their_intervals_cover():
    graph = nx.ring_of_cliques(3, 3)
    data = {str(n): {"x": [10 * n]} for n in graph}
    query = Query.of("sum", "x", bounds=(0, 100), epsilon=0.5)
    simulated = simulate(query, graph, data, trials=50_000, rng=Randomness(b"1")).to_json()
    with SeededCluster(graph, data, budget=PLENTY, processes=1) as cluster:
        client = cluster.client()
        results = [client.run(query) for _ in range(600)]

    errors = np.array([result.estimate for result in results]) - 360
    assert simulated["truth"] == 360
    assert agrees(errors, simulated["mse"])
    assert not agrees(errors, simulated["mse"] * 2)
    assert not agrees(errors, simulated["mse"] / 2)
    assert simulated["mse"] <= results[0].stderr ** 2 * 1.03
    half_width = results[0].interval[1] - results[0].estimate
    assert 2 * half_width == pytest.approx(simulated["interval_width"])
    assert np.mean(np.abs(errors) <= half_width) >= 0.93
    assert np.mean(np.abs(errors) <= half_width / 2) < 0.93


@pytest.mark.parametrize(
    ("graph", "tolerate", "protocol", "weight"),
    [(ROOKS, 0, "lp", 16 / 7), (nx.complete_graph(6), 2, "robust", 3 / 2)],
    ids=["rooks", "K6"],
)
def test_fractional_weights_give_the_error_of_their_sum(graph, tolerate, protocol, weight):
    """Each of 5,000 empty buckets is an independent sample of a round's noise."""
    data = {str(n): {"x": [0]} for n in graph}
    budgets = {"budget": PLENTY, "gaussian_budget": (PLENTY, 1e-6)}
    with SeededCluster(graph, data, tolerate=tolerate, processes=1, **budgets) as cluster:
        for delta, spread in ((None, 2), (1e-6, 1)):
            result = cluster.client().histogram(
                "x", bounds=(0, 1), bins=5001, epsilon=1, delta=delta, protocol="lp"
            )
            assert (result.protocol, result.participants) == (protocol, len(graph))
            assert result.noise_weight == pytest.approx(weight, abs=1e-3)
            variance, errors = spread * weight * result.noise_scale**2, result.estimate[1:]
            assert agrees(errors, variance)
            assert not agrees(errors, variance * 1.25)
            assert not agrees(errors, variance / 1.25)
            low, high = result.interval[1:].T
            assert np.mean((low <= 0) & (high >= 0)) >= 0.94
