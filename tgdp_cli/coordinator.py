"""`tgdp coordinator`."""

from typing import TYPE_CHECKING

import click

from tgdp_cli.options import daemon_options, directory_argument
from tgdp_cli.output import json_option, print_json, print_table, say

if TYPE_CHECKING:
    from tgdp.wire.addresses import Address


@click.group()
def command() -> None:
    """Set up and run a coordinator."""


@command.command()
@directory_argument
@click.option(
    "--address",
    "addresses",
    required=True,
    multiple=True,
    metavar="HOST:PORT",
    help="Where members dial; enrolment takes the next port. Repeat it for a standby.",
)
@click.option("--listen", metavar="HOST:PORT", help="[default: that port, on every interface]")
@click.option(
    "--database",
    default="",
    metavar="URL",
    envvar="TGDP_DATABASE",
    help="postgresql://USER@HOST/NAME. [default: SQLite, in DIR]",
)
def init(directory: str, addresses: tuple[str, ...], listen: str | None, database: str) -> None:
    """Make a coordinator's keys and store in DIR."""
    from coordinator.home import create_coordinator

    create_coordinator(directory, addresses, listen, database)
    say(f"Made a coordinator. Start it with: tgdp coordinator run {directory}")


@command.command()
@directory_argument
@click.argument("name")
@click.option("--analyst", is_flag=True, help="Invite someone who asks, rather than a node.")
@click.option(
    "--hours",
    type=click.FloatRange(0, 24 * 365, min_open=True),
    default=72,
    show_default=True,
    help="How long the invite is valid.",
)
def invite(directory: str, name: str, analyst: bool, hours: float) -> None:
    """Print a one-time invite for NAME. It replaces an unused one."""
    from coordinator.home import Home

    home = Home(directory)
    with home.roster() as roster:
        say(home.invite(roster, name, "analyst" if analyst else "node", hours))


@command.command()
@directory_argument
@click.argument("name")
def revoke(directory: str, name: str) -> None:
    """Bar a member, by name or ID, or withdraw an invite. It acts on a running coordinator."""
    from coordinator.home import Home

    with Home(directory).roster() as roster:
        roster.revoke(name)
    say(f"Revoked {name}.")


@command.command()
@directory_argument
@json_option
def members(directory: str, as_json: bool) -> None:
    """List the enrolled nodes and analysts."""
    from coordinator.home import Home

    with Home(directory).roster() as roster:
        rows = [{"name": m.name, "role": m.role, "id": m.id} for m in roster.members()]
    if as_json:
        print_json(rows)
    else:
        print_table(["name", "role", "id"], [list(row.values()) for row in rows])


@command.command()
@directory_argument
@daemon_options
def run(directory: str, metrics: "Address | None", until_stdin_closes: bool) -> None:
    """Run the coordinator, or stand by while another is active on the same database."""
    from coordinator.daemon import CoordinatorDaemon
    from tgdp.process import run_daemon

    run_daemon(CoordinatorDaemon(directory, metrics).serve, until_stdin_closes)


@command.command()
@directory_argument
def health(directory: str) -> None:
    """Exit with 0 if the coordinator on DIR is the active one, and serving."""
    from coordinator.home import Home

    Home(directory).check_health()
    say("serving")
