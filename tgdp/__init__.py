"""Differential privacy on trust graphs.

Public names load on first use, so that a node never imports the solver or the analyst's client.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tgdp.client import Client as Client
    from tgdp.client import connect as connect
    from tgdp.errors import InputError as InputError
    from tgdp.errors import NoAnswer as NoAnswer
    from tgdp.errors import Refused as Refused
    from tgdp.errors import RoundFailed as RoundFailed
    from tgdp.errors import TgdpError as TgdpError
    from tgdp.learning.model import Model as Model
    from tgdp.learning.model import load_model as load_model
    from tgdp.learning.training import Training as Training
    from tgdp.planning import Plan as Plan
    from tgdp.planning import plan as plan
    from tgdp.profile import login as login
    from tgdp.queries import Query as Query
    from tgdp.results import Prediction as Prediction
    from tgdp.results import Result as Result

_NAMES = {
    "client": ("Client", "connect"),
    "errors": ("InputError", "NoAnswer", "Refused", "RoundFailed", "TgdpError"),
    "learning.model": ("Model", "load_model"),
    "learning.training": ("Training",),
    "planning": ("Plan", "plan"),
    "profile": ("login",),
    "queries": ("Query",),
    "results": ("Prediction", "Result"),
}
_HOMES = {name: module for module, names in _NAMES.items() for name in names}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'tgdp' has no attribute {name!r}")
    return getattr(import_module(f"tgdp.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted(_HOMES)
