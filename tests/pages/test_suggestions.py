from itertools import combinations

import networkx as nx
import pytest

import tgdp
from tgdp.suggestions import MOST_LINKS, suggest_links

PATIENT = 600


def domination_number(graph):
    return next(
        size
        for size in range(len(graph) + 1)
        for chosen in map(set, combinations(graph, size))
        if all(user in chosen or chosen & set(graph[user]) for user in graph)
    )


def named(graph):
    return nx.relabel_nodes(graph, str)


def check(graph, plan, suggestions, tolerate=0):
    """Each plan must protect everyone with only the links suggested so far."""
    graph, before = graph.copy(), plan.noise_weight
    for suggestion in suggestions:
        assert 0 < len(suggestion.links) <= MOST_LINKS
        for link in suggestion.links:
            assert not graph.has_edge(*link)
            graph.add_edge(*link)
        weights = suggestion.plan.weights
        for user in graph:
            peers = sorted((weights.get(peer, 0) for peer in graph[user]), reverse=True)
            assert weights.get(user, 0) + sum(peers[tolerate:]) >= 1
        assert 0 < suggestion.gain == before - sum(weights.values())
        before -= suggestion.gain
    return graph


@pytest.mark.parametrize("directed", [False, True])
def test_a_single_link_is_found_whenever_one_helps(directed):
    helped = 0
    for seed in range(25):
        graph = named(nx.gnp_random_graph(8, 0.3, seed, directed))
        plan, least = tgdp.plan(graph), domination_number(graph)
        found = suggest_links(plan, most=1, time_limit=PATIENT)
        linked = check(graph, plan, found)
        helps = any(
            domination_number(nx.compose(graph, type(graph)([link]))) < least
            for link in nx.non_edges(graph)
        )
        assert helps == bool(found and len(found[0].links) == 1)
        assert domination_number(linked) == least - len(found)
        helped += helps
    assert 5 < helped < 25


def test_a_fractional_gain_is_the_largest_of_any_link():
    graph = named(nx.petersen_graph())
    graph.remove_edges_from([("0", "1"), ("2", "7")])
    plan = tgdp.plan(graph, protocol="lp")
    [found] = suggest_links(plan, most=1, time_limit=PATIENT)
    least = min(
        tgdp.plan(nx.Graph([*graph.edges, link]), protocol="lp").noise_weight
        for link in nx.non_edges(graph)
    )
    assert 0.01 < found.gain < 0.9
    assert found.plan.noise_weight == pytest.approx(least, abs=0.01)


@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize("options", [{}, {"protocol": "lp"}, {"tolerate": 1}, {"tolerate": 2}])
def test_planning_again_confirms_the_gains_on_a_larger_graph(options, directed):
    graph = named(nx.gnp_random_graph(70, 0.04, 1, directed))
    plan = tgdp.plan(graph, **options)
    found = suggest_links(plan)
    assert len(found) == 5
    again = tgdp.plan(check(graph, plan, found, options.get("tolerate", 0)), **options)
    assert found[-1].plan.lower_bound <= again.noise_weight <= found[-1].plan.noise_weight + 0.01


def test_links_that_help_only_together_come_together():
    graph = named(nx.disjoint_union(nx.star_graph(50), nx.path_graph(2)))
    [found] = suggest_links(tgdp.plan(graph))
    assert set(found.links) == {("51", "0"), ("52", "0")}


def test_a_link_goes_to_an_aggregator_that_a_peer_trusts():
    graph = nx.DiGraph([(f"a{n}", "large") for n in range(50)])
    graph.add_edges_from([("b", "near"), ("c", "near"), ("alone", "b"), ("near", "a0")])
    assert suggest_links(tgdp.plan(graph))[0].links == (("alone", "near"),)


def test_no_link_goes_to_a_node_that_cannot_receive():
    plan = tgdp.plan(nx.empty_graph("abc", nx.DiGraph), cannot_receive="ab")
    assert {link for found in suggest_links(plan) for link in found.links} == {
        ("a", "c"),
        ("b", "c"),
    }


@pytest.mark.parametrize("graph", [nx.Graph(), nx.empty_graph(1), nx.star_graph(5)])
def test_nothing_beats_central_dp(graph):
    assert suggest_links(tgdp.plan(graph)) == []
