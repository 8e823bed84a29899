"""What needs everyone's data on one machine: local cluster, simulation, demo."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tgdp_lab.local import LocalCluster as LocalCluster
    from tgdp_lab.training import simulate_training as simulate_training

_HOMES = {"LocalCluster": "local", "simulate_training": "training"}


def __getattr__(name: str) -> object:
    # On first use, so that a simulation does not load gRPC.
    if name not in _HOMES:
        raise AttributeError(f"module 'tgdp_lab' has no attribute {name!r}")
    return getattr(import_module(f"tgdp_lab.{_HOMES[name]}"), name)
