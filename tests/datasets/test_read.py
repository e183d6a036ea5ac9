import gzip
import os
import threading
from collections import Counter
from importlib.resources import files

import pytest
import torch

from neuromap_pyg.datasets import GraphFileError, read_graph
from tests.datasets.files import arcs, both_ways

CLEAN = "source,target,weight\n007,NA,1.5\nNA,Zoë,2\nZoë,007,0.25\n7,C#,4\n"
EDGES = [("007", "NA", 1.5), ("NA", "Zoë", 2), ("Zoë", "007", 0.25), ("7", "C#", 4)]
ROWS = CLEAN.partition("\n")[2]


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        ROWS,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r").rstrip(),
        CLEAN.replace("\n", "\n\n  \n,,\n"),
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace("2\n", "2,,\n"),
        CLEAN.replace(",", " , "),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " \t "),
        CLEAN.replace(",", ";").replace(".", ","),
        ROWS.replace(",", " ").replace(".", ","),
        ROWS.replace(",", "\t").replace(".", ","),
        CLEAN.replace("1.5", '"1,5"').replace("0.25", '"0,25"'),
        CLEAN.replace("Zoë,007", '"Zoe\u0308","007"'),
        "My network, 2024\nExported by,Ann\n\n" + CLEAN,
        "My network,,\n" + ROWS,
        "hero,friend,meetings\n" + ROWS,
        "A list of all my edges\n" + ROWS.replace(",", " "),
        "sep=,\n" + CLEAN,
        "# a comment\n% another\n" + CLEAN.replace("2\n", "2 # why\n  # more, and more\n"),
        "gene_x,gene_y,Edge Weight\n" + ROWS,
        "WEIGHT,Id,To,FROM\n" + "".join(f"{w},9,{v},{u}\n" for u, v, w in EDGES),
        ",u,v,weight\n" + "".join(f"{i},{u},{v},{w}\n" for i, (u, v, w) in enumerate(EDGES)),
        "".join(f"{u} {v} {{'weight': {w}, 'color': 'red'}}\n" for u, v, w in EDGES),
    ],
)
def test_every_spelling_gives_the_clean_files_graph(file, text):
    data = read_graph(file(text))
    assert data.node_names == ["007", "NA", "Zoë", "7", "C#"]
    assert arcs(data) == both_ways(EDGES)
    assert "5 nodes, 4 edges, undirected" in data.summary


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("10 9\n9 2\n", ["2", "9", "10"]),
        ("10,9\n,\n9,2\n", ["2", "9", "10"]),
        ("7 07\n7 +7\n", ["7", "07", "+7"]),
        ("1 2\n" * 200 + "1 02\n3.0 4e0\n", ["1", "2", "02", "3.0", "4e0"]),
        (f"{2**62} 1\n", ["1", str(2**62)]),
        (f"{10**30} {2**63}\n", [str(2**63), str(10**30)]),
        ("true,false\nnan,null\n", ["true", "false", "nan", "null"]),
        ("<b>,=1+1\n", ["<b>", "=1+1"]),
        ("Ann Lee,Bob Ray\nBob Ray,Cy\n", ["Ann Lee", "Bob Ray", "Cy"]),
        ('"Lee, Ann"\tBob\n', ["Lee, Ann", "Bob"]),
        ("node1,node2\nnode2,node3\n", ["node1", "node2", "node3"]),
        ("node1,node2\na,b\n", ["a", "b"]),
        ("a b\n1 2\n", ["1", "2"]),
        ("Edges of May 2024\n1 2\n2 3\n", ["1", "2", "3"]),
        ("% bip unweighted\n1 1\n2 1\n", ["left 1", "right 1", "left 2"]),
    ],
)
def test_names_stay_as_written(file, text, names):
    assert read_graph(file(text)).node_names == names


