"""`tgdp cluster`."""

from typing import TYPE_CHECKING, Any

import click

from tgdp_cli.options import directory_argument, policy_options, population_options
from tgdp_cli.output import json_option, note, print_json, print_table, progress, say

if TYPE_CHECKING:
    from tgdp_lab.population import Population

data_option = click.option("--data", metavar="TABLE", help="Everyone's rows.")


@click.group()
def command() -> None:
    """Run a coordinator and many nodes on this machine."""


@command.command()
@directory_argument
@click.option("--graph", metavar="GRAPH", help="Who trusts whom. Needed for a new cluster.")
@data_option
@population_options
@click.option(
    "--processes",
    type=click.IntRange(1),
    metavar="P",
    help="For the nodes to share. [default: one each, up to 64 nodes]",
)
@policy_options
def up(
    directory: str,
    graph: str | None,
    data: str | None,
    reading: dict[str, Any],
    processes: int | None,
    policy: dict[str, Any],
) -> None:
    """Make a cluster in DIR, or start again what is not running, with its budgets intact."""
    from tgdp_lab.cluster import Cluster
    from tgdp_node.policy import make_policy

    cluster = Cluster(directory)
    if cluster.exists:
        cluster.check_policy(policy)
        if graph or data:
            note(f"{directory} already holds a cluster, which keeps its own graph and data.")
        with progress("Starting") as tell:
            cluster.up(processes, tell)
    elif graph is None:
        raise click.UsageError(f"{directory} holds no cluster yet: give --graph to make one")
    else:
        population = _read_population(graph, data, reading)
        with progress("Starting") as tell:
            cluster.create(population, make_policy(**policy), processes, tell)
    say(f"{len(cluster.nodes()):,} nodes are online. Ask with: --profile {cluster.analyst}")


@command.command()
@directory_argument
@json_option
def status(directory: str, as_json: bool) -> None:
    """Show the cluster's processes, and which nodes are online."""
    from tgdp_lab.cluster import Cluster

    found = Cluster(directory).status()
    if as_json:
        print_json(found)
        return
    pid, nodes = found["coordinator"]["pid"], found["nodes"]
    say(f"The coordinator is process {pid}." if pid else "The coordinator is not running.")
    say(f"{sum(node['online'] for node in nodes):,} of {len(nodes):,} nodes are online.")
    rows = [(n["name"], "yes" if n["online"] else "no", n["pid"] or "", n["dir"]) for n in nodes]
    print_table(["name", "online", "process", "directory"], rows)


@command.command()
@directory_argument
def down(directory: str) -> None:
    """Stop the cluster's processes. Keys, ledgers and results stay in DIR."""
    from tgdp_lab.cluster import Cluster

    cluster = Cluster(directory)
    if not cluster.coordinator.is_dir():
        raise click.UsageError(f"{directory} holds no cluster")
    cluster.down()
    say("Stopped.")


@command.command()
@directory_argument
@click.option("--graph", required=True, metavar="GRAPH", help="Who trusts whom.")
@data_option
@population_options
@click.option(
    "--source",
    metavar="TREE",
    help="Build the image from this source tree. [default: from a copy of this tgdp, in DIR]",
)
@policy_options
def compose(
    directory: str,
    graph: str,
    data: str | None,
    reading: dict[str, Any],
    source: str | None,
    policy: dict[str, Any],
) -> None:
    """Write a Docker Compose project in DIR, with a container and a volume for each node."""
    from tgdp_lab.compose.project import write_project
    from tgdp_node.policy import make_policy

    population = _read_population(graph, data, reading)
    write_project(directory, population, make_policy(**policy), source)
    say(f"Wrote a project of {len(population.graph.names):,} nodes. In {directory}, run:")
    say("  docker compose up --detach --wait")
    say("  docker compose exec analyst tgdp status")


@command.command(name="boot", hidden=True)
@click.argument("role", type=click.Choice(["coordinator", "node", "analyst"]))
def boot_container(role: str) -> None:
    """Start a container of a Compose project."""
    from tgdp_lab.compose.boot import boot

    boot(role)


def _read_population(graph: str, data: str | None, reading: dict[str, Any]) -> "Population":
    from tgdp_lab.population import read_population

    population = read_population(graph, data, **reading)
    if population.strangers:
        note(f"{population.strangers:,} ids are not in the graph: they join, trusting no one.")
    return population
