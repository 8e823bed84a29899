"""Plans against brute force, and against known optima."""

from itertools import combinations

import networkx as nx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import linprog

from tgdp.graph import TrustGraph, read_graph
from tgdp.planning import plan


@st.composite
def networks(draw):
    """Trust lists on both sides of the size where reductions start, and who cannot receive."""
    names = [str(v) for v in range(draw(st.sampled_from([1, 3, 5, 8, 11, 12, 13])))]
    rng = np.random.default_rng(draw(st.integers(0, 10**6)))
    trusts = rng.random((len(names), len(names))) < draw(st.sampled_from([0.1, 0.2, 0.35]))
    if draw(st.booleans()):
        trusts |= trusts.T
    trusted = {v: [u for u in names if trusts[int(v), int(u)] and u != v] for v in names}
    return trusted, draw(st.sets(st.sampled_from(names), max_size=2))


def options(trusted, closed):
    return {v: {v, *peers} - (closed - {v}) for v, peers in trusted.items()}


def subsets(names):
    return (set(some) for size in range(len(names) + 1) for some in combinations(names, size))


@settings(max_examples=120)
@given(networks())
def test_dominating_set_and_packing_match_brute_force(check_plan, network):
    trusted, closed = network
    found = plan(TrustGraph.from_lists(trusted), cannot_receive=closed)
    check_plan(found, trusted, cannot_receive=closed)
    may = options(trusted, closed)
    fewest = next(len(s) for s in subsets(may) if all(s & row for row in may.values()))
    assert found.noise_weight == found.lower_bound == fewest
    assert found.optimal

    def packs(size):
        rows = combinations(may.values(), size)
        return any(sum(map(len, some)) == len(set().union(*some)) for some in rows)

    assert packs(found.packing) and not packs(found.packing + 1)


@settings(max_examples=150)
@given(networks(), st.lists(st.integers(0, 2), min_size=1, max_size=3))
def test_fractional_weights_match_a_row_for_every_corrupt_set(check_plan, network, pattern):
    trusted, closed = network
    tolerate = {v: pattern[int(v) % len(pattern)] for v in trusted}
    graph = TrustGraph.from_lists(trusted)
    found = plan(graph, protocol="lp", tolerate=tolerate, cannot_receive=closed)
    check_plan(found, trusted, tolerate, closed)
    rows = [
        [-(u in may and u not in corrupt) for u in trusted]
        for v, may in options(trusted, closed).items()
        for corrupt in combinations(may - {v}, min(tolerate[v], len(may) - 1))
    ]
    best = linprog(np.ones(len(trusted)), rows, -np.ones(len(rows))).fun
    assert best - 1e-6 <= found.lower_bound <= best + 1e-9
    assert found.noise_weight == pytest.approx(best, abs=3e-4)
    assert found.optimal
    assert found.protocol == ("robust" if any(tolerate.values()) else "lp")


def test_known_graphs():
    rook = nx.cartesian_product(nx.complete_graph(4), nx.complete_graph(4))
    assert (plan(rook).noise_weight, plan(rook).packing) == (4, 1)
    assert plan(rook, protocol="lp").noise_weight == pytest.approx(16 / 7, abs=2e-4)
    assert plan(nx.complete_graph(6), tolerate=2).noise_weight == 1.5
    assert plan(nx.lollipop_graph(5, 2)).noise_weight == 2
    assert plan(nx.grid_2d_graph(8, 8)).lower_bound == 16
    assert plan(nx.Graph()).routes == {}


@pytest.mark.parametrize("protocol", ["dominating-set", "lp"])
def test_a_value_never_goes_against_trust(protocol):
    assert plan(nx.DiGraph([("A", "B")]), protocol=protocol).routes == {"A": ["B"], "B": ["B"]}
    rated = nx.Graph([("A", "B", {"weight": -10})])
    assert plan(rated, protocol=protocol).routes == {"A": ["A"], "B": ["B"]}


def test_auto_takes_the_lower_error():
    assert plan(nx.cycle_graph(5), protocol="auto").protocol == "lp"
    assert plan(nx.cycle_graph(6), protocol="auto").protocol == "dominating-set"
    by_aggregators = plan(nx.cycle_graph(5), protocol="auto", error=lambda p: len(p.weights))
    assert by_aggregators.protocol == "dominating-set"


def test_groups_are_lopsided_for_folding():
    # 0 to 1 to 2 to 3 can be split in halves, but one user alone gains more.
    assert sorted(len(group.members) for group in plan(nx.path_graph(4)).groups()) == [1, 3]


@pytest.mark.parametrize(
    "name, fractional, whole",
    [
        ("email-Eu-core.txt", 127.5, 128),
        ("soc-sign-bitcoinalpha.csv", 1062, 1062),
        ("facebook_combined.txt.gz", 10, 10),
        ("lastfm_asia_edges.csv", 1627.5, 1628),
        ("deezer_europe_edges.csv", 4820.99, 4825),
        ("email-Enron.txt.gz", 3060.67, 3062),
    ],
)
def test_public_graphs(public_data, check_plan, name, fractional, whole):
    graph = read_graph(public_data / "graphs" / name, directed="bitcoin" in name)
    for protocol, weight in (("lp", fractional), ("dominating-set", whole)):
        found = plan(graph, protocol=protocol)
        check_plan(found, graph.trust_lists())
        assert found.optimal and found.noise_weight == pytest.approx(weight, abs=0.01)


@pytest.mark.parametrize(
    "name, weight",
    [
        ("karate.gml", 4),
        ("airlines.graphml", 9),
        ("LesMiserables.gexf", 10),
        ("miserables.json", 10),
        ("chesapeake.mtx", 3),
        ("foodweb-baydry.konect", 3),
    ],
)
def test_public_formats(public_data, name, weight):
    assert plan(public_data / "formats" / name).noise_weight == weight


def test_folding_gain_on_the_email_graph(public_data):
    groups = plan(public_data / "graphs/email-Eu-core.txt").groups()
    sizes = np.array([len(group.members) for group in groups])
    for epsilon, ratio in ((0.1, 1.6), (0.5, 1.25), (1, 1.14)):
        assert 127.5 / (1 - np.exp(-epsilon * sizes / 2) / 2).sum() >= ratio
