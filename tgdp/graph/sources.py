"""Reading a trust graph from a path or a networkx graph."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from tgdp.errors import InputError
from tgdp.graph.model import GraphBuilder, TrustGraph, attributes_trust

if TYPE_CHECKING:
    import networkx

GraphSource: TypeAlias = "str | os.PathLike[str] | TrustGraph | networkx.Graph[Any]"


def read_graph(source: GraphSource, *, directed: bool = False) -> TrustGraph:
    """The trust graph in a file or a networkx graph. A weight of 0 or less is never trust.

    With `directed`, the first name of each edge in a file trusts the second and not the reverse.
    A graph object says for itself whether it is directed.
    """
    if isinstance(source, TrustGraph):
        return source
    if isinstance(source, str | os.PathLike):
        from tgdp.graph.files import read_file

        return read_file(Path(source), directed)
    return _from_networkx(source)


def _from_networkx(graph: "networkx.Graph[Any]") -> TrustGraph:
    import networkx

    if not isinstance(graph, networkx.Graph):
        raise InputError(
            f"A graph is a path, a networkx graph or a TrustGraph, not a {type(graph).__name__}."
        )
    builder = GraphBuilder(graph.is_directed())
    names = {node: str(node) for node in graph}
    for name in names.values():
        builder.declare_user(name)
    for first, second, attributes in graph.edges(data=True):
        builder.add_edge(names[first], names[second], attributes_trust(attributes))
    return builder.build()
