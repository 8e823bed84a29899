"""Differential privacy on trust graphs.

Public names load on first use, so that a node never imports the solver or the analyst's client.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tgdp.errors import InputError, Refused, RoundFailed, TgdpError
    from tgdp.planning import Plan, plan

__all__ = ["InputError", "Plan", "Refused", "RoundFailed", "TgdpError", "plan"]

_HOMES = {
    "InputError": "errors",
    "Plan": "planning",
    "Refused": "errors",
    "RoundFailed": "errors",
    "TgdpError": "errors",
    "plan": "planning",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'tgdp' has no attribute {name!r}")
    return getattr(import_module(f"tgdp.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
