"""`tgdp dashboard`."""

from contextlib import suppress

import click

from tgdp_cli.options import profile_option
from tgdp_cli.output import note, say


@click.command()
@profile_option
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=0,
    metavar="P",
    help="The port on 127.0.0.1. [default: any that is free]",
)
def command(profile: str, port: int) -> None:
    """Serve a read-only page about the network, on this machine only.

    It shows the trust graph, who is online, past rounds and budgets left. It spends nothing.
    """
    from tgdp.pages.dashboard import Dashboard
    from tgdp.pages.server import DashboardServer

    with DashboardServer(Dashboard(profile), port) as server, suppress(KeyboardInterrupt):
        say(server.url)
        note("Open that address in a browser, and keep it to yourself. Ctrl-C stops the dashboard.")
        server.serve_forever()
