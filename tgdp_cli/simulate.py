"""`tgdp simulate`: measure a query's error on known data."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from tgdp_cli.output import json_option, note, print_json, print_table, progress, say
from tgdp_cli.plan import plan_options
from tgdp_cli.query_options import STATISTICS_HELP, query_options

if TYPE_CHECKING:
    from tgdp.queries import Query
    from tgdp_lab.simulation import Simulation

_FILE = click.Path(path_type=Path)


@click.command(epilog=STATISTICS_HELP)
@query_options
@click.option("--graph", type=_FILE, required=True, metavar="GRAPH", help="Who trusts whom.")
@click.option("--data", type=_FILE, required=True, metavar="TABLE", help="Everyone's rows.")
@click.option("--id-column", default="id", metavar="C", help="Who owns each row: id by default.")
@click.option("--trials", default=2000, show_default=True, metavar="N", help="Rounds to simulate.")
@plan_options
@json_option
def command(query: "Query", graph: Path, data: Path, as_json: bool, **options: Any) -> None:
    """Measure a query's error on your own data, beside local and central DP.

    This runs the real encoders, noise and decoders without a network, and spends no budget.
    What it prints includes the true answer, so it is not private.
    """
    from tgdp_lab.simulation import simulate

    with progress(f"Reading {graph} and {data}") as report:
        simulation = simulate(query, graph, data, progress=report, **options)
    if simulation.strangers:
        note(f"Ids in the table but not the graph, which trust no one: {simulation.strangers:,}")
    for column, rows in simulation.missing.items():
        if rows:
            note(f"Rows without a number in column {column}: {rows:,}")
    if as_json:
        print_json(simulation.to_json())
    else:
        _show(simulation)


def _show(simulation: "Simulation") -> None:
    query, plan = simulation.terms.query, simulation.plan
    privacy = f"epsilon {query.epsilon:g}" + (f", delta {query.delta:g}" if query.delta else "")
    say(f"{query.describe()}; {privacy}, unit {query.unit}")
    say(
        f"{plan.nodes:,} nodes, {plan.protocol} plan of noise weight {plan.noise_weight:g}, "
        f"{simulation.trials:,} trials\n"
    )
    columns = {
        "truth": (simulation.truth, ".6g"),
        "error": (simulation.mse**0.5, ".4g"),
        "local DP": (simulation.baselines["local"] ** 0.5, ".4g"),
        "central DP": (simulation.baselines["central"] ** 0.5, ".4g"),
        "bias": (simulation.bias, "+.2g"),
        "interval width": (simulation.interval_width, ".4g"),
        "coverage": (simulation.coverage, ".1%"),
    }
    labels = simulation.terms.statistic.labels or (query.statistic,)
    cells = [[f"{value:{form}}" for value in values] for values, form in columns.values()]
    cells = [["-" if "nan" in cell else cell for cell in column] for column in cells]
    print_table(["", *columns], zip(labels, *cells, strict=True))
    say(f"\nErrors are root mean squares. Intervals are at {query.confidence * 100:g}% confidence.")
