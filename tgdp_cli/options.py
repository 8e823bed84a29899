"""Options that several commands share."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import click

from tgdp.limits import DEFAULT_TIMEOUT

Command = Callable[..., None]
Decorator = Callable[[Command], Command]


def stacked(*decorators: Decorator) -> Decorator:
    def decorate(command: Command) -> Command:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


def gathered(name: str, keys: tuple[str, ...], *options: Decorator) -> Decorator:
    """Adds the options, and passes their values on as one dictionary, `name`."""

    def decorate(command: Command) -> Command:
        @wraps(command)
        def gather(**arguments: Any) -> None:
            values = {key: arguments.pop(key) for key in keys}
            command(**arguments, **{name: values})

        return stacked(*options)(gather)

    return decorate


def _by_name(_context: object, _option: object, pairs: tuple[str, ...]) -> dict[str, str]:
    return dict(pair.partition("=")[::2] for pair in pairs)


directory_argument = click.argument("directory", metavar="DIR")
invite_option = click.option(
    "--invite", required=True, metavar="INVITE", envvar="TGDP_INVITE", help="From the operator."
)
profile_option = click.option(
    "--profile",
    required=True,
    metavar="DIR",
    envvar="TGDP_PROFILE",
    show_envvar=True,
    help="The directory that `tgdp login` made; a local cluster's is DIR/analyst.",
)

round_options = gathered(
    "settings",
    ("protocol", "timeout"),
    click.option(
        "--protocol",
        type=click.Choice(["dominating-set", "lp", "auto"], case_sensitive=False),
        default="dominating-set",
        show_default=True,
        help="The plan is a robust one whenever a node tolerates corrupt peers.",
    ),
    click.option(
        "--timeout",
        type=float,
        default=DEFAULT_TIMEOUT,
        show_default=True,
        metavar="S",
        help="A round's deadline, in seconds.",
    ),
)

policy_options = gathered(
    "policy",
    ("budget", "gaussian_budget", "tolerate", "allow_unit", "functions"),
    click.option("--budget", metavar="E", help="The pure epsilon to spend, ever. [default: 10]"),
    click.option(
        "--gaussian-budget",
        nargs=2,
        metavar="E DELTA",
        help="A second allowance, for rounds with Gaussian noise. [default: none]",
    ),
    click.option(
        "--tolerate",
        type=click.IntRange(0, 1000),
        metavar="T",
        help="Stay private when this many trusted peers are corrupt. [default: 0]",
    ),
    click.option(
        "--allow-unit",
        type=click.Choice(["node", "row"], case_sensitive=False),
        multiple=True,
        help="With row, allow queries that protect each row rather than the whole table.",
    ),
    click.option(
        "--function",
        "functions",
        multiple=True,
        callback=_by_name,
        metavar="NAME=MODULE:FUNCTION",
        help="Install a function that analysts may call by name.",
    ),
)

dialect_options = stacked(
    click.option(
        "--decimal", metavar="MARK", help="The table's decimal mark, if it is ambiguous: . or ,"
    ),
    click.option(
        "--header-line", type=int, metavar="N", help="The line of the table's header, if unclear."
    ),
)

population_options = gathered(
    "reading",
    ("id_column", "directed", "decimal", "header_line"),
    click.option("--id-column", default="id", show_default=True, help="Says who owns each row."),
    click.option("--directed", is_flag=True, help="An edge means: the first trusts the second."),
    dialect_options,
)


def daemon_options(command: Command) -> Command:
    """Starts logging, and passes on `metrics` as an address and `until_stdin_closes`."""

    @click.option("--log-format", type=click.Choice(["text", "json"]), default="text")
    @click.option("--log-level", type=click.Choice(["info", "warning", "error"]), default="info")
    @click.option("--metrics", metavar="HOST:PORT", help="Serve Prometheus metrics over HTTP.")
    @click.option(
        "--until-stdin-closes", is_flag=True, help="End with the program that started it."
    )
    @wraps(command)
    def with_logging(log_format: str, log_level: str, metrics: str | None, **rest: Any) -> None:
        from tgdp.telemetry import start_logging
        from tgdp.wire.addresses import Address

        start_logging(log_format, log_level)
        command(metrics=Address.parse(metrics) if metrics else None, **rest)

    return with_logging
