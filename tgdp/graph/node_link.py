"""Node-link JSON, as networkx, D3 and Vega write it."""

import json
import re
from typing import Any

from tgdp.graph.model import GraphBuilder, Malformed, attributes_trust


def read_node_link(text: str, builder: GraphBuilder) -> None:
    """Links refer to nodes by id, or by position or name where the nodes have no ids."""
    try:
        document = json.loads(text)
    except json.JSONDecodeError as error:
        raise Malformed(f"this is not valid JSON ({error.msg}).", error.lineno) from None
    except (RecursionError, ValueError):
        raise Malformed("the JSON nests too deeply, or holds an enormous number.") from None
    match document:
        case {"nodes": list(nodes), "links": list(links)} if "edges" not in document:
            pass
        case {"nodes": list(nodes), "edges": list(links)} if "links" not in document:
            pass
        case _:
            raise Malformed('node-link JSON has a list "nodes", and one of "links" or "edges".')
    one_way = document.get("directed", False)
    if one_way not in (True, False):
        raise Malformed('"directed" is true or false, without quotes.')

    nodes = [node if isinstance(node, dict) else {"id": node} for node in nodes]
    has_ids = any("id" in node for node in nodes)
    names = []
    for place, node in enumerate(nodes):
        name = node.get("id") if has_ids else node.get("name", place)
        if name is None or name == "":
            raise Malformed(f"node {place + 1} has no id or name.")
        names.append(_text(name))
        if re.search("[\ud800-\udfff]", names[-1]):
            raise Malformed(f"node {place + 1} has half of a Unicode character in its name.")
        builder.declare_user(names[-1])

    def end(link: Any, key: str) -> str:
        value = link.get(key) if isinstance(link, dict) else None
        if not has_ids and type(value) is int:
            if 0 <= value < len(names):
                return names[value]
        elif value is not None and _text(value) in builder.number:
            return _text(value)
        raise Malformed(f"its {key} is missing, or is not among the nodes.")

    for place, link in enumerate(links, 1):
        try:
            source, target = end(link, "source"), end(link, "target")
            builder.add_edge(source, target, attributes_trust(link), bool(one_way))
        except Malformed as error:
            raise Malformed(f"link {place}: {error}") from None


def _text(name: object) -> str:
    # networkx writes a tuple as a list; this gives it the name that it has in a graph object.
    return str(tuple(name) if isinstance(name, list) else name)
