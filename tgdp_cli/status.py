"""`tgdp status`."""

from typing import TYPE_CHECKING

import click

from tgdp_cli.options import profile_option
from tgdp_cli.output import json_option, print_json, print_table, say

if TYPE_CHECKING:
    from tgdp.overview import NodeInfo


@click.command()
@profile_option
@json_option
def command(profile: str, as_json: bool) -> None:
    """Show who is online, and what budget each node has left."""
    from tgdp.client import connect

    with connect(profile) as client:
        nodes = client.nodes(with_roles=True)
    if as_json:
        print_json({"nodes": [node.to_json() for node in nodes]})
        return
    say(f"{sum(node.online for node in nodes):,} of {len(nodes):,} nodes are online.")
    say("Columns: " + (", ".join(dict.fromkeys(c for n in nodes for c in n.columns)) or "none"))
    print_table(["name", "state", "trusts", "epsilon left", "Gaussian left"], map(_row, nodes))


def _row(node: "NodeInfo") -> tuple[object, ...]:
    state = "aggregator" if node.weight else "online" if node.online else "offline"
    pure = gaussian = ""
    if node.balance:
        pure = f"{node.balance.left.epsilon:g} of {node.balance.allowance.epsilon:g}"
        if amounts := node.balance.to_json()["gaussian"]:
            gaussian = "{epsilon_remaining:.4g} at delta {delta:g}".format(**amounts)
    return node.name, state, len(node.trusts), pure, gaussian