@pytest.mark.parametrize(
    ("text", "directed", "expected"),
    [
        ("a b\nb c\nc c\n", None, "ab ba bc cb cc"),
        ("a b\nb c\n", True, "ab bc"),
        ("a b\nb a\nc c\n", None, "ab ba cc"),
        ("a b\nb a\nc c\n", False, "ab ba cc"),
        ("a b\nb a\nb c\n", None, "ab ba bc"),
        ("a b\nb a\nb c\n", False, "ab ab ba ba bc cb"),
        ("a b\nb c\nc a\n", True, "ab bc ca"),
        ("a b\na b\n", None, "ab ab ba ba"),
        ("% asym unweighted\na b\n", None, "ab"),
        ("# Directed graph: x\na b\n", None, "ab"),
        ("# Directed graph: x\na b\n", False, "ab ba"),
        ("Source,Target,Type\na,b,Directed\n", None, "ab"),
        ("Source,Target,Type\na,b,Directed\nb,c,undirected\n", None, "ab bc cb"),
    ],
)
def test_direction(file, text, directed, expected):
    data = read_graph(file(text), directed=directed)
    assert arcs(data) == Counter((*pair, 1) for pair in expected.split())


def test_unequal_weights_in_the_two_directions_are_directed(file):
    data = read_graph(file("1 2 1\n2 1 2\n2 3 2\n3 2 1\n"))
    assert data.edge_weight.tolist() == [1, 2, 2, 1]
    assert "4 arcs, directed" in data.summary


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN + "\n# c\na,b,heavy\n", "line 8.*'heavy' is not a finite number"),
        (CLEAN + "a,b,-1\n", "line 6.*negative"),
        (CLEAN + "a,b,inf\n", "line 6.*finite"),
        (CLEAN + "a,b\n", "line 6.*weight is missing"),
        ("a,b,\n" + ROWS, "line 1.*weight is missing"),
        (CLEAN + "Total,,7\n", "line 6.*target is missing"),
        (CLEAN + "a,b,1,5\n", "line 6.*4 fields"),
        ("source,target\na,b,1\n", "line 2.*3 fields"),
        (CLEAN + '"a,b,1\nb,c,1\n', "line 6.*quote"),
        (CLEAN + '"a,b,1\nb",c,1\n', "line 6.*quote"),
        ("a\tb\t1,250\nb\tc\t3\n", "line 1.*decimals or thousands"),
        ("a;b;980\nb;c;1.250\n", "line 2.*decimals or thousands"),
        ("a;b;1,5\nb;c;2.5\n", "line 2.*one decimal mark"),
        ("a,#metoo\n#metoo,b\n", "line 2.*comment or an edge"),
        ("34\n1 2\n2 3\n", "line 1.*target is missing"),
        ("target,weight\na,1\n", "source and a target"),
        ("0 1 0 0 1\n1 0 0 0 0\n", "no edge list"),
        ("a,b\nZoë,b\n".encode("cp1252"), "line 2.*UTF-8"),
        ("a,b\nb\0,c\n", "line 2.*NUL"),
        ('{"nodes": [], "links": []}', "no nodes"),
        ("source,target\n", "no rows"),
        ("", "no rows"),
    ],
)
def test_broken_and_ambiguous_files_name_the_line_and_cause(file, text, message):
    with pytest.raises(GraphFileError, match=message):
        read_graph(file(text))


@pytest.mark.parametrize(
    ("text", "options", "edge"),
    [
        ("a\tb\t1,250\n", {"decimal": ","}, ("a", "b", 1.25)),
        ("#a,#b\n", {"comments": ""}, ("#a", "#b", 1)),
        ("a b -1\n", {"weight": False}, ("a", "b", 1)),
        ("from,to\n", {"header": False}, ("from", "to", 1)),
        ("x,y\na,b\n", {"header": True}, ("a", "b", 1)),
        ("a,1 b\n", {"separator": " "}, ("a,1", "b", 1)),
        ("a likes b\n", {"target": 2, "weight": False}, ("a", "b", 1)),
        ("n,y,x\n3,b,a\n", {"source": "x", "target": "y", "weight": "n"}, ("a", "b", 3)),
        ("a,ë\n".encode("utf-16"), {"encoding": "utf-16"}, ("a", "ë", 1)),
    ],
)
def test_options_settle_what_the_file_cannot(file, text, options, edge):
    assert arcs(read_graph(file(text), directed=True, **options)) == {edge: 1}


def test_weights_beyond_float32_keep_their_value(file):
    weight = read_graph(file("a b 1e-60\nb c 1e60\n"), directed=True).edge_weight
    assert weight.tolist() == pytest.approx([1e-60, 1e60], rel=1e-15, abs=0)  # pandas 2: 1 ulp


