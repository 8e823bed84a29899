"""The paper's error bound over our measured error, on every real graph. Above 1 is better.

    python -m benchmarks.accuracy [GRAPH ...]

The bound is 2 * OPT_LP * (range / epsilon)^2, for the paper's best protocol. Ours is the default
plan. Every node holds the middle of the range, where folding helps least; for the count, every
second node matches. Without arguments, the graphs are those in $TGDP_TEST_DATA/graphs.

Then it times the encoders beside the same arithmetic in plain numpy, which is not private.
"""

import math
import os
import sys
import timeit
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

from tgdp.graph import TrustGraph, read_graph
from tgdp.noise import Randomness
from tgdp.planning import plan
from tgdp.queries import Query, derive_terms, encode, encode_vector
from tgdp.tables import Table
from tgdp_lab.simulation import Simulation, simulate

EPSILONS = ("0.1", "0.5", "1", "2", "4", "8")
DRAWS = 10**8  # for each cell of the table, within the limits on trials below
TIME_LIMIT = 10
MILLION = 1_000_000


def measure(graph: TrustGraph, lp_bound: float) -> list[Simulation]:
    """A sum at each epsilon, then a count at epsilon 1."""
    data = {"id": graph.names, "half": 0.5, "odd": [user % 2 for user in range(graph.nodes)]}
    trials = min(max(int(DRAWS / lp_bound), 2_000), 100_000)

    def run(query: Query) -> Simulation:
        rng = Randomness(query.statistic.encode())
        return simulate(query, graph, data, trials=trials, rng=rng, time_limit=TIME_LIMIT)

    first = run(Query.of("sum", "half", bounds=(0, 1), epsilon=EPSILONS[0]))
    count = run(Query.of("count", where="odd == 1", epsilon=1))
    return [first, *map(first.at_epsilon, EPSILONS[1:]), count]


def report(path: Path) -> None:
    graph = read_graph(path, directed="bitcoin" in path.name)
    # A proven lower bound on OPT_LP, so an unfinished solve can only understate the ratios.
    lp_bound = plan(graph, protocol="lp", time_limit=TIME_LIMIT).lower_bound
    runs = measure(graph, lp_bound)
    ratios = [2 * lp_bound / float(run.terms.query.epsilon) ** 2 / run.mse[0] for run in runs]
    bias = max(abs(run.bias[0]) / math.sqrt(run.mse[0] / run.trials) for run in runs)
    cells = [
        path.name,
        f"{lp_bound:,.1f}",
        f"{runs[0].plan.noise_weight:,.0f}",
        *(f"{ratio:.2f}" for ratio in ratios),
        f"{bias:.1f}",
        f"{min(run.coverage[0] for run in runs):.1%}",
        f"{runs[0].trials:,}",
    ]
    print("|", " | ".join(cells), "|", flush=True)


def compare(name: str, ours: Callable[[], object], plain: Callable[[], object]) -> None:
    first, second = (1000 * min(timeit.repeat(run, number=1, repeat=15)) for run in (ours, plain))
    print(f"| {name} | {first:.2f} | {second:.2f} | {first / second:.1f} |", flush=True)


def time_encoders() -> None:
    print("\n| Encoder | Ours, ms | Plain numpy, ms | Ratio |\n|---|---|---|---|")
    rng, (ages, draws) = Randomness(), np.random.default_rng(0).integers(0, 100, (2, MILLION))
    table = Table.from_columns({"age": ages, "draw": draws})

    def plain_mean(percent: int) -> object:
        return np.clip(ages[draws < percent], 0, 100).mean()

    for percent in (1, 50, 100):
        query = Query.of("mean", "age", bounds=(0, 100), where=f"draw < {percent}", epsilon=1)
        ours = partial(encode, derive_terms(query, 1, MILLION), table, rng)
        compare(f"Mean of a million rows, {percent}% matching", ours, partial(plain_mean, percent))
    query = Query.of("vector-sum", function="f", dimension=MILLION, clip=1, epsilon=1, delta=1e-6)
    update = np.random.default_rng(0).standard_normal(MILLION, np.float32)
    compare(
        "A million floats, clipped and rounded",
        partial(encode_vector, derive_terms(query, 16, 0), update, rng),
        lambda: np.rint(update * (2**20 / np.linalg.norm(update))).astype(np.int32),
    )


def main() -> None:
    paths = [Path(name) for name in sys.argv[1:]]
    if not paths and "TGDP_TEST_DATA" not in os.environ:
        sys.exit("Name some graph files, or set TGDP_TEST_DATA to a folder that holds graphs/.")
    headers = ["Graph", "OPT_LP, at least", "Noise weight", *(f"Sum, {e}" for e in EPSILONS)]
    headers += ["Count, 1", "Largest bias, in standard errors", "Least coverage", "Trials"]
    print("|", " | ".join(headers), "|")
    print("|---" * len(headers) + "|")
    for path in paths or sorted(Path(os.environ["TGDP_TEST_DATA"], "graphs").iterdir()):
        report(path)
    time_encoders()


if __name__ == "__main__":
    main()
