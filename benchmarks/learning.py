"""Logistic regression on UCI Adult over email-Eu-core: unit row, (1, 1e-6) in total.

    python -m benchmarks.learning [--trials N] [--only simulated|real]

First it simulates several runs, beside no noise, central DP and local DP. Then it trains once over
1,005 real nodes. The files are those in $TGDP_TEST_DATA. It fails if the accuracy on the test
table, the simulated mean or the real one, is below the target.
"""

import argparse
import os
import sys
import time
from pathlib import Path

from tgdp import Training
from tgdp_lab import LocalCluster, simulate_training
from tgdp_node.account import read_account
from tgdp_node.home import Home

FEATURES = Path(__file__).parents[1] / "examples/adult.toml"
PRIVACY = {"epsilon": 1, "delta": 1e-6, "unit": "row"}
TARGET = 0.84


def simulated(graph: Path, train: Path, test: Path, trials: int) -> float:
    training = Training.of(FEATURES, **PRIVACY)
    simulation = simulate_training(training, graph, train, test=test, trials=trials)
    print(f"Simulated, {trials} trials, noise weight {simulation.plan.noise_weight:g}")
    print(f"{'':12} {'mean':>7} {'worst':>7} {'best':>7} {'log loss':>9}")
    for kind in simulation.scores:
        summary = simulation.summary(kind)
        accuracy = "{mean:7.2%} {min:7.2%} {max:7.2%}".format_map(summary["accuracy"])
        print(f"{kind:12} {accuracy} {summary['log_loss']['mean']:9.3f}", flush=True)
    return simulation.summary("trust_graph")["accuracy"]["mean"]


def real(graph: Path, train: Path, test: Path) -> float:
    """Each node's budget is exactly the training's total."""
    policy = {"gaussian_budget": (PRIVACY["epsilon"], PRIVACY["delta"]), "allow_unit": "row"}
    with LocalCluster(graph, train, processes=2, **policy) as cluster:
        client, began = cluster.client(), time.monotonic()
        model = client.train(FEATURES, timeout=300, **PRIVACY)
        seconds = time.monotonic() - began
        results = [client.result(round_id) for round_id in model.rounds]
        accounts = [read_account(Home(home)) for home in cluster.nodes().values()]
    accuracy = model.score(test)["accuracy"]
    spent = max(account["gaussian"]["epsilon_spent"] for account in accounts)
    print(
        f"Real nodes: {accuracy:.2%} after {len(results)} rounds in {seconds:.0f} s, each with at "
        f"least {min(result.participants for result in results):,} nodes and a noise weight of at "
        f"most {max(result.noise_weight for result in results):g}. "
        f"The ledgers show at most epsilon {spent:.6f}."
    )
    return accuracy


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=20)
    parser.add_argument("--only", choices=["simulated", "real"])
    arguments = parser.parse_args()
    if "TGDP_TEST_DATA" not in os.environ:
        sys.exit("set TGDP_TEST_DATA to the folder of public graphs and tables")
    names = "graphs/email-Eu-core.txt", "tables/adult-train.csv.gz", "tables/adult-test.csv.gz"
    files = [Path(os.environ["TGDP_TEST_DATA"], name) for name in names]
    reached = [] if arguments.only == "real" else [simulated(*files, arguments.trials)]
    reached += [] if arguments.only == "simulated" else [real(*files)]
    if min(reached) < TARGET:
        sys.exit(f"below the target of {TARGET:.0%}")


if __name__ == "__main__":
    main()
