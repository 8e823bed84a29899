"""Trust graphs, and the files that they are read from."""

from tgdp.graph.model import TrustGraph
from tgdp.graph.sources import GraphSource, read_graph

__all__ = ["GraphSource", "TrustGraph", "read_graph"]
