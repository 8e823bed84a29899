import random

import networkx as nx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tgdp.graph import TrustGraph, read_graph
from tgdp.planning import Planner, plan, planner

TRUSTED = read_graph(nx.gnm_random_graph(150, 230, seed=3)).trust_lists()
NAMES = st.sampled_from(sorted(TRUSTED))


def without(gone):
    return TrustGraph.from_lists({v: peers for v, peers in TRUSTED.items() if v not in gone})


def test_only_an_equal_problem_gets_the_same_plan():
    cache = Planner()
    first = cache.plan(without([]))
    hub = next(name for name in first.weights if len(TRUSTED[name]) > 3)
    assert cache.plan(without([]), tolerate=1).protocol == "robust"
    assert cache.plan(without([]), protocol="lp").protocol == "lp"
    closed = cache.plan(without([]), cannot_receive=[hub])
    assert all(name == hub for name, to in closed.routes.items() if hub in to)
    assert cache.plan(without([])) is first


def test_a_plan_cut_short_is_not_kept_when_there_is_more_time():
    cache = Planner()
    assert not cache.plan(without([]), time_limit=0).optimal
    assert cache.plan(without([])).optimal


def test_a_long_run_of_changes_stays_near_the_optimum(monkeypatch, check_plan):
    monkeypatch.setattr(planner, "_QUICK_SECONDS", 60)  # so that load cuts no repair short
    everyone = read_graph(nx.barabasi_albert_graph(600, 2, seed=1)).trust_lists()
    cache, online, rng, repairs = Planner(), set(everyone), random.Random(0), 0
    for _ in range(60):
        online ^= set(rng.sample(sorted(everyone), 2))
        graph = TrustGraph.from_lists({v: peers for v, peers in everyone.items() if v in online})
        found, best = cache.plan(graph), plan(graph)
        check_plan(found, graph.trust_lists())
        assert found.lower_bound <= best.noise_weight <= found.noise_weight
        assert found.noise_weight <= 1.02 * best.noise_weight
        full = cache._full[found.protocol].plan
        full.seconds = 100  # as if it had been slow, and so worth repairing
        repairs += found is not full
    assert 40 < repairs < 59


@pytest.mark.parametrize("protocol, tolerate", [("dominating-set", 0), ("lp", 0), ("lp", 1)])
@settings(max_examples=8)
@given(st.sets(NAMES, max_size=2), st.sets(NAMES, min_size=1, max_size=2))
def test_repairs_are_valid_and_do_not_drift(check_plan, protocol, tolerate, before, after):
    options = {"protocol": protocol, "tolerate": tolerate}
    cache, graph = Planner(), without(after)
    full = cache.plan(without(before), **options)
    full.seconds = 2 * planner._QUICK_SECONDS  # as if it had been slow, and so worth repairing
    repaired, best = cache.plan(graph, **options), plan(graph, **options)
    check_plan(repaired, graph.trust_lists(), dict.fromkeys(graph.names, tolerate))
    assert repaired.lower_bound <= best.noise_weight
    assert repaired.noise_weight <= 1.1 * best.noise_weight
    assert cache._full[full.protocol].plan is full
    assert cache.plan(without(before), **options) is full
