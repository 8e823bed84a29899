"""GraphML and GEXF, which both list <node id> and <edge source target> inside a <graph>."""

from dataclasses import dataclass, field
from xml.parsers import expat

from tgdp.graph.model import WEIGHT_NAMES, GraphBuilder, Malformed, is_trust

MAX_DEPTH = 100

_ONE_WAY = {
    **dict.fromkeys(["directed", "true", "1"], True),
    **dict.fromkeys(["undirected", "mutual", "false", "0"], False),
}


def read_markup(content: bytes, builder: GraphBuilder) -> None:
    _Reader(builder).read(content)


@dataclass
class _Edge:
    source: str
    target: str
    one_way: bool
    trust: bool = True
    weighed: set[str] = field(default_factory=set)  # the keys of the weights that it gave


class _Reader:
    def __init__(self, builder: GraphBuilder) -> None:
        self.builder = builder
        self.parser = expat.ParserCreate(namespace_separator=" ")
        self.open: list[tuple[str, dict[str, str]]] = []
        self.text: list[str] = []
        self.one_way: list[bool] = []  # the default of each open <graph>
        self.default_trust: dict[str, bool] = {}  # by the key of each weight attribute
        self.weight_key: str | None = None  # of the weight attribute being declared
        self.edge: _Edge | None = None
        self.declared: set[str] = set()
        self.first_use: dict[str, int] = {}

    @property
    def line(self) -> int:
        return self.parser.CurrentLineNumber

    def read(self, content: bytes) -> None:
        self.parser.StartElementHandler = self.start
        self.parser.EndElementHandler = self.end
        self.parser.CharacterDataHandler = self.text.append
        self.parser.EntityDeclHandler = self.parser.AttlistDeclHandler = self.refuse_declaration
        try:
            self.parser.Parse(content, True)
        except Malformed:
            raise
        except (expat.ExpatError, LookupError, ValueError) as error:
            raise Malformed(f"this is not valid XML ({error}).", self.line) from None
        for name, line in self.first_use.items():
            if name not in self.declared:
                raise Malformed(f"an edge names {name!r:.60}, which is no node's id.", line)

    def refuse_declaration(self, *declaration: object) -> None:
        # Entities and attribute defaults are how a small file expands, or reads other files.
        raise Malformed("XML entities and defaults are not read. Remove the DOCTYPE.", self.line)

    def start(self, qualified: str, attributes: dict[str, str]) -> None:
        tag = qualified.rpartition(" ")[2]
        if not self.open and tag not in ("graphml", "gexf"):
            raise Malformed(f"the XML is <{tag:.60}>, not <graphml> or <gexf>.", self.line)
        if len(self.open) == MAX_DEPTH:
            raise Malformed(f"elements nest more than {MAX_DEPTH} deep.", self.line)
        parent, outer = self.open[-1] if self.open else ("", {})
        self.open.append((tag, attributes))
        self.text.clear()
        match parent, tag:
            case _, "graph":
                kind = attributes.get("edgedefault") or attributes.get("defaultedgetype")
                self.one_way.append(self.direction(kind or "undirected"))
            case "graph" | "nodes", "node":
                name = self.required(attributes, "id")
                self.declared.add(name)
                self.builder.add_user(name)
            case "graph" | "edges", "edge" if self.one_way:
                self.start_edge(attributes)
            case "graph", "hyperedge":
                raise Malformed("a hyperedge does not say who trusts whom.", self.line)
            case "graphml", "key" if attributes.get("for", "all") in ("edge", "all"):
                self.declare_attribute(attributes, "attr.name")
            case "attributes", "attribute" if outer.get("class") == "edge":
                self.declare_attribute(attributes, "title")
            case _, "attvalue":
                self.weigh(attributes.get("for") or attributes.get("id"), attributes.get("value"))

    def end(self, qualified: str) -> None:
        tag, attributes = self.open.pop()
        if tag == "graph":
            self.one_way.pop()
        elif tag == "data":
            self.weigh(attributes.get("key"), "".join(self.text))
        elif tag == "default" and self.weight_key:
            self.default_trust[self.weight_key] = is_trust("".join(self.text), self.line)
        elif tag in ("key", "attribute"):
            self.weight_key = None
        elif tag == "edge" and (edge := self.edge):
            defaults = (ok for key, ok in self.default_trust.items() if key not in edge.weighed)
            trust = edge.trust and all(defaults)
            self.builder.add_edge(edge.source, edge.target, trust, edge.one_way)
            self.edge = None

    def start_edge(self, attributes: dict[str, str]) -> None:
        if self.edge:
            raise Malformed("an edge is nested in another edge.", self.line)
        source, target = self.required(attributes, "source"), self.required(attributes, "target")
        for name in (source, target):
            self.first_use.setdefault(name, self.line)
        kind = attributes.get("directed") or attributes.get("type")
        self.edge = _Edge(source, target, self.direction(kind) if kind else self.one_way[-1])
        self.edge.trust = is_trust(attributes.get("weight", 1), self.line)

    def declare_attribute(self, attributes: dict[str, str], name: str) -> None:
        key = self.required(attributes, "id")
        if attributes.get(name, key).lower() in WEIGHT_NAMES:
            if self.first_use or len(self.default_trust) > len(WEIGHT_NAMES):
                raise Malformed("declare the weight once, before the edges.", self.line)
            self.weight_key, self.default_trust[key] = key, True

    def weigh(self, key: str | None, value: str | None) -> None:
        if self.edge and key and (key in self.default_trust or key.lower() in WEIGHT_NAMES):
            self.edge.weighed.add(key)
            self.edge.trust &= is_trust(value, self.line)

    def direction(self, kind: str) -> bool:
        if kind.lower() not in _ONE_WAY:
            raise Malformed(f"{kind!r:.60} is neither directed nor undirected.", self.line)
        return _ONE_WAY[kind.lower()]

    def required(self, attributes: dict[str, str], name: str) -> str:
        if not attributes.get(name):
            raise Malformed(f"<{self.open[-1][0]}> lacks its {name}.", self.line)
        return attributes[name]
