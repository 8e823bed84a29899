"""The paper's error bound over our measured error, on every real graph. Above 1 is better.

    python -m benchmarks.accuracy [GRAPH ...]

The bound is 2 * OPT_LP * (range / epsilon)^2, for the paper's best protocol. Ours is the default
plan. Every node holds the middle of the range, where folding helps least; for the count, every
second node matches. Without arguments, the graphs are those in $TGDP_TEST_DATA/graphs.
"""

import math
import os
import sys
from pathlib import Path

from tgdp.graph import TrustGraph, read_graph
from tgdp.noise import Randomness
from tgdp.planning import plan
from tgdp.queries import Query
from tgdp_lab.simulation import Simulation, simulate

EPSILONS = ("0.1", "0.5", "1", "2", "4", "8")
DRAWS = 10**8  # for each cell of the table, within the limits on trials below
TIME_LIMIT = 10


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


if __name__ == "__main__":
    main()