def test_the_summary_says_what_was_guessed(file):
    summary = read_graph(file("a,b\nb,c\nc,A\n")).summary
    assert "commas, no header" in summary
    assert "differ only in letter case" in summary
    summary = read_graph(file("Survey\nfrom;to;year\n1;2;1999\n# no more\n")).summary
    assert "ignored 'year'; skipped the line 'Survey'; skipped comments" in summary


def test_a_bad_byte_deep_in_a_long_file_has_its_line(file):
    with pytest.raises(GraphFileError, match=r"line 300001.*UTF-8"):
        read_graph(file(b"1 2\n" * 300_000 + b"\xff 3\n"))


def test_gzip(file):
    packed = gzip.compress(CLEAN.encode())
    assert arcs(read_graph(file(packed, "edges.CSV.GZ"))) == both_ways(EDGES)
    with pytest.raises(GraphFileError, match="decompressed"):
        read_graph(file(packed[:-9], "edges.csv.gz"))


@pytest.mark.parametrize(
    ("last", "edge"),
    [("07;2;1", ("07", "2", 1)), ("a;2;0,5", ("a", "2", 0.5)), ("3;4;2\n;;", ("3", "4", 2))],
)
def test_the_last_row_of_a_long_file_may_be_unlike_the_first(file, last, edge):
    data = read_graph(file("1;2;1,5\n" * 300_000 + last))
    assert arcs(data) == {("1", "2", 1.5): 300_000, ("2", "1", 1.5): 300_000} | both_ways([edge])


TRIANGLE = [("a", "b", 1.5), ("b", "c", 1), ("c", "c", 2)]
NUMBERED = [("1", "2", 1.5), ("2", "3", 1), ("3", "3", 2)]
VERTICES = '*Vertices 4\n1 "a" 0.1 0.2\n2 b\n% a comment\n3 "c"\n4 "d e"\n'
MATRIX = "%%MatrixMarket matrix {}\n% a comment\n"
GML = """Creator "x"
graph [ directed {}
node [ id 5 label "a" gt 1 ] node [ id 6 label "b" gt 1 ]
node [ id 7 label "c" gt 2 ] node [ id 8 label "d e" gt 2 ]
edge [ source 5 target 6 value 15e-1 ] edge [ source 6 target 7 ] edge [ source 7 target 7 value 2 ]
]"""
GRAPHML = """<graphml xmlns="http://graphml.graphdrawing.org/xmlns">
<key id="w" for="edge" attr.name="Weight" attr.type="double"><default>2</default></key>
<graph edgedefault="{}"><node id="a"/><node id="b"/><node id="c"/><node id="d e"/>
<edge source="a" target="b"><data key="w">1.5</data></edge>
<edge source="b" target="c"><data key="w">1</data></edge><edge source="c" target="c"/>
</graph></graphml>"""


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (VERTICES + "*Edges 3\n1 2 1.5 c Blue\n2 3\n\n3 3 2", both_ways(TRIANGLE)),
        ("*Network x\n" + VERTICES + "*arcs\n1 2 1,5\n2 3 1\n3 3 2\n*Edges", TRIANGLE),
        (VERTICES + "*Arcs\n1 2 1.5\n3 3 2\n*Edges\n2 3\n", [*TRIANGLE, ("c", "b", 1)]),
        (VERTICES + "*Matrix\n0 1.5 0 0\n0 0 1 0\n0 0 2 0\n0 0 0 0\n", TRIANGLE),
        (VERTICES + "*Arcslist\n1 2 3\n", [("a", "b", 1), ("a", "c", 1)]),
        ("*Vertices 4\n*Links\n1 2 1.5\n2 3 1\n3 3 2\n", both_ways(NUMBERED)),
        (MATRIX.format("coordinate real general") + "4 4 3\n1 2 1.5\n2 3 1\n3 3 2\n", NUMBERED),
        (
            MATRIX.format("coordinate real symmetric") + "4 4 3\n2 1 1.5\n3 2 1\n3 3 2\n",
            both_ways(NUMBERED),
        ),
        (
            MATRIX.format("array real general")
            + "4 4\n"
            + "0\n" * 4
            + "1.5\n0\n0\n0\n0\n1\n2\n"
            + "0\n" * 5,
            NUMBERED,
        ),
        (GML.format(0), both_ways(TRIANGLE)),
        (GML.format(1), TRIANGLE),
        (GRAPHML.format("undirected"), both_ways(TRIANGLE)),
        (GRAPHML.format("directed"), TRIANGLE),
    ],
)
def test_graph_formats_keep_direction_weights_and_isolated_nodes(file, text, expected):
    data = read_graph(file("\ufeff" + text.replace("\n", "\r\n")))
    assert data.num_nodes == len(data.node_names) == 4
    assert arcs(data) == Counter(expected)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (VERTICES + "*Edges\n1 2\n1 9\n", "line 9.*from 1 to 4"),
        (VERTICES + "4 again\n", "line 7.*no other"),
        (VERTICES + "*States\n", "line 7.*states"),
        (MATRIX.format("coordinate pattern symmetric") + "2 3 0\n", "square"),
        (MATRIX.format("coordinate pattern general") + "2 2 2\n1 2\n", "Expected another 1 lines"),
        (MATRIX.format("coordinate real general") + "2 2 1\n1 2\n", "Line 4: Invalid float"),
        (MATRIX.format("coordinate real general") + "2 2 1\n1 2 1,5\n", "line 4.*like 2 or 0.5"),
        (MATRIX.format("coordinate real general") + "2 2 1\n1 2 -1\n", r"\(1, 2\) is -1"),
        (MATRIX.format("coordinate complex general") + "2 2 0\n", "real, integer or pattern"),
        (GML.format(0)[:-1], "not valid GML"),
        (GML.format(0).replace("15e-1", "-1"), "from 5 to 6 has the value -1"),
        (GRAPHML.format("directed")[:-3], "line 6"),
    ],
)
def test_broken_graph_formats(file, text, message):
    with pytest.raises(GraphFileError, match=message):
        read_graph(file(text))


