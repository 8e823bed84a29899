"""`tgdp result`."""

import click

from tgdp_cli.options import profile_option
from tgdp_cli.output import json_option


@click.command()
@click.argument("round_id", metavar="ROUND")
@profile_option
@json_option
def command(round_id: str, profile: str, as_json: bool) -> None:
    """Fetch a round's result by its id, at no cost. A node's directory is a profile too."""
    from tgdp.client import connect
    from tgdp_cli.rendering import show

    with connect(profile) as client:
        show(client.result(round_id), as_json)
