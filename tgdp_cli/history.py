"""`tgdp history`."""

import click

from tgdp_cli.options import profile_option
from tgdp_cli.output import json_option, print_json, print_table


@click.command()
@profile_option
@click.option("--limit", default=20, show_default=True, help="How many rounds to list.")
@json_option
def command(profile: str, limit: int, as_json: bool) -> None:
    """List past rounds, newest first."""
    from tgdp.client import connect
    from tgdp_cli.rendering import brief

    with connect(profile) as client:
        rounds = client.history(limit)
    if as_json:
        print_json([past.to_json() for past in rounds])
        return
    print_table(
        ["round", "started (UTC)", "analyst", "query", "epsilon", "nodes", "answer"],
        [
            (
                past.round,
                f"{past.started:%Y-%m-%d %H:%M:%S}",
                past.analyst,
                past.query.describe(),
                f"{past.query.epsilon:g}"
                + (f" / {past.query.rounds} rounds" * (past.query.rounds > 1)),
                past.participants,
                brief(past.result) if past.result else past.state,
            )
            for past in rounds
        ],
    )
