"""GML: nested lists of keys and values."""

import html
import re
from collections.abc import Iterator
from typing import NamedTuple

from tgdp.graph.model import WEIGHT_NAMES, GraphBuilder, Malformed, is_trust

_TOKEN = re.compile(r'\n|#.*|"[^"]*"?|[\[\]]|[^\s\[\]"]+')
_ENTITY = re.compile(r"&#?\w{1,32};")


class _Block(NamedTuple):
    key: str
    line: int
    values: dict[str, str]


def read_gml(text: str, builder: GraphBuilder) -> None:
    """Users are named by their labels if each has its own, and otherwise by their ids."""
    blocks: dict[str, list[_Block]] = {"graph": [], "node": [], "edge": []}
    for block in _blocks(text):
        blocks[block.key].append(block)
    if len(blocks["graph"]) != 1:
        raise Malformed(f"a GML file has one 'graph [...]', not {len(blocks['graph'])}.", 1)
    one_way = blocks["graph"][0].values.get("directed", "0") != "0"

    labels = {node.values.get("label") for node in blocks["node"]} - {None, ""}
    naming = "label" if len(labels) == len(blocks["node"]) else "id"
    names: dict[str, str] = {}
    for _, line, node in blocks["node"]:
        if "id" not in node or node["id"] in names:
            raise Malformed("each node needs an id of its own.", line)
        names[node["id"]] = node[naming]
        builder.add_user(node[naming])
    for _, line, edge in blocks["edge"]:
        for end in ("source", "target"):
            if edge.get(end) not in names:
                raise Malformed(f"the edge's {end} is missing, or is no node's id.", line)
        trust = all(is_trust(edge[key], line) for key in WEIGHT_NAMES & edge.keys())
        arrow = one_way or edge.get("directed", "0") != "0"
        builder.add_edge(names[edge["source"]], names[edge["target"]], trust, arrow)


def _blocks(text: str) -> Iterator[_Block]:
    """The graph's own list and those of its nodes and edges, each as it closes."""
    stack, key = [_Block("", 1, {})], None
    for line, token in _tokens(text):
        if key is None and token == "]" and len(stack) > 1:
            block = stack.pop()
            if (len(stack), block.key) in ((1, "graph"), (2, "node"), (2, "edge")):
                yield block
        elif key is None:
            if not token[0].isalpha() and token[0] != "_":
                raise Malformed(f"expected a GML key, not {token!r:.60}.", line)
            key = token.lower()
        elif token == "]":
            raise Malformed(f"{key!r:.60} has no value.", line)
        else:
            values = stack[-1].values
            if key in WEIGHT_NAMES and stack[-1].key == "edge" and (key in values or token == "["):
                raise Malformed(f"an edge's {key} is one number.", line)
            if token != "[":
                values[key] = _ENTITY.sub(lambda match: html.unescape(match[0]), token.strip('"'))
            elif len(stack) < 100:
                stack.append(_Block(key, line, {}))
            else:
                raise Malformed("lists nest more than 100 deep.", line)
            key = None
    if len(stack) > 1:
        raise Malformed("this list is never closed. Is the file cut short?", stack[-1].line)


def _tokens(text: str) -> Iterator[tuple[int, str]]:
    line = 1
    for match in _TOKEN.finditer(text):
        token = match[0]
        if token[0] not in "\n#":
            yield line, token
        line += token.count("\n")
