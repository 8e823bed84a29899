"""The parts that only large or hard graphs reach, and the guards."""

import json
import signal
import subprocess
import sys

import networkx as nx
import numpy as np
import psutil
import pytest
from click.testing import CliRunner

from tgdp.errors import InputError
from tgdp.graph import read_graph
from tgdp.planning import DEFAULT_TIME_LIMIT, PROTOCOLS, fractional, highs, plan
from tgdp.planning.clock import Clock
from tgdp.planning.first_order import proven_bound
from tgdp.planning.greedy import greedy_cover
from tgdp.planning.problem import Problem
from tgdp.planning.routes import verify
from tgdp.planning.search import CoverSearch
from tgdp.planning.sparse import ones_matrix, pointers
from tgdp.weights import FULL_WEIGHT
from tgdp_cli.main import main
from tgdp_cli.plan import command


def cover_of(graph):
    return Problem(read_graph(graph), 0, ()).cover


@pytest.mark.parametrize("seconds", [0, 0.3])
@pytest.mark.parametrize("protocol, tolerate", [("dominating-set", 0), ("lp", 0), ("lp", 1)])
def test_a_search_cut_short_gives_a_valid_plan(check_plan, protocol, tolerate, seconds):
    graph = read_graph(nx.random_regular_graph(5, 2000, seed=1))
    found = plan(graph, protocol=protocol, tolerate=tolerate, time_limit=seconds)
    check_plan(found, graph.trust_lists(), dict.fromkeys(graph.names, tolerate))
    assert ("optimal" in found.explain()) == found.optimal


@pytest.mark.parametrize("tolerate", [0, 1])
def test_the_approximation_brackets_the_optimum(monkeypatch, tolerate):
    graph = nx.gnm_random_graph(60, 200, seed=2)
    exact = plan(graph, protocol="lp", tolerate=tolerate)
    monkeypatch.setattr(highs, "solve", lambda *args, **kwargs: highs.Answer())
    monkeypatch.setattr(fractional, "_STEPS", 2000)
    near = plan(graph, protocol="lp", tolerate=tolerate)
    assert 0.99 * exact.noise_weight < near.lower_bound <= exact.noise_weight
    assert exact.lower_bound <= near.noise_weight < 1.02 * exact.noise_weight


def test_a_graph_too_large_for_the_robust_model_gets_a_useful_plan(monkeypatch, check_plan):
    graph = read_graph(nx.barabasi_albert_graph(300, 5, seed=1))
    best = plan(graph, tolerate=1)
    monkeypatch.setattr(fractional, "_ROBUST_ENTRIES_PER_SECOND", 0)
    monkeypatch.setattr(fractional, "_STEPS", 300)
    found = plan(graph, tolerate=1)
    check_plan(found, graph.trust_lists(), dict.fromkeys(graph.names, 1))
    assert 1 < found.lower_bound < best.noise_weight < found.noise_weight < 1.5 * best.noise_weight


def test_any_duals_give_a_true_bound():
    model, rng = highs.cover_model(cover_of(nx.cycle_graph(9))), np.random.default_rng(0)
    bounds = [proven_bound(model, rng.normal(1 / 3, 0.02, 9)) for _ in range(200)]
    assert 2.9 < max(bounds) <= 3


def test_local_search_finds_the_optimum_that_greedy_misses():
    cover = cover_of(nx.grid_2d_graph(12, 12))
    start = greedy_cover(cover)
    search = CoverSearch(cover, start)
    search.run(Clock.start(100), patience=400, target=35)
    assert (cover @ search.best.astype(int)).all()
    assert search.best.sum() == 35 < start.sum()


@pytest.mark.parametrize(
    "weights, routes, fault",
    [
        ([0, 1, 0], [[1], [1], [0]], "not trusted"),
        ([0, 0.5, 0], [[1, 1], [1], [1]], "repeated"),
        ([0, 1 - 2**-16, 0], [[1], [1], [1]], "fall short"),
        ([1, 1, 0], [[1], [1], [1]], "outside its group"),
    ],
)
def test_verification_refuses_a_bad_plan(weights, routes, fault):
    matrix = ones_matrix(pointers(np.array(list(map(len, routes)))), np.concatenate(routes), 3)
    whole = (np.array(weights) * FULL_WEIGHT).astype(int)
    with pytest.raises(AssertionError, match=fault):
        verify(cover_of(nx.path_graph(3)), whole, np.zeros(3, int), matrix)


@pytest.mark.parametrize(
    "wrong",
    [{"protocol": "x"}, {"tolerate": -1}, {"tolerate": {"0": 0.5}}, {"time_limit": float("nan")}],
)
def test_wrong_options(wrong):
    with pytest.raises(InputError):
        plan(nx.path_graph(3), **wrong)


def test_command(tmp_path):
    (path := tmp_path / "edges.csv").write_text("a,b\nc,b\n")
    found = json.loads(CliRunner().invoke(main, ["plan", str(path), "--json"]).stdout)
    assert found.pop("seconds") > 0
    assert found == {
        **{"nodes": 3, "edges": 2, "protocol": "dominating-set", "optimal": True},
        **{"noise_weight": 1, "lower_bound": 1, "packing": 1, "weights": {"b": 1}},
        "routes": {"a": ["b"], "b": ["b"], "c": ["b"]},
    }
    assert "is optimal" in CliRunner().invoke(main, ["plan", str(path)]).stdout
    assert CliRunner().invoke(main, ["plan", str(tmp_path / "missing")]).exit_code == 2
    options = {option.name: option for option in command.params}
    assert options["time_limit"].default == DEFAULT_TIME_LIMIT
    assert tuple(options["protocol"].type.choices) == PROTOCOLS


def test_ctrl_c_stops_the_solver(tmp_path):
    nx.write_edgelist(nx.random_regular_graph(5, 400, seed=1), path := tmp_path / "hard.txt")
    arguments = [sys.executable, "-m", "tgdp_cli", "plan", path, "--time-limit", "200"]
    with psutil.Popen(
        arguments,
        stderr=subprocess.PIPE,
        # A test run in the background inherits an ignored SIGINT.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
    ) as process:
        while not (solvers := [c for c in process.children() if c.cpu_times().user > 0.1]):
            with pytest.raises(psutil.TimeoutExpired):
                process.wait(0.05)
        process.send_signal(signal.SIGINT)
        assert process.wait(30) == 1
        assert b"Traceback" not in process.stderr.read()
    assert not psutil.wait_procs(solvers, timeout=30)[1]


def test_solving_what_binds_matches_the_whole_robust_model(monkeypatch, check_plan):
    graph = read_graph(nx.powerlaw_cluster_graph(150, 4, 0.3, seed=4))
    in_parts = plan(graph, tolerate=2)
    check_plan(in_parts, graph.trust_lists(), dict.fromkeys(graph.names, 2))
    monkeypatch.setattr(fractional, "_SIMPLEX_ENTRIES", 10**6)
    monkeypatch.setattr(highs, "SHORT_SECONDS", 60)
    assert in_parts.optimal
    assert in_parts.lower_bound == pytest.approx(plan(graph, tolerate=2).lower_bound)
