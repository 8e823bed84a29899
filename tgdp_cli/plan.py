"""`tgdp plan`: find who aggregates for whom."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

from tgdp_cli.output import json_option, print_json, progress, say
from tgdp_cli.report_file import check_report_path, html_option, write_report

Command = TypeVar("Command", bound=Callable[..., Any])


def plan_options(command: Command) -> Command:
    """Adds `directed`, `protocol`, `tolerate` and `time_limit`, as `tgdp.plan` takes them."""
    options = [
        click.option(
            "--directed", is_flag=True, help="The first name of an edge trusts the second only."
        ),
        click.option(
            "--protocol",
            type=click.Choice(["dominating-set", "lp", "auto"]),
            default="dominating-set",
            show_default=True,
            help="auto takes whichever has the lower predicted error.",
        ),
        click.option(
            "--tolerate",
            type=click.IntRange(min=0),
            default=0,
            metavar="T",
            help="Keep each user private even if T of the peers that it trusts are corrupt.",
        ),
        click.option(
            "--time-limit",
            type=float,
            default=30.0,
            show_default=True,
            metavar="S",
            help="Take the best plan found after S seconds.",
        ),
    ]
    for option in reversed(options):
        command = option(command)
    return command


@click.command()
@click.argument("graph", type=click.Path(path_type=Path))
@plan_options
@html_option
@json_option
def command(graph: Path, html: Path | None, as_json: bool, **options: Any) -> None:
    """Find who aggregates for whom in a trust graph, and how much noise that takes.

    GRAPH is an edge list, or GraphML, GML, GEXF, node-link JSON, Matrix Market or PACE .gr.
    It may be compressed.
    """
    from tgdp.planning import plan

    check_report_path(html, graph)
    with progress(f"Reading {graph}") as report:
        found = plan(graph, progress=report, **options)
        if html:
            from tgdp.pages.plans import plan_report

            report("Looking for new links")
            write_report(html, plan_report(found, graph.name))
    if as_json:
        print_json(found.to_json())
    else:
        say(found.explain())