def test_a_huge_declared_size_costs_no_memory(file):
    text = MATRIX.format("coordinate pattern general") + f"{10**12} {10**12} 1\n1 {10**12}\n"
    data = read_graph(file(text))
    assert data.node_names == ["1", str(10**12)]
    assert "left out" in data.summary.lower()


@pytest.mark.parametrize(
    "labels",
    [
        "Zoë b\n007 a\n7 a\nlone b\n",
        "character,house\nZoë,b\n007,a\n7,a\nlone,b\nNA,\n",
        "Houses\n\nCLASS;Label;Id\nb;x;Zoë\na;y;007\na;z;7\nb;w;lone\n-1;v;NA\n",
    ],
)
def test_labels_are_keyed_by_name(file, labels):
    data = read_graph(file(CLEAN), labels=file(labels, "labels.csv"))
    assert data.node_names == ["007", "NA", "Zoë", "7", "C#", "lone"]
    assert data.y.tolist() == [0, -1, 1, 0, -1, 1]
    assert data.class_names == ["a", "b"]


def test_features_are_keyed_by_name_and_never_hold_the_classes(file):
    nodes = file("id;x;class;note;z\n2;-1,5;1;ok;3\n1;0;0;ok;4\n", "nodes.csv")
    data = read_graph(file("1 2\n"), features=nodes, labels=nodes)
    assert torch.equal(data.x, torch.tensor([[0, 4], [-1.5, 3]]))
    assert data.y.tolist() == [0, 1]
    assert read_graph(file("1 2\n"), features=file(",0,1\n2,5,6\n1,7,8\n", "x")).x[0, 1] == 8


def test_node_attributes_and_ids_of_gml(file):
    path = file(GML.format(0))
    assert read_graph(path).y.tolist() == [0, 0, 1, 1]
    assert read_graph(path, labels="label").y.tolist() == [0, 1, 2, 3]
    assert read_graph(path, labels=file("8 0\n5 1\n", "y")).y.tolist() == [1, -1, -1, 0]


@pytest.mark.parametrize(
    ("option", "text", "message"),
    [
        ("labels", "x a\ny a\n", "no row names a node"),
        ("labels", "1 a\n2 b\n1 c\n", "line 3.*has a row already"),
        ("labels", "id,colour,shape\n1,a,b\n", "which of the columns"),
        ("features", "1 0.5\n", "no row for '2'"),
        ("features", "id,x\n1,0.5\n2,\n", "line 3.*feature x is missing"),
        ("features", "id,x\n1,1\n2,2\nTotal,3\n", "line 4.*totals"),
    ],
)
def test_broken_node_tables(file, option, text, message):
    with pytest.raises(GraphFileError, match=message):
        read_graph(file("1 2\n"), **{option: file(text, "nodes.txt")})


