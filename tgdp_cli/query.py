"""`tgdp query`."""

from typing import TYPE_CHECKING, Any

import click

from tgdp_cli.options import profile_option, round_options
from tgdp_cli.output import json_option, note
from tgdp_cli.query_options import STATISTICS_HELP, query_options

if TYPE_CHECKING:
    from tgdp.queries import Query


def _stand_in_for_epsilon(context: click.Context, _: object, width: float | None) -> float | None:
    if width is not None:
        from tgdp.client import PROBING_EPSILON

        context.default_map = {"epsilon": PROBING_EPSILON}
    return width


@click.command(epilog=STATISTICS_HELP)
@query_options
@profile_option
@round_options
@click.option("--dry-run", is_flag=True, help="Predict the interval and who takes part, for free.")
@click.option(
    "--width",
    type=float,
    metavar="W",
    is_eager=True,
    callback=_stand_in_for_epsilon,
    help="With --dry-run: find the smallest epsilon for an interval this wide.",
)
@json_option
def command(
    query: "Query",
    profile: str,
    settings: dict[str, Any],
    dry_run: bool,
    width: float | None,
    as_json: bool,
) -> None:
    """Ask the nodes for a private statistic."""
    from tgdp.client import connect, new_round_id
    from tgdp_cli.rendering import show

    if width is not None and not dry_run:
        raise click.UsageError("--width needs --dry-run")
    with connect(profile) as client:
        if dry_run:
            show(client.predict(query, width=width, **settings), as_json)
            return
        round_id = new_round_id()
        try:
            show(client.run(query, round_id=round_id, **settings), as_json)
        except KeyboardInterrupt:
            note(f"The round goes on without you: `tgdp result {round_id}` fetches it.")
            raise
