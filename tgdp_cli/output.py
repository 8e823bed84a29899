"""Terminal output. Names and reasons come from other people, so they are printed as plain text."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager

import click

json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON value.")


def plain(text: object) -> str:
    """`text` with control characters spelled out, so that it cannot drive the terminal."""
    return "".join(c if c.isprintable() or c == "\n" else repr(c)[1:-1] for c in str(text))


def say(text: object = "") -> None:
    click.echo(plain(text))


def note(text: object) -> None:
    click.echo(plain(text), err=True)


def print_json(value: object) -> None:
    click.echo(json.dumps(value, allow_nan=False))


def print_table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Aligned columns; with no headers, a list of labelled facts."""
    from rich.console import Console
    from rich.table import Column, Table

    columns = [Column(plain(header), overflow="fold") for header in headers]
    table = Table(*columns, box=None, pad_edge=False, show_header=bool(headers))
    for row in rows:
        table.add_row(*map(plain, row))
    console = Console(markup=False, emoji=False, highlight=False)
    if not console.is_terminal:
        console.width = 1000  # a pipe gets each row on one line
    console.print(table)


@contextmanager
def progress(first: str) -> Iterator[Callable[[str], None]]:
    """A spinner on stderr, if that is a terminal. Yields a function that changes its text."""
    from rich.console import Console
    from rich.text import Text

    with Console(stderr=True).status(Text(first)) as status:
        yield lambda text: status.update(Text(plain(text)))
