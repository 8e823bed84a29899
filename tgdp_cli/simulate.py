"""`tgdp simulate`: measure a query's error on known data."""

import math
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from tgdp_cli.options import dialect_options
from tgdp_cli.output import json_option, note, print_json, print_table, progress, say
from tgdp_cli.plan import plan_options
from tgdp_cli.query_options import STATISTICS_HELP, query_options
from tgdp_cli.report_file import check_report_path, html_option, write_report

if TYPE_CHECKING:
    from tgdp.queries import Query
    from tgdp_lab.simulation import Simulation

_FILE = click.Path(path_type=Path)
_FORMATS = {
    "truth": ".6g",
    "error": ".4g",
    "local DP": ".4g",
    "central DP": ".4g",
    "bias": "+.2g",
    "interval width": ".4g",
    "coverage": ".1%",
}


@click.command(epilog=STATISTICS_HELP)
@query_options
@click.option("--graph", type=_FILE, required=True, metavar="GRAPH", help="Who trusts whom.")
@click.option("--data", type=_FILE, required=True, metavar="TABLE", help="Everyone's rows.")
@click.option("--id-column", default="id", metavar="C", help="Who owns each row: id by default.")
@dialect_options
@click.option("--trials", default=2000, show_default=True, metavar="N", help="Rounds to simulate.")
@plan_options
@html_option
@json_option
def command(
    query: "Query", graph: Path, data: Path, html: Path | None, as_json: bool, **options: Any
) -> None:
    """Measure a query's error on your own data, beside local and central DP.

    This runs the real encoders, noise and decoders without a network, and spends no budget.
    What it prints includes the true answer, so it is not private.
    """
    from tgdp_lab.simulation import simulate

    check_report_path(html, graph, data)
    with progress(f"Reading {graph} and {data}") as report:
        simulation = simulate(query, graph, data, progress=report, **options)
        if html:
            from tgdp_lab.simulation_report import simulation_report

            write_report(html, simulation_report(simulation))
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
    print_table(
        ["", *_FORMATS],
        [(label, *map(_cell, values, _FORMATS.values())) for label, *values in simulation.rows()],
    )
    say(f"\nErrors are root mean squares. Intervals are at {query.confidence * 100:g}% confidence.")


def _cell(value: float, form: str) -> str:
    return "-" if math.isnan(value) else format(value, form)
