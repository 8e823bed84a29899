"""The planner beside HiGHS on the plain model, on public graphs and on a generated one.

    TGDP_TEST_DATA=FOLDER python -m benchmarks.planner [PART ...] [--no-peer]

With no PART, all run, which takes about ten minutes.
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import highspy
import networkx
import numpy as np

from tgdp.graph import TrustGraph, read_graph
from tgdp.planning import Plan, Planner, plan
from tgdp.planning.greedy import greedy_cover
from tgdp.planning.problem import Problem
from tgdp_cli.output import print_table

SOCIAL = [
    "email-Eu-core.txt",
    "soc-sign-bitcoinalpha.csv",
    "facebook_combined.txt.gz",
    "lastfm_asia_edges.csv",
    "deezer_europe_edges.csv",
    "email-Enron.txt.gz",
    "soc-Slashdot0902.txt.gz",
]
HARD_SECONDS = {
    "bremen_subgraph_300.gr": 10,
    "exact_017.gr": 10,
    "exact_001.gr": 10,
    "epinions-8k.txt.gz": 10,
    "heuristic_087.gr.gz": 60,
}
PEER_SECONDS = 40

T = TypeVar("T")


def path_of(name: str) -> Path:
    if "TGDP_TEST_DATA" not in os.environ:
        sys.exit("Set TGDP_TEST_DATA to the folder that holds graphs/.")
    return Path(os.environ["TGDP_TEST_DATA"], "graphs", name)


def load(name: str) -> TrustGraph:
    return read_graph(path_of(name), directed="bitcoin" in name)


def timed(function: Callable[..., T], *args: Any, **kwargs: Any) -> tuple[T, float]:
    started = time.perf_counter()
    return function(*args, **kwargs), time.perf_counter() - started


def plain_highs(graph: TrustGraph, integer: bool = True) -> float:
    """The best weight that HiGHS finds with its defaults, given one row for each user."""
    cover = Problem(graph, 0, ()).cover
    users, ones = graph.nodes, np.ones(graph.nodes)
    highs = highspy.Highs()
    highs.setOptionValue("output_flag", False)
    highs.setOptionValue("time_limit", float(PEER_SECONDS))
    highs.addVars(users, 0 * ones, ones)
    highs.changeColsCost(users, np.arange(users), ones)
    highs.changeColsIntegrality(users, np.arange(users), np.full(users, integer, np.uint8))
    highs.addRows(users, ones, np.inf * ones, cover.nnz, cover.indptr, cover.indices, cover.data)
    highs.run()
    info = highs.getInfo()
    feasible = info.primal_solution_status == highspy.kSolutionStatusFeasible
    return round(float(info.objective_function_value), 2) if feasible else np.nan


def summary(found: Plan) -> list[object]:
    return [round(found.noise_weight, 2), round(found.lower_bound, 2), found.optimal, found.packing]


def beside_highs(limits: dict[str, int], peer: bool, protocol: str = "dominating-set") -> None:
    rows, ours_total, peer_total = [], 0.0, 0.0
    for name, limit in limits.items():
        graph = load(name)
        found, ours = timed(plan, graph, protocol=protocol, time_limit=limit)
        weight, theirs = timed(plain_highs, graph, protocol != "lp") if peer else (np.nan, np.nan)
        rows.append([name, *summary(found), f"{ours:.2f}", weight, f"{theirs:.2f}"])
        ours_total, peer_total = ours_total + ours, peer_total + theirs
    headers = ["graph", "weight", "bound", "optimal", "packing", "s", "HiGHS weight", "HiGHS s"]
    print_table(headers, rows)
    if peer:
        print(f"HiGHS takes {peer_total / ours_total:.1f} times as long in total.")


def social(peer: bool) -> None:
    """Dominating sets of social graphs."""
    beside_highs(dict.fromkeys(SOCIAL, PEER_SECONDS), peer)


def lp(peer: bool) -> None:
    """LP weights of social graphs."""
    beside_highs(dict.fromkeys(SOCIAL, PEER_SECONDS), peer, "lp")


def hard(peer: bool) -> None:
    """Dominating sets of graphs that HiGHS does not finish."""
    beside_highs(HARD_SECONDS, peer)


def robust(peer: bool) -> None:
    """Robust weights with one corrupt peer tolerated, in at most 10 s."""
    plans = {name: plan(load(name), tolerate=1, time_limit=10) for name in SOCIAL}
    rows = [[name, *summary(found), f"{found.seconds:.2f}"] for name, found in plans.items()]
    print_table(["graph", "weight", "bound", "optimal", "packing", "s"], rows)


def known(peer: bool) -> None:
    """Graphs whose weights are known: 4 and 16/7 for the 4x4 rook's graph, 3/2 for K6."""
    rook = networkx.cartesian_product(networkx.complete_graph(4), networkx.complete_graph(4))
    plans = {
        "rook, dominating set": plan(rook),
        "rook, LP": plan(rook, protocol="lp"),
        "K6, tolerating 2": plan(networkx.complete_graph(6), tolerate=2),
    }
    rows = [[name, f"{found.noise_weight:.4f}", found.packing] for name, found in plans.items()]
    print_table(["graph", "weight", "packing"], rows)