@pytest.mark.parametrize(
    ("name", "labels", "facts"),
    [
        ("email-eu-core/email-Eu-core.txt.gz", None, "1,005 nodes, 25,571 arcs (642 self-loops)"),
        ("email-eu-core/email-Eu-core.txt", "email-Eu-core-department-labels.txt", "42 classes"),
        ("polblogs/polblogs.gml", None, "1,490 nodes, 19,090 arcs (3 self-loops)"),
        ("polblogs/polblogs.net", None, "1,490 nodes, 19,087 edges and 3 self-loops"),
        ("football/football.gml", None, "115 nodes, 613 edges"),
        ("dolphins/dolphins.gml", None, "62 nodes, 159 edges"),
        ("dolphins/dolphins.mtx", None, "62 nodes, 159 edges"),
        ("game-of-thrones/got-edges.csv", None, "107 nodes, 352 edges"),
        ("game-of-thrones/got-network.graphml", None, "107 nodes, 352 edges"),
        ("wiki-vote/Wiki-Vote.txt", None, "7,115 nodes, 103,689 arcs"),
        ("ca-condmat/CA-CondMat.txt", None, "23,133 nodes, 93,439 edges and 58 self-loops"),
        ("ca-grqc/ca-GrQc.txt", None, "5,242 nodes, 14,484 edges and 12 self-loops"),
        ("email-enron/email-Enron.txt.gz", None, "36,692 nodes, 183,831 edges"),
        ("facebook-ego/facebook_combined.txt", None, "4,039 nodes, 88,234 edges"),
        ("konect/opsahl-usairport/out.opsahl-usairport", None, "1,574 nodes, 28,236 arcs"),
        ("jazz/jazz.net", None, "198 nodes, 2,742 edges"),
        ("power-grid/power.mtx", None, "4,941 nodes, 6,594 edges"),
        ("pubmed-graph/edges.csv", "labels.csv", "19,717 nodes, 44,324 edges"),
        ("lfr/undirected_n10000_mu0.3/network.dat", None, "10,000 nodes, 76,426 edges"),
        ("lfr/directed_n1000/network.dat", "community.dat", "1,000 nodes, 15,381 arcs"),
        ("lfr/overlapping_n150_mu0.1/network.dat", "community.dat", "17 classes, 30 nodes in sev"),
    ],
)
def test_real_files_have_their_published_counts(real_data, name, labels, facts):
    path = real_data / name
    data = read_graph(path, labels=labels and path.with_name(labels))
    assert facts in data.summary
    if "edges" in facts:
        assert f" {(data.edge_index[0] < data.edge_index[1]).sum():,} edges" in facts
        assert data.is_undirected()


@pytest.mark.parametrize(
    ("labels", "features", "x"),
    [
        ("id,age,y\n1,30,0\n2,40,1\n", None, [[30], [40]]),
        ("1 30 7 a\n2 40 8 b\n", None, [[30, 7], [40, 8]]),
        ("id,house\n1,0\n2,1\n", "id,House,age\n1,0,30\n2,1,40\n", [[30], [40]]),
        ("id,class\n1,0\n2,1\n", "id,x,y\n1,3,5\n2,4,6\n", [[3, 5], [4, 6]]),
        (",0\n1,0\n2,1\n", ",0,1\n1,3,5\n2,4,6\n", [[3, 5], [4, 6]]),
        ('"","x"\n"1",0\n"2",1\n', "id,x,z\n1,3,5\n2,4,6\n", [[3, 5], [4, 6]]),
        ("1 0\n2 1\n", "1 3 5\n2 4 6\n", [[3, 5], [4, 6]]),
        ('"age" "y"\n"1" 30 0\n"2" 40 1\n', None, [[30], [40]]),
    ],
)
def test_the_column_of_classes_is_never_a_feature(file, labels, features, x):
    data = read_graph(
        file("1 2\n"), labels=file(labels, "y"), features=file(features or labels, "x")
    )
    assert (data.y.tolist(), data.x.tolist()) == ([0, 1], x)


