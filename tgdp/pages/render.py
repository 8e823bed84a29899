"""Filling templates, and packing a page into one file that can load nothing else."""

import base64
import hashlib
import math
from dataclasses import dataclass
from functools import cache
from importlib import resources
from typing import Any

import jinja2
from markupsafe import Markup

from tgdp.digits import rounded

_STYLES = ("parts.css", "page.css")
_NETWORK_SCRIPTS = ("layout.js", "picture.js", "users.js", "network.js")


@dataclass(frozen=True)
class Page:
    html: str
    policy: str  # its Content-Security-Policy, which the HTML also carries


def fragment(template: str, **values: Any) -> str:
    return _templates().get_template(template).render(values)


def notebook(template: str, **values: Any) -> str:
    """A fragment with its own styles and no script."""
    style, html = _static("parts.css"), fragment(template, **values)
    return f'<div class="tgdp"><style>{style}</style>{html}</div>'


def page(template: str, script: str, may_fetch: bool = False, **values: Any) -> Page:
    style, code = _static(*_STYLES), _static(*_NETWORK_SCRIPTS, script)
    policy = (
        f"default-src 'none'; style-src {_digest(style)}; script-src {_digest(code)}; "
        "img-src data:; base-uri 'none'; form-action 'none'"
    )
    if may_fetch:
        policy += "; connect-src 'self'"
    html = fragment(template, style=Markup(style), script=Markup(code), policy=policy, **values)
    return Page(html, policy)


def figure(value: float, digits: int = 4) -> str:
    """At least so many significant digits, without an exponent at everyday sizes."""
    if not math.isfinite(value):
        return "\N{EN DASH}"
    if 10 ** (digits - 1) <= abs(value) < 1e12:
        return f"{value:,.0f}"
    return f"{value:z,.{digits}g}"


def _counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


@cache
def _templates() -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("tgdp.pages"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters.update(figure=figure, rounded=rounded, counted=_counted)
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return templates


@cache
def _static(*names: str) -> str:
    folder = resources.files("tgdp.pages") / "static"
    return "\n".join((folder / name).read_text("utf-8") for name in names)


def _digest(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"