def folding(peer: bool) -> None:
    """The LP weight over the weight left after folding, by formula, for mid-range data."""
    epsilons, rows = (0.1, 0.5, 1), []
    for name in SOCIAL:
        graph = load(name)
        sizes = np.array([len(group.members) for group in plan(graph).groups()])
        unfolded = plan(graph, protocol="lp").lower_bound
        ratios = [unfolded / (1 - np.exp(-epsilon * sizes / 2) / 2).sum() for epsilon in epsilons]
        rows.append([name, f"{np.mean(sizes <= 2):.0%}", *(f"{ratio:.3f}" for ratio in ratios)])
    print_table(["graph", "groups of 1 or 2", *(f"epsilon {e}" for e in epsilons)], rows)


def repair(peer: bool) -> None:
    """Planning again after five aggregators leave, by repair and from the start."""
    rows = []
    for name in ("deezer_europe_edges.csv", "exact_017.gr"):
        planner, trusted = Planner(), load(name).trust_lists()
        for gone in list(planner.plan(TrustGraph.from_lists(trusted), time_limit=10).weights)[:5]:
            del trusted[gone]
        graph = TrustGraph.from_lists(trusted)
        row: list[object] = [name]
        for solver in (planner, Planner()):
            found, seconds = timed(solver.plan, graph, time_limit=10)
            row += [found.noise_weight, f"{seconds:.3f}"]
        rows.append(row)
    print_table(["graph", "repaired weight", "s", "fresh weight", "s"], rows)


def reading(peer: bool) -> None:
    """Reading edge lists, beside networkx.read_edgelist."""
    rows = []
    for name in (name for name in SOCIAL if ".txt" in name):
        ours = timed(load, name)[1]
        theirs = timed(networkx.read_edgelist, path_of(name))[1] if peer else np.nan
        rows.append([name, f"{ours:.3f}", f"{theirs:.3f}", f"{theirs / ours:.1f}"])
    print_table(["graph", "s", "networkx s", "ratio"], rows)


def write_social_graph(path: Path, users: int, edges_each: int) -> None:
    """Preferential attachment: each new user links to the ends of earlier edges, drawn at random.

    No user has few links, so unlike a real social graph this one resists the reductions.
    """
    rng = np.random.default_rng(1)
    first = np.repeat(np.arange(users), edges_each)
    copied = rng.integers(0, 2 * edges_each * first.clip(1))  # an even end is `first`
    copied[:edges_each] = 0
    while (pending := np.flatnonzero(copied % 2)).size:
        copied[pending] = copied[copied[pending] // 2]
    names = rng.permutation(users)
    np.savetxt(path, np.column_stack([names[first], names[first[copied // 2]]]), fmt="%d")


def million(peer: bool) -> None:
    """`tgdp plan --json` on a million users and five million edges, beside greedy."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "social.txt")
        write_social_graph(path, 1_000_000, 5)
        command = [sys.executable, "-m", "tgdp_cli", "plan", str(path), "--json"]
        output, seconds = timed(subprocess.check_output, command)
        megabytes = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss // 1024
        found = json.loads(output)
        facts = [[key, found[key]] for key in ("nodes", "edges", "noise_weight", "lower_bound")]
        facts += [["gap", f"{found['noise_weight'] / found['lower_bound'] - 1:.2%}"]]
        facts += [["seconds", f"{seconds:.1f}"], ["peak MB", megabytes]]
        if peer:
            cover = Problem(read_graph(path), 0, ()).cover
            facts.append(["greedy with pruning", greedy_cover(cover).sum()])
    print_table([], facts)


def main() -> None:
    everything = (social, lp, known, robust, folding, repair, reading, hard, million)
    parts = {part.__name__: part for part in everything}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(parts))
    parser.add_argument("--no-peer", action="store_true", help="measure tgdp alone")
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(parts):
        parser.error(f"there is no part {', '.join(unknown)}")
    for name in arguments.parts or parts:
        print(f"\n{parts[name].__doc__}", flush=True)
        parts[name](not arguments.no_peer)


if __name__ == "__main__":
    main()
