import gzip

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tgdp.errors import InputError
from tgdp.graph import read_graph

CHAIN = {"ann": ["bob"], "bob": ["cy"], "cy": []}


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("edges") / "edges.txt"

    def read(content, directed=True):
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_graph(path, directed=directed).trust_lists()

    return read


@pytest.mark.parametrize(
    "text",
    [
        "ann bob\nbob cy",
        "ann\tbob\r\nbob\tcy\r\n",
        "ann,bob\rbob,cy\r",
        "\ufeffsource,target\nann,bob\nbob,cy\n",
        "  ann   bob \n\n bob cy \n",
        "# note\n% note\nann bob # note\nbob cy\n",
        "sep=;\nFrom;To;Weight\nann;bob;0,5\nbob;cy;1.234,5\ncy;ann;-0,5\n",
        "Our network,,\n,,\n Source , Target , Weight\n ann , bob , 1\n,,\nbob,cy,\n",
        '"node_1","node_2"\n"ann","bob"\n"bob","cy"\n',
        "```csv\nnode_2,node_1\nbob,ann\ncy,bob\n```\n",
        "target,source\nbob,ann\ncy,bob\n",
        ",source,target\n0,ann,bob\n1,bob,cy\n",
        "Source,Target,Id,Weight\nann,bob,0,1\nbob,cy,1,2\ncy,ann,2,-1\n",
        "who,whom,amount\nann,bob,3\nbob,cy,4\ncy,ann,0\n",
        "source,target,note\nann,bob,old friends\nbob,cy,\n",
        "source,target\nann,bob\nsource,target\nbob,cy\n",
        "ann bob {}\nbob cy {'weight': 2, 'a': 'b'}\ncy ann {'weight': -1}\n",
        "ann bob\t1\nbob cy\t2\ncy ann\t-3\n",
        "ann bob 0,5\nbob cy 1,5\n",
        "ann,bob,1,1407470400\nbob,cy,1e-9,5\ncy,ann,\u221210,7\n",
        "ann bob\nann bob\nbob bob\nbob cy\n",
    ],
)
def test_files_as_people_save_them(read, text):
    assert read(text) == CHAIN


@pytest.mark.parametrize("separator", [" ", "\t", ",", ";"])
def test_names_stay_text(read, separator):
    rows = [["lab#2", '"St Mary"'], ["007", "NA"], ["7", '"a ""b"", c"'], ["alone"], ["me", "me"]]
    assert read("\n".join(map(separator.join, rows))) == {
        "lab#2": ["St Mary"],
        "St Mary": [],
        "007": ["NA"],
        "NA": [],
        "7": ['a "b", c'],
        'a "b", c': [],
        "alone": [],
        "me": [],
    }


@pytest.mark.parametrize(
    "first, second", [("node1", "node2"), ("a", "b"), ("u", "v"), ("userA", "userB")]
)
def test_a_first_edge_is_not_taken_for_a_header(read, first, second):
    assert read(f"{first} {second}\n{first[:-1]}3 {first[:-1]}4\n")[first] == [second]


def test_edges_are_mutual_unless_directed(read):
    assert read("a b\n", directed=False) == {"a": ["b"], "b": ["a"]}
    assert read("a b\n", directed=True) == {"a": ["b"], "b": []}
    one_way = read("Source,Target,Type\na,b,Directed\nb,c,Undirected\n", directed=False)
    assert one_way == {"a": ["b"], "b": ["c"], "c": ["b"]}


@pytest.mark.parametrize("text", ["A,B,-10\nB,A,5\n", "B,A,5\nA,B,0\n", "A B 1\nA B -1\nB A\n"])
def test_distrust_wins(read, text):
    assert read(text, directed=False) == {"A": [], "B": []}
    assert read(text, directed=True) == {"A": [], "B": ["A"]}


@pytest.mark.parametrize(
    "content, message",
    [
        ("a b\nSt Mary c\n", "line 2: the weight 'c' is not a number"),
        ("a,b,1\n\nb,c,NaN\n", "line 3: the weight 'NaN'"),
        ("a,b,(10)\n", "line 1: the weight"),
        ("a,b,foe\nc,d,5\n", "line 1"),
        ('a b\n"St Mary c\n', "line 2: a quotation mark"),
        ('a,b\n"St Mary,c\n', "line 2: a quotation mark"),
        ("a,b\n,c\n", "line 2: a name is missing"),
        ("a,b\nb,c\nc d\n", "line 3: 'c d' is unclear"),
        ("a b\nb c\nc,d\n", "line 3: 'c,d' is unclear"),
        ("Our network\na,b\nb,c\n", "line 1: 'Our network' is unclear"),
        ("Our network,,\na,b,1\n", "line 1: 'Our network' is unclear"),
        ("a,b\n#N/A,c\n", "line 2: #N/A is a spreadsheet's error"),
        ("1,2\n3,NA\n4,NA\n", "line 2: 'NA' looks like a missing"),
        ("ann,bob\nbob,1.23457E+11\n", "line 2: '1.23457E.11' looks like a missing or rounded"),
        ("ann,bob\n\uff41nn,cy\n", "look like one user"),
        ("1,2.0\n2,\n", "'2.0' and '2' look like one user"),
        ("Jos\u00e9,a\nJose\u0301,b\n", "look like one user"),
        ("a,b # note\nb,c\n", "line 1"),
        ("source,target\nSmith, J,b\n", "line 2: it has more cells"),
        ("Exported,today\nsource,target\na,b\n", "line 2: a header follows"),
        ("a b\n" + "x" * 70_000, "line 2: it is longer"),
        ("a b\nb é\n".encode("latin-1"), "line 2: this is not UTF-8"),
        ("a b\n".encode("utf-16"), "UTF-16"),
        ("# nothing\n", "no users"),
        (gzip.compress(b"a b\n" * 99, mtime=0)[:-9], "cannot be unpacked"),
        (gzip.compress(b"\n" * 10_000_000, mtime=0), "holds more than"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_faults_name_their_line_and_cause(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


@settings(max_examples=300)
@given(st.text('ab1-. \t,;"#{}\n\r', max_size=30))
def test_any_text_is_read_or_refused(read, text):
    try:
        trusted = read(text)
    except InputError:
        return
    assert all(name and name not in peers for name, peers in trusted.items())


@pytest.mark.parametrize("gap", [" ", "\t", ","])
def test_a_long_file_keeps_its_rules_and_line_numbers(read, gap):
    lines = ["source target", *(f"{v} {v + 1}" for v in range(9000))]
    lines[4000:4000] = ["source target", "#no edge", "%no edge"]
    text = "\n".join(lines).replace(" ", gap) + "\n"
    assert read(text) == {str(v): [str(v + 1)] for v in range(9000)} | {"9000": []}
    with pytest.raises(InputError, match="line 9005: "):
        read(text + '"open')
