"""`tgdp node`."""

from functools import partial
from typing import TYPE_CHECKING, Any

import click

from tgdp_cli.options import (
    daemon_options,
    dialect_options,
    directory_argument,
    gathered,
    invite_option,
    policy_options,
    stacked,
)
from tgdp_cli.output import json_option, note, print_json, print_table, say

if TYPE_CHECKING:
    from tgdp.tables import Registration
    from tgdp.wire.addresses import Address

table_options = gathered(
    "table",
    ("data", "capacity", "decimal", "header_line"),
    click.option("--data", metavar="TABLE", help="CSV, TSV or Parquet. It stays where it is."),
    click.option(
        "--capacity",
        type=int,
        metavar="ROWS",
        help="The public limit on its rows. [default: their number, up to a power of ten]",
    ),
    dialect_options,
)
address_options = stacked(
    click.option("--listen", metavar="HOST:PORT", help="[default: a free port]"),
    click.option(
        "--advertise",
        metavar="HOST:PORT",
        help="Where peers dial. [default: as it listens, or as the coordinator sees it]",
    ),
    click.option(
        "--receive/--no-receive",
        "receives",
        default=None,
        help="A node that peers cannot dial only sends. [default: receive]",
    ),
)


@click.group()
def command() -> None:
    """Set up and run your own node."""


@command.command()
@directory_argument
@invite_option
@address_options
@table_options
@policy_options
def init(
    directory: str, invite: str, table: dict[str, Any], policy: dict[str, Any], **addresses: Any
) -> None:
    """Make a node in DIR, and enrol it."""
    from tgdp_node.home import Home, create_node
    from tgdp_node.policy import make_policy

    home = Home(directory)
    chosen = make_policy(home.config().policy if home.config_path.exists() else None, **policy)
    settings = _given({"table": _register(**table), **addresses})
    profile = create_node(directory, invite, chosen, **settings)
    say(f"Enrolled as {profile.membership.name}. Give this ID to those who trust you:")
    say(profile.key.id)


@command.command(name="set")
@directory_argument
@address_options
@table_options
@policy_options
def change(directory: str, table: dict[str, Any], policy: dict[str, Any], **addresses: Any) -> None:
    """Change a node's table, policy or addresses. Its ledger stays."""
    from tgdp.files import daemon_pid
    from tgdp_node.home import Home
    from tgdp_node.policy import make_policy

    home = Home(directory)
    changed = make_policy(home.config().policy, **policy)
    home.change(policy=changed, **_given({"table": _register(**table), **addresses}))
    running = daemon_pid(home.directory)
    say(
        "Saved. The running node keeps its old settings until you restart it."
        if running
        else "Saved."
    )


@command.command(name="id")
@directory_argument
def print_id(directory: str) -> None:
    """Print the node's ID, for its peers to pin."""
    from tgdp_node.home import Home

    say(Home(directory).profile().key.id)


@command.command()
@directory_argument
@click.argument("name")
@click.argument("peer_id", metavar="ID")
def trust(directory: str, name: str, peer_id: str) -> None:
    """Let the holder of ID see this node's raw values. NAME is your own label for it.

    Get the ID from its owner, never from the coordinator. It acts on a running node at once.
    """
    from tgdp_node.home import Home
    from tgdp_node.trust import trust

    home = Home(directory)
    before = trust(home.trust_path, home.profile().key.id, name, peer_id)
    replaced = before and before != peer_id.strip().lower()
    say(f"Trusting {name}" + (f", in place of its old ID {before}." if replaced else "."))


@command.command()
@directory_argument
@click.argument("name")
@click.argument("peer_id", metavar="[ID]", required=False)
def untrust(directory: str, name: str, peer_id: str | None) -> None:
    """Take a peer off the trust list, by name or ID. It acts on a running node at once."""
    from tgdp_node.home import Home
    from tgdp_node.trust import untrust

    home = Home(directory)
    home.config()
    untrust(home.trust_path, peer_id or name)
    say(f"No longer trusting {name}.")


