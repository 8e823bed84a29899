"""The entry point. Commands load on use, so that help is quick and a node stays small."""

import os
from importlib import import_module
from typing import Any

import click

from tgdp.errors import InputError, TgdpError
from tgdp_cli.output import note

# Each is the `command` of the module with its name.
COMMANDS = {
    "demo": "Run a local cluster, ask it a few things and explain the answers.",
    "plan": "Find who aggregates for whom in a trust graph.",
    "simulate": "Measure a query's error on your own data, spending nothing.",
    "cluster": "Run a coordinator and many nodes on this machine.",
    "query": "Ask the nodes for a private statistic.",
    "train": "Train a model privately on the nodes' tables.",
    "status": "Show who is online and what budget is left.",
    "history": "List past rounds.",
    "result": "Fetch a round's result by its id.",
    "verify": "Recompute a result from its signed broadcasts.",
    "dashboard": "Serve a read-only page about the network.",
    "login": "Make an analyst's profile from an invite.",
    "node": "Set up and run your own node.",
    "coordinator": "Set up and run a coordinator.",
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = import_module(f"tgdp_cli.{cmd_name}").command
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(COMMANDS.items()))

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # click ends quietly when the reader has gone
        except (TgdpError, OSError) as error:
            note(f"Error: {error}")
            ctx.exit(2 if isinstance(error, InputError) else 1)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="tgdp")
def main() -> None:
    """Differential privacy on trust graphs: statistics and models without a trusted curator."""
    # Both are read when the libraries load. Idle BLAS threads would spin on a daemon's cores.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")
