"""`tgdp login`."""

import click

from tgdp_cli.options import directory_argument, invite_option
from tgdp_cli.output import say


@click.command()
@directory_argument
@invite_option
def command(directory: str, invite: str) -> None:
    """Make an analyst's profile in DIR from an invite."""
    from tgdp.profile import login

    name = login(directory, invite).membership.name
    say(f"Enrolled as the analyst {name}. Ask with: tgdp query ... --profile {directory}")