@command.command()
@click.argument("directories", metavar="DIR...", nargs=-1, required=True)
@daemon_options
def run(directories: tuple[str, ...], metrics: "Address | None", until_stdin_closes: bool) -> None:
    """Run a node. Several share one process, and its memory, as in a local cluster."""
    from tgdp.process import run_daemon
    from tgdp_node.daemon import serve_nodes

    run_daemon(partial(serve_nodes, directories, metrics), until_stdin_closes)


@command.command()
@directory_argument
@json_option
def ledger(directory: str, as_json: bool) -> None:
    """Show what the node has spent, on what, and what is left."""
    from tgdp_node.account import read_account
    from tgdp_node.home import Home

    account = read_account(Home(directory))
    if as_json:
        print_json(account)
        return
    columns = ["time", "round", "analyst", "query", "unit", "epsilon", "rho"]
    print_table(columns, [[entry[name] or "" for name in columns] for entry in account["entries"]])
    say("\nPure epsilon: {spent:g} spent of {budget:g}, {remaining:g} left.".format(**account))
    if account["gaussian"]:
        say(
            "Gaussian: epsilon {epsilon_spent:.4g} spent of {epsilon_budget:.4g} at delta "
            "{delta:g}; rho {rho_remaining:.4g} left.".format(**account["gaussian"])
        )
    say(account["guarantee"])


@command.command()
@directory_argument
@json_option
def show(directory: str, as_json: bool) -> None:
    """Show the node's settings and its trust list."""
    from tgdp_node.account import read_setup
    from tgdp_node.home import Home

    setup = read_setup(Home(directory))
    if as_json:
        print_json(setup)
        return
    trusted = setup.pop("trusts")
    print_table([], [(name, value) for name, value in setup.items() if value not in ("", None)])
    say(f"\nIt trusts {len(trusted) or 'no one'}.")
    print_table([], trusted.items())


@command.command()
@directory_argument
@json_option
def check(directory: str, as_json: bool) -> None:
    """Show what was read from the node's table, and what was not. This is private."""
    from tgdp.tables import load_table
    from tgdp_node.home import Home

    if not (table := Home(directory).config().table):
        raise click.UsageError("this node has no table: give it one with `tgdp node set --data`")
    report = load_table(table)[1]
    if as_json:
        print_json(report.to_json())
        return
    say(f"{table.path}: {report.rows:,} rows, of a capacity of {report.capacity:,}")
    counts = [
        (column.name, column.numbers, column.text, column.missing) for column in report.columns
    ]
    print_table(["column", "numbers", "text", "missing"], counts)
    say("\n".join(report.problems()) or "Every row and cell was read.")


@command.command()
@directory_argument
@json_option
def doctor(directory: str, as_json: bool) -> None:
    """Check the node's files, its clock, the coordinator and its peers, and name what is wrong."""
    from tgdp_node.doctor import examine
    from tgdp_node.home import Home

    findings = list(examine(Home(directory)))
    healthy = all(finding.ok for finding in findings)
    if as_json:
        print_json({"ok": healthy, "checks": [vars(finding) for finding in findings]})
    else:
        print_table([], [("ok" if f.ok else "FAIL", f.check, f.detail) for f in findings])
    click.get_current_context().exit(0 if healthy else 1)


@command.command()
@directory_argument
def health(directory: str) -> None:
    """Exit with 0 if the node on DIR is running and online."""
    from tgdp_node.home import Home

    Home(directory).check_health()
    say("serving")


def _given(options: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


def _register(data: str | None, **options: Any) -> "Registration | None":
    from tgdp.tables import load_table, register_table

    if data is None:
        if _given(options):
            raise click.UsageError("--capacity, --decimal and --header-line go with --data")
        return None
    registration = register_table(data, **options)
    table, report = load_table(registration)
    for problem in report.problems():
        note(problem)
    note(f"Public: a capacity of {table.capacity:,} rows, and columns {', '.join(table.columns)}")
    return registration