@pytest.mark.parametrize("missing", ["NA", "-1.0", "-1", "nan", "#N/A", " NULL", "?", ""])
def test_missing_values_are_no_classes(file, missing):
    labels = file(f"id,class\n1,10.0\n2,{missing}\n3,2\n4,2.0\n", "y.csv")
    data = read_graph(file("1 2\n2 3\n3 4\n"), labels=labels)
    assert (data.y.tolist(), data.class_names) == ([1, -1, 0, 0], ["2", "10"])


def test_ids_spelled_as_floats_in_a_node_table(file):
    graph, labels = file("1 100000\n"), file("id,class\n1,a\n1e+05,b\n", "y.csv")
    with pytest.raises(GraphFileError, match=r"y\.csv: 100000 and 1e\+05.*numeric_ids"):
        read_graph(graph, labels=labels)
    assert read_graph(graph, labels=labels, numeric_ids=True).y.tolist() == [0, 1]


ONCE = [(node, (node + step) % 1000) for node in range(1000) for step in range(1, 6)]
BACK = [(target, source) for source, target in ONCE]


@pytest.mark.parametrize("weight", ["", " 0.5"])
@pytest.mark.parametrize(
    ("rows", "directed", "num_arcs"),
    [
        (ONCE + BACK[:1], False, 10_002),
        (ONCE + BACK[1:], False, 10_000),
        (ONCE + BACK + BACK[:1], False, 10_002),
        (ONCE + BACK[:50], True, 5050),
        (ONCE + BACK[50:], True, 9950),
    ],
)
def test_a_stray_line_does_not_make_a_graph_directed(file, rows, directed, num_arcs, weight):
    path = file("".join(f"{source} {target}{weight}\n" for source, target in rows))
    data = read_graph(path)
    assert data.is_directed() == directed
    assert sum(arc[2] for arc in arcs(data).elements()) == num_arcs * float(weight or 1)
    assert read_graph(path, directed=True).num_edges == len(rows)


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
@pytest.mark.parametrize("text", ["".join(f"{u} {v}\n" for u, v in ONCE), GML.format(0), GRAPHML])
def test_a_pipe_is_read_whole(tmp_path, file, text):
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_text, args=[text], daemon=True).start()
    assert arcs(read_graph(pipe)) == arcs(read_graph(file(text)))


def test_limits_on_line_length_and_decompressed_size(file):
    with pytest.raises(GraphFileError, match=r"line 2.*limit of 1,000,000 characters"):
        read_graph(file("a b\nc " + "d" * 999_999 + "\ne f\n"))
    assert read_graph(file(GML.format(0).replace("\n", " ") + " " * 2_000_000)).num_nodes == 4
    bomb = file(gzip.compress(b"1 2\n" * 2**18) * 2**11, "two-gigabytes.txt.gz")
    with pytest.raises(GraphFileError, match=r"limit of 268,435,456 bytes.*max_bytes"):
        read_graph(bomb)
    with pytest.raises(GraphFileError, match="limit of 1,000 bytes"):
        read_graph(bomb, max_bytes=1000)


def test_the_file_config_offers_every_keyword_with_its_default():
    from omegaconf import OmegaConf

    config = OmegaConf.to_container(
        OmegaConf.load(files("neuromap_pyg.configs") / "dataset/file.yaml")
    )
    assert read_graph.__kwdefaults__.items() <= config.items()


@pytest.mark.parametrize(("y", "width"), [([7, 7, 3, 3], 1), ([1, 2, 3, 3], 2), ([1, 2, 1, 2], 2)])
def test_a_column_y_is_a_feature_unless_it_repeats_another_files_classes(y, width, tmp_path):
    edges, labels, features = (tmp_path / name for name in ("e.csv", "l.csv", "f.csv"))
    edges.write_text("source,target\na,b\nb,c\nc,d\n")
    labels.write_text("id,class\nd,red\nc,red\nb,blue\na,blue\n")
    rows = (f"{name},0.5,{value}\n" for name, value in zip("abcd", y, strict=True))
    features.write_text("id,x,y\n" + "".join(rows))
    assert read_graph(edges, labels=labels, features=features).x.shape == (4, width)
