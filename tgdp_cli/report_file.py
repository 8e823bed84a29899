"""The `--html FILE` option of `tgdp plan` and `tgdp simulate`."""

import os
from pathlib import Path

import click

from tgdp.errors import InputError

html_option = click.option(
    "--html",
    type=click.Path(dir_okay=False, writable=True, path_type=Path),
    metavar="FILE",
    help="Also write a report: one page that works offline.",
)


def check_report_path(path: Path | None, *inputs: Path) -> None:
    """Refuses before the work, so that a slip costs neither the wait nor an input."""
    if path is None:
        return
    if not path.exists():
        if not (path.parent.is_dir() and os.access(path.parent, os.W_OK)):
            raise InputError(f"cannot write {path}: name a file in a folder that you can write to")
    elif any(source.exists() and path.samefile(source) for source in inputs):
        raise InputError(f"the report would overwrite the input {path}: name another file")


def write_report(path: Path, html: str) -> None:
    # A file's name need not be valid Unicode, and may be in the title.
    path.write_text(html, encoding="utf-8", errors="backslashreplace")
