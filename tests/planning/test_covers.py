"""Merges and cuts, which only graphs beyond the reach of brute force need, against plain HiGHS."""

from itertools import product

import networkx as nx
import numpy as np
import pytest
from scipy.optimize import Bounds, LinearConstraint, milp
from scipy.sparse import csr_array

from tgdp.graph import read_graph
from tgdp.planning import cuts, highs, plan
from tgdp.planning.clock import Clock
from tgdp.planning.merging import Core
from tgdp.planning.problem import Problem


def best_cover(matrix):
    ones = np.ones(matrix.shape[1])
    rows = LinearConstraint(matrix, lb=1)
    return milp(ones, constraints=rows, integrality=ones, bounds=Bounds(0, 1)).x > 0.5


def thin_matrix(seed, rows, columns):
    rng, dense = np.random.default_rng(seed), np.zeros((rows, columns), np.int32)
    for row in dense:
        row[rng.choice(columns, rng.choice([2, 2, 3]), replace=False)] = 1
    return csr_array(dense)


def test_merges_keep_the_optimum():
    settled = 0
    for seed in range(60):
        matrix = thin_matrix(seed, 45 + seed, 40)
        core = Core(matrix, Clock.start(100))
        rest = best_cover(core.matrix) if core.matrix.nnz else np.zeros(0, bool)
        cover = core.expand(rest)
        assert (matrix @ cover.astype(int)).all()
        assert cover.sum() == core.taken + rest.sum() == best_cover(matrix).sum()
        settled += core.taken
    assert settled > 500


def test_no_cut_excludes_a_cover(monkeypatch):
    added, with_rows = [], cuts._with_rows
    monkeypatch.setattr(cuts, "_with_rows", lambda *args: added.append(args) or with_rows(*args))
    every_set = np.array(list(product([0, 1], repeat=11))).T
    checked = 0
    for seed in range(60):
        matrix = thin_matrix(seed, 26, 11)
        covers = every_set[:, (matrix @ every_set).all(axis=0)]
        bound, _ = cuts.tighten(matrix, 100, Clock.start(100))
        assert bound <= covers.sum(axis=0).min()
        while added:
            _, rows, need = added.pop()
            assert (rows @ covers >= need[:, None]).all()
            checked += len(need)
    assert checked > 100


def test_cuts_close_the_gap_of_an_odd_cycle():
    matrix = csr_array(nx.incidence_matrix(nx.cycle_graph(9)).T, dtype=np.int32)
    assert cuts.tighten(matrix, 6, Clock.start(100))[0] > 4.99


@pytest.mark.parametrize("seed", range(4))
def test_medium_graphs_reach_the_optimum_of_the_plain_model(check_plan, seed):
    parts = [nx.gnm_random_graph(260, 480, seed), nx.cycle_graph(100), nx.grid_2d_graph(5, 6)]
    graph = read_graph(nx.disjoint_union_all(parts))
    found = plan(graph, time_limit=300)
    check_plan(found, graph.trust_lists())
    assert found.lower_bound == found.noise_weight == best_cover(Problem(graph, 0, ()).cover).sum()


def test_a_child_solver_answers_and_can_be_given_up():
    model = highs.cover_model(thin_matrix(0, 60, 40))
    answer = highs.solve(model, 300, integer=True)
    assert answer.optimal and round(answer.bound) == best_cover(model.matrix).sum()
    assert highs.solve(model, 300, integer=True, meanwhile=lambda: False) == highs.Answer()
    with pytest.raises(RuntimeError, match="no option"):
        highs.solve(model, 300, integer=True, unheard_of=1)
