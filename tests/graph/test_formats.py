import json
import subprocess
import sys

import networkx as nx
import pytest

from tgdp.errors import InputError
from tgdp.graph import TrustGraph, read_graph

WRITERS = {
    "graphml": nx.write_graphml,
    "gexf": nx.write_gexf,
    "gml": nx.write_gml,
    "json": lambda graph, path: path.write_text(
        json.dumps(nx.node_link_data(graph, edges="links"))
    ),
}
BANNER = "%%MatrixMarket matrix coordinate "
NODES = '<node id="a"/><node id="b"/><node id="c"/>'


def read(folder, name, text):
    (folder / name).write_text(text)
    return read_graph(folder / name).trust_lists()


@pytest.mark.parametrize("kind", [nx.MultiGraph, nx.MultiDiGraph])
@pytest.mark.parametrize("form", [*WRITERS, "object"])
def test_what_networkx_writes(tmp_path, form, kind):
    graph = kind()
    graph.add_weighted_edges_from(
        [("é & co", "b", 2.0), ("b", "c", -1.0), ("b", "c", 1.0), ("c", "d", 0.0), ("d", "d", 1.0)]
    )
    graph.add_node("alone")
    source = graph
    if form != "object":
        WRITERS[form](graph, source := tmp_path / "no-extension")
    back = [] if graph.is_directed() else ["é & co"]
    expected = {"é & co": ["b"], "b": back, "c": [], "d": [], "alone": []}
    assert read_graph(source).trust_lists() == expected


def test_default_weights_and_mixed_directions(tmp_path):
    text = f"""<graphml><key id="w" for="edge" attr.name="Weight"><default>0</default></key>
        <graph edgedefault="undirected">{NODES}<edge source="a" target="b"/>
        <edge source="b" target="c" directed="true"><data key="w">1</data></edge>
        </graph></graphml>"""
    assert read(tmp_path, "g.graphml", text) == {"a": [], "b": ["c"], "c": []}


def test_numbered_formats(tmp_path):
    general = BANNER + "real general\n3 3 2\n1 2 0.5\n2 3 -1\n"
    assert read(tmp_path, "g.mtx", general) == {"1": ["2"], "2": [], "3": []}
    mutual = {"1": ["2"], "2": ["1"], "3": []}
    assert read(tmp_path, "g.mtx", BANNER + "pattern symmetric\n3 3 1\n2 1\n") == mutual
    assert read(tmp_path, "g", "c note\np ds 3 1\n1 2\n") == mutual


@pytest.mark.parametrize(
    "name, text, message",
    [
        ("g.gr", "p ds 3 2\n1 2\n", "line 1: the header promises 2 edges"),
        ("g.gr", "p ds 3 1\n1 4\n", "line 2: '4' is not a user"),
        ("g.gr", "p ds 99999999999 0\n", "more than the limit"),
        ("g.mtx", BANNER + "pattern general\n2 3 0\n", "line 2: a graph's matrix is square"),
        ("g.gml", "graph [\nnode [ id 1 ]\nedge [ source 1 target 2 ]\n]", "line 3: .* target"),
        ("g.gml", "graph [\nnode [ id 1 ", "line 2: this list is never closed"),
        ("g.gml", "graph [ " + "a [ " * 1000, "nest more than"),
        ("g.json", '{"nodes": [],\n"links": [}', "line 2: this is not valid JSON"),
        ("g.json", '{"nodes": ["\\ud800"], "links": []}', "node 1 has half"),
        ("g.gml", f'graph [ node [ label "&#{"9" * 5000};" ] ]', "line 1: each node needs an id"),
        ("g.json", "[" * 100_000, "nests too deeply"),
        ("g.json", '{"nodes": [{}], "links": [{"source": 0, "target": -1}]}', "link 1: its target"),
        ("g.graphml", "<graphml>\n<graph>\n</graphml>", "line 3: this is not valid XML"),
        ("g.graphml", "<graphml>" + "<a>" * 1000, "nest more than"),
        (
            "g.gexf",
            '<gexf><graph>\n<edge source="a" target="b"/></graph></gexf>',
            "line 2: an edge",
        ),
        ("g.xml", '<!DOCTYPE g [<!ENTITY a "b"><!ENTITY c "&a;&a;">]><graphml/>', "entities"),
    ],
    ids=lambda value: value[:20],
)
def test_faults_name_their_line_and_cause(tmp_path, name, text, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, name, text)


def test_other_sources_are_refused(tmp_path):
    for source in (tmp_path / "missing", tmp_path, 5, nx.Graph([(1, "1")])):
        with pytest.raises(InputError):
            read_graph(source)


@pytest.mark.parametrize(
    "name, users, edges",
    [
        ("formats/karate.gml", 34, 78),
        ("formats/airlines.graphml", 235, 1297),
        ("formats/LesMiserables.gexf", 77, 254),
        ("formats/miserables.json", 77, 254),
        ("formats/chesapeake.mtx", 39, 170),
        ("formats/foodweb-baydry.konect", 128, 2106),
        ("graphs/email-Eu-core.txt", 1005, 16064),
        ("graphs/soc-sign-bitcoinalpha.csv", 3783, 22650),
        ("graphs/lastfm_asia_edges.csv", 7624, 27806),
        ("graphs/facebook_combined.txt.gz", 4039, 88234),
        ("graphs/deezer_europe_edges.csv", 28281, 92752),
        ("graphs/email-Enron.txt.gz", 36692, 183831),
        ("graphs/soc-Slashdot0902.txt.gz", 82168, 504230),
        ("graphs/epinions-8k.txt.gz", 8518, 234861),
        ("graphs/bremen_subgraph_300.gr", 311, 477),
        ("graphs/exact_001.gr", 8340, 16080),
        ("graphs/exact_017.gr", 1518, 2172),
        ("graphs/heuristic_087.gr.gz", 232411, 298870),
    ],
)
def test_public_files(public_data, name, users, edges):
    graph = read_graph(public_data / name, directed="bitcoin" in name)
    assert (graph.nodes, graph.edges) == (users, edges)


def test_trust_lists():
    graph = TrustGraph.from_lists({"a": ["b", "b", "a", "stranger"], "b": []})
    assert graph.with_users(["c", "a", "c"]).trust_lists() == {"a": ["b"], "b": [], "c": []}
    assert (graph.nodes, graph.edges, graph.directed) == (2, 1, True)
    with pytest.raises(ValueError, match="read-only"):
        graph.indices[0] = 0


def test_importing_graphs_is_light():
    check = "import sys, tgdp.graph; sys.exit(bool({'scipy', 'networkx'} & set(sys.modules)))"
    subprocess.run([sys.executable, "-c", check], check=True)
