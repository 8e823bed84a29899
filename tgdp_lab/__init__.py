"""What needs everyone's data on one machine: local cluster, simulation, demo."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tgdp_lab.local import LocalCluster as LocalCluster


def __getattr__(name: str) -> object:
    # On first use, so that a simulation does not load gRPC.
    if name != "LocalCluster":
        raise AttributeError(f"module 'tgdp_lab' has no attribute {name!r}")
    from tgdp_lab.local import LocalCluster

    return LocalCluster
