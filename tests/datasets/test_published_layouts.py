"""Files as people publish them are read rightly, or refused for the right cause."""

import csv
import json
import sys
from pathlib import Path

import networkx as nx
import pandas as pd
import pytest

from neuromap_pyg.datasets import GraphFileError, read_graph
from tests.datasets.files import arcs, links

HERE = Path(__file__).parent
CASES = list(csv.DictReader((HERE / "cases.csv").read_text().splitlines()))
ENGINES = {".parquet": "pyarrow", ".xlsx": "openpyxl"}


def refusal(path, **options):
    with pytest.raises(GraphFileError) as error:
        read_graph(path, **options)
    return str(error.value).replace(str(path), "")


def assert_counts(data, case):
    edges = data.num_edges // (1 if data.is_directed() else 2)
    found = data.num_nodes, edges, data.is_directed(), "edge_weight" in data
    assert list(map(str, found)) == [case[k] for k in ("nodes", "edges", "directed", "weighted")]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["file"])
def test_cases(case):
    path = HERE / "cases" / case["file"]
    pytest.importorskip(ENGINES.get(path.suffix, "pandas"))
    if path.stem in ("header_repeated", "matrix_two_mode") or not case["or_refusal_naming"]:
        assert_counts(read_graph(path), case)
    else:
        assert case["or_refusal_naming"] in refusal(path)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("contacts_t_i_j.dat", {"source": 1, "target": 2}),
        ("count_line.txt", {"header": True}),
        ("hash_header_scores.tsv", {"weight": "combined_score"}),
        ("interaction_id_first.tsv", {"source": "Gene Interactor A", "target": 2, "weight": False}),
        ("interactions.sif", {"format": "edges", "target": 2}),
        ("named_count_column.csv", {"weight": "calls"}),
        ("pandas_float_ids.csv", {"numeric_ids": True}),
        ("r_exponent_ids.csv", {"numeric_ids": True}),
        ("ratings.csv", {"bipartite": True}),
        ("text_header.csv", {"header": True}),
        ("text_third_column.csv", {"weight": False}),
        ("unix_times.txt", {"weight": False}),
    ],
)
def test_the_keyword_that_a_refusal_names_settles_it(name, options):
    case = next(case for case in CASES if case["file"] == name)
    assert_counts(read_graph(HERE / "cases" / name, **options), case)


@pytest.mark.parametrize(
    "name", ["colouring.col", "comment_first.dot", "edgelist1.dl", "hubs.lgl", "metis.graph",
             "neighbours.adjlist", "network.cx", "small.gdf"]
)  # fmt: skip
def test_unread_formats_are_named_without_their_extension_too(file, name):
    word = next(case for case in CASES if case["file"] == name)["or_refusal_naming"]
    assert word in refusal(file((HERE / "cases" / name).read_bytes()))


RING = "".join(f"{i} {(i + 1) % 12}\n" for i in range(12))
PAJEK = '*Vertices 3\n1 "a"\n2 "b"\n3 "c"\n'
GEXF = """<gexf xmlns="{}" xmlns:viz="http://gexf.net/1.3/viz"><graph defaultedgetype="{}"><nodes>
<node id="0" label="a" start="1"><viz:size value="2"/></node><node id="1" label="b"/>
<node id="2" label="c"/></nodes><edges><edge id="0" source="0" target="1" type="undirected"/>
<edge id="0" source="1" target="2" weight="2"/></edges></graph></gexf>"""


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        # Headers
        ("#source,target,weight\na,b,2\nb,c,1\n", "a-b:2 b-c"),
        ("# u v time\n1 2 5\n2 3 9\n", "1-2 2-3"),
        ("#geneA\tgeneB\nx\ty\nz\tw\nq\tr\n", "x-y z-w q-r"),
        ("# undirected weighted graph\n1 2 3\n2 3 1\n", "1-2:3 2-3"),
        ("t i j\n20 1 2\n40 1 2\n40 2 3\n", "1-2 1-2 2-3"),
        ("time,home,away\n15,a,b\n9,c,d\n", "a-b c-d"),
        ("1, 2\n2, 1\n3, 4\n4, 3\n", "1-2 3-4"),
        ("Name: friends\nYear: 2020\nBy: Ann\n\nfrom,to\na,b\n", "a-b"),
        ("u,v,start,end\n1,2,10,20\n2,3,15,30\n", "1-2 2-3"),
        ("start,end\na,b\nc,d\n", "a-b c-d"),
        ("gene1,gene2,source\na,b,GEO\nb,c,GEO\n", "a-b b-c"),
        ("protein1 protein2 combined_score\na b 900\nb c 150\n", "a-b:900 b-c:150"),
        ("follower,followee\n1,2\n2,3\n", "1-2 2-3"),
        ("user_id,friend_id\n1,2\n2,3\n", "1-2 2-3"),
        ("id,friend,note\n1,2,x\n1,3,y\n", "1-2 1-3"),
        ("id_1,id_2\n1,2\n2,3\n", "1-2 2-3"),
        ("author,paper\n1,11\n2,11\n", "1-11 2-11"),
        ("from,to,timestamp,edge_id,note\n1,2,5,7,x\n2,3,9,4,y\n", "1-2 2-3"),
        ("from,to,n\n1,2,1\n2,3,1\n", "1-2 2-3"),
        ("from,to,weight,distance\n1,2,3,40\n2,3,1,50\n", "1-2:3 2-3"),
        ("\ufeffsource,target\r\n1,2\r\n\ufeffsource,target\r\n2,3\r\nsource,target", "1-2 2-3"),
        ("Source,Target,Type,Id,Label,timeset,Weight\na,b,Directed,0,,,2\n", "a>b:2"),
        # Row names, from pandas and R
        (",0,1,2\n0,11,12,5\n1,12,13,2\n2,13,11,4\n", "11-12:5 12-13:2 13-11:4"),
        ("\t0\t1\n0\ta\tb\n1\tb\tc\n", "a-b b-c"),
        (",0,1\n0,0,2\n1,0,3\n2,0,1\n3,0,4\n", "0-1 0-2 0-3 0-4"),
        ("Unnamed: 0,u,v\n0,a,b\n1,b,c\n", "a-b b-c"),
        ('"","V1","V2"\n"1",5,6\n"2",6,7\n', "5-6 6-7"),
        ('"V1" "V2" "V3"\n"4" 5 6 2\n"9" 6 7 1\n', "5-6:2 6-7"),
        ("from\tto\tweight\n1\ta\tb\t2\n2\tb\tc\t1\n3\tc\td\t1\n", "a-b:2 b-c c-d"),
        # Direction in comments
        ("% A directed network\n1 2\n", "1>2"),
        ("# directed: false\n1 2\n2 1\n2 3\n", "1-2 1-2 2-3"),
        ("# Films directed by the same person\n1 2\n", "1-2"),
        ("# directed links, made undirected\n1 2\n", "1-2"),
        # Weights by position
        ("0 1 2\n1 2 3\n2 3 1\n", "0-1:2 1-2:3 2-3"),
        ("0 1 1\n0 2 2\n0 3 3\n", "0-1 0-2:2 0-3:3"),
        ("1 2 3 1082040961\n2 3 1 1082040999\n", "1-2:3 2-3"),
        ("% sym positive\n1 2 3 7\n2 3 1 2\n", "1-2:3 2-3"),
        ("a,b,{'weight': 2, 'kind': 'x'}\nb,c,{}\n", "a-b:2 b-c"),
        ("a\tb\t{}\nb\tc\t{'color': 'red'}\n", "a-b b-c"),
        ("a b {'count': np.int64(3)}\n", "a-b:3"),
        # Matrices
        ("name;a;b;c\na;0;1,5;0\nb;1,5;0;2\nc;0;2;0\n", "a-b:1.5 b-c:2"),
        (",c,a,b\na,0,0,1\nb,2,0,0\nc,0,1,0\n", "a>b b>c:2 c>a"),
        ('"a" "b" "c"\n"a" 0 1 0\n"b" 1 0 1\n"c" 0 1 0\n', "a-b b-c"),
        (",a,b,c\na,-,3,\nb,,-,1\nc,,,-\n", "a-b:3 b-c"),
        (",a,b\na,0,1\nb,1,0\n", "a-b"),
        (",0,1,2\n0,0.0,1.0,0.0\n1,1.0,0.0,1.0\n2,0.0,1.0,0.0\n", "0-1 1-2"),
        (",11,12,13\n11,1,1,0\n12,1,1,0\n13,0,0,1\n", "11-11 11-12 12-12 13-13"),
        ("a,b,c,d\n0,1,0,0\n1,0,1,0\n0,1,0,1\n0,0,1,0\n", "a-b b-c c-d"),
        (",E1,E2\nAnn,1,0\nBob,2,1\nCy,0,1\n", "Ann-E1 Bob-E1:2 Bob-E2 Cy-E2"),
        ("%MatrixMarket matrix coordinate integer general\n2 2 1\n1 2 1.5\n", "1>2:1.5"),
        ("%%MatrixMarket matrix array real general\n1 2\n0\n3\n", "row_1-column_2:3"),
        # Pajek
        (PAJEK + '*Arcs :1 "likes"\n1 2\n*Edges :1 "likes"\n2 3\n', "a>b b-c"),
        ("*Partition p\n*Vertices 3\n1\n1\n2\n*Network n\n" + PAJEK + "*Edges\n1 2\n", "a-b"),
        (PAJEK + "*Edges\n1 2\n*Vector size\n*Vertices 3\n0.5\n0.1\n2\n", "a-b"),
        (PAJEK + "*Edges\n1 2 c Red\n2 3 2.5 w 3\n1 3\n", "a-b b-c:2.5 a-c"),
        # JSON and GEXF
        ('{"nodes": [{"id": "a"}, {"id": "b"}], "links": [{"source": 0, "target": 1}]}', "a-b"),
        ('{"nodes": [{"name": "a"}, {"name": "b"}], "edges": [{"from": "b", "to": "a"}]}', "a-b"),
        ('{"nodes": [{"id": 1}, {"id": 0}], "links": [{"source": 0, "target": 0}]}', "0-0"),
        ('[{"source": "a", "target": "b", "weight": 2}]', "a-b:2"),
        (
            '{"elements": {"edges": [{"data": {"source": "a", "target": "b", "weight": 2}}]}}',
            "a-b:2",
        ),
        (GEXF.format("http://gexf.net/1.3", "directed"), "a-b b>c:2"),
        (GEXF.format("http://www.gephi.org/gexf/1.1draft", "undirected"), "a-b b-c:2"),
        ('Creator "x" graph [ node [ id 1 ] node [ id 2 ] edge [ source 1 target 2 ] ]', "1-2"),
    ],
)
def test_ordinary_files_are_read(file, text, expected):
    assert arcs(read_graph(file(text))) == links(expected)


@pytest.mark.parametrize(
    ("text", "cause", "options", "expected"),
    [
        ("who;whom\na;b\nc;b\n", "header=True", {"header": True}, "a-b c-b"),
        ("x y\na b\nc b\n", "header=False", {"header": False}, "x-y a-b c-b"),
        ("0,1\n11,12\n12,13\n", "header=True", {"header": True}, "11-12 12-13"),
        ("3\n1 2\n2 3\n", "count", {"header": True}, "1-2 2-3"),
        ("3 2\n1 2 0.5\n2 3 2\n", "count", {"header": True}, "1-2:0.5 2-3:2"),
        ("3 3 2\n1 2\n2 3\n", "count", {"header": True}, "1-2 2-3"),
        ("4 4 3\n1 2 5\n2 3 1\n3 4 1\n", "count", {"header": True}, "1-2:5 2-3 3-4"),
        ("from,to,km\na,b,5\nb,c,2\n", "'km'", {"weight": False}, "a-b b-c"),
        ("from;to;share\na;b;0,5\nb;c;\nc;d;2\n", "'share'", {"weight": False}, "a-b b-c c-d"),
        ("x,y,distance\na,b,5\nb,c,2\n", "'distance'", {"weight": True}, "a-b:5 b-c:2"),
        ("u,v,weight1,weight2\na,b,5,2\n", "'weight2'", {"weight": "weight2"}, "a-b:2"),
        ("1 2 3 0.5\n2 3 1 2\n", "weight=3", {"weight": 3}, "1-2:0.5 2-3:2"),
        ("a b {'calls': 2}\nb c {'calls': 3}\n", "'calls'", {"weight": "calls"}, "a-b:2 b-c:3"),
        ("from,to,effect,weight\na,b,+,2\nb,c,-,3\n", "sign", {"weight": "weight"}, "a-b:2 b-c:3"),
        ("1 2 1\n2 3 -1\n", "sign", {"weight": False}, "1-2 2-3"),
        ("a b 1999\nb c 2004\n", "time", {"weight": 2}, "a-b:1999 b-c:2004"),
        ("a,b,1700000000123\nb,c,1700000000000\n", "time", {"weight": False}, "a-b b-c"),
        ("a,b,20240131\nb,c,20230101\n", "time", {"weight": False}, "a-b b-c"),
        ("1 2 0\n1 2 20\n2 3 45\n", "time", {"weight": False}, "1-2 1-2 2-3"),
        ("a,b,2024-01-31\nb,c,2024-02-01\n", "weight=False", {"weight": False}, "a-b b-c"),
        ("1 pp 2\n2 pp 3\n3 pd 1\n", "target=2", {"target": 2}, "1-2 2-3 3-1"),
        (
            "1 11 12 2\n1 12 13 1\n2 13 11 3\n",
            "source=1",
            {"source": 1, "target": 2, "weight": 3},
            "11-12:2 12-13 13-11:3",
        ),
        (
            "nr,caller,callee\n1,5,6\n2,6,7\n3,7,5\n",
            "source='caller'",
            {"source": "caller", "target": "callee"},
            "5-6 6-7 7-5",
        ),
        ("author,paper\n1,2\n2,2\n", "bipartite=False", {"bipartite": False}, "1-2 2-2"),
        ("uid,mid\n1,1\n2,1\n", "bipartite", {"bipartite": True}, "uid_1-mid_1 uid_2-mid_1"),
        ("# user item rating\n1 2 4\n2 2 1\n", "bipartite", {"bipartite": True},
         "user_1-item_2:4 user_2-item_2"),
        (
            "1\t1\t3\t881250949\n2\t1\t5\t891717742\n",
            "bipartite",
            {"bipartite": True},
            "left_1-right_1:3 left_2-right_1:5",
        ),
        ("a;b\n1;2,0\n2;3,0\n", "2,0", {"numeric_ids": True}, "1-2 2-3"),
        ("1.0 2\n1 2\n", "1.0", {"numeric_ids": False}, "1.0-2 1-2"),
        ("0 1 0\n1 0 1\n0 1 0\n", "matrix", {"format": "matrix"}, "0-1 1-2"),
        ("who,e1,e2,e3\na,1,0,0\nb,1,0,1\nc,0,0,1\nd,0,1,0\n", "matrix", {"bipartite": True},
         "a-e1 b-e1 b-e3 c-e3 d-e2"),
        ('"","a.b","c"\n"a b",0,1\n"c",1,0\n', "bipartite=False", {"bipartite": False}, "a_b-c"),
    ],
)  # fmt: skip
def test_two_readings_are_refused_until_a_keyword_settles_it(file, text, cause, options, expected):
    assert cause in refusal(file(text))
    assert arcs(read_graph(file(text), **options)) == links(expected)


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("g.txt", "12 12\n" + RING, "count"),
        ("g.txt", "1: 2 3\n2: 1\n3: 1\n", "adjacency list"),
        ("g.txt", "a b c d\nb a\nc a d\nd a c e f\n", "adjacency list"),
        ("g.csv", "post_id,user,tag_id\n7,a,1\n9,b,1\n4,a,2\n", "source and target"),
        ("g.csv", ",a,b,Total\na,0,1,1\nb,1,0,1\nTotal,1,1,2\n", "totals"),
        ("g.csv", ",a,b,c\na,0,1,x\nb,1,0,1\nc,0,1,0\n", "'x' is not a finite number"),
        ("g.txt", "".join(f"{i} {i % 5} {(i + 2) % 5}\n" for i in range(12)), "source=1"),
        ("g.txt", "0 1 2 3 4\n1 0\n2 0\n3 0\n4 0\n", "adjacency list"),
        ("g.txt", "0 1\n1 2 5\n2 3 1\n3 4 2\n", "weight is missing"),
        ("g.net", "*Multilayer\n1 1 1 2 1\n", "multilayer"),
        ("g.json", '{"a": ["b"], "b": ["a"]}', "adjacency list"),
        ("g.txt", '/* made\nby hand */\nstrict graph "my graph"\n{\n a -- b\n}\n', "DOT"),
        ("g.txt", "p sp 2 1\na 1 2 5\n", "DIMACS"),
        ("g.dat", "dl nr=2, nc=2\ndata:\n1 0\n0 1\n", "DL"),
        ("g.SIF", "a pp b c d\n", "SIF"),
        ("g.csv", "<!DOCTYPE html><html>Not found</html>", "XML"),
        ("g.zip", "PK", "unpack"),
        ("g.tar.gz", "", "unpack"),
        ("g.xls", "", "xlsx"),
        ("g.net", PAJEK + "*Matrix :1\n0 1 0\n0 0 0\n0 0 0\n*Matrix :2\n", "relation"),
        ("g.paj", (PAJEK + "*Edges\n1 2\n") * 2, "second network"),
        ("g.net", PAJEK + "*Matrix\n0 1\n0 0\n", "3 entries"),
        ("g.graphml", "<graphml><graph/><graph/></graphml>", "several"),
        (
            "g.json",
            '{"nodes": [{"id": "a"}], "links": [{"source": "a", "target": "z"}]}',
            "names z",
        ),
        ("g.gml", "graph [ node [ id 1 ] edge [ source 1 target 1 sign -1 ] ]", "sign"),
    ],
)
def test_other_refusals_name_the_cause(file, name, text, cause):
    assert cause in refusal(file(text, name))


@pytest.mark.parametrize("kind", [nx.Graph, nx.DiGraph, nx.MultiGraph, nx.MultiDiGraph])
@pytest.mark.parametrize("form", ["gexf", "gml", "graphml", "json", "pajek", "edgelist", "csv"])
def test_what_networkx_writes_is_read_back(tmp_path, kind, form):
    graph = kind()
    graph.add_weighted_edges_from([("a", "b", 2), ("b", "a", 1), ("b", "c", 0.5), ("c", "d", 3)])
    graph.add_weighted_edges_from([("c", "d", 4), ("d", "d", 1)])
    path = tmp_path / f"graph.{form}"
    if form == "json":
        path.write_text(json.dumps(nx.node_link_data(graph, edges="edges")))
    elif form == "csv":
        nx.to_pandas_adjacency(graph).to_csv(path)
    else:
        getattr(nx, f"write_{form}")(graph, path)
    data = read_graph(path, directed=graph.is_directed() if form == "edgelist" else None)
    found = pd.DataFrame(0.0, list(graph), list(graph))
    for source, target, weight in arcs(data).elements():
        found.loc[source, target] += weight
    assert found.equals(nx.to_pandas_adjacency(graph))


@pytest.mark.parametrize(
    ("name", "options", "sides"),
    [
        ("infomap_bipartite.net", {}, {"bee moth fly": 0, "sage thyme": 1}),
        ("pajek_two_mode_matrix.net", {}, {"Orla Pim Quin": 0, "chess rowing": 1}),
        ("matrix_two_mode.csv", {}, {"p1 p2 p3": 0, "e1 e2 e3 e4 e5": 1}),
        ("rectangular.mtx", {}, {"row_1 row_2 row_3": 0, "column_1 column_2": 1}),
        (
            "ratings.csv",
            {"bipartite": True},
            {"userId_1 userId_2 userId_3": 0, "itemId_1 itemId_2 itemId_3": 1},
        ),
        (
            "text_header.csv",
            {"bipartite": True, "header": True},
            {"Ida Jon Kai": 0, "North_Hall Dock_Shed": 1},
        ),
    ],
)
def test_two_kinds_of_node_are_one_graph_with_node_type(name, options, sides):
    data = read_graph(HERE / "cases" / name, **options)
    expected = {n.replace("_", " "): side for names, side in sides.items() for n in names.split()}
    assert dict(zip(data.node_names, data.node_type.tolist(), strict=True)) == expected
    assert data.node_type[data.edge_index].sum(0).eq(1).all()


def test_networkx_sides_are_kept_and_none_are_invented(tmp_path):
    nx.write_graphml(nx.complete_bipartite_graph(2, 1), tmp_path / "two.graphml")
    assert read_graph(tmp_path / "two.graphml").node_type.tolist() == [0, 0, 1]
    nx.write_gml(nx.complete_graph(3), tmp_path / "one.gml")
    assert "two sides" in refusal(tmp_path / "one.gml", bipartite=True)


def test_parquet_keeps_names_and_serves_for_node_tables(tmp_path):
    pytest.importorskip("pyarrow")
    frame = pd.DataFrame({"to": ["007", 'a,"b'], "from": ["#x", "NA"], "weight": [0.5, 2]}, [7, 3])
    frame.assign(tags=[[1], []], to=frame["to"].astype("category")).to_parquet(
        tmp_path / "e.parquet"
    )
    nodes = pd.DataFrame({"class": list("aabb"), "age": [1, 2, 3, 4]}, ["#x", "007", "NA", 'a,"b'])
    nodes.to_parquet(path := tmp_path / "n.parquet")
    data = read_graph(tmp_path / "e.parquet", directed=True, labels=path, features=path)
    assert arcs(data) == {("#x", "007", 0.5): 1, ("NA", 'a,"b', 2): 1}
    assert (data.y.tolist(), data.x[:, 0].tolist()) == ([0, 0, 1, 1], [1, 2, 3, 4])


@pytest.mark.parametrize("names", [list("abcde"), [10, 20, 30, 40, 50]])
@pytest.mark.parametrize("index_name", [None, "person"])
def test_a_matrix_in_parquet(tmp_path, names, index_name):
    pytest.importorskip("pyarrow")
    ring = [[(i + 1) * (j == (i + 1) % 5) for j in range(5)] for i in range(5)]
    frame = pd.DataFrame(ring, pd.Index(names, name=index_name), list(map(str, names)))
    frame.to_parquet(path := tmp_path / "m.parquet")
    expected = {(str(names[i]), str(names[(i + 1) % 5]), i + 1): 1 for i in range(5)}
    assert arcs(read_graph(path)) == expected


def test_ends_in_the_index_of_a_parquet_file(tmp_path):
    pytest.importorskip("pyarrow")
    calls = pd.DataFrame({"caller": [1, 1, 1, 2], "callee": [2, 2, 3, 3]})
    calls.value_counts().to_frame("calls").to_parquet(path := tmp_path / "e.parquet")
    expected = {("1", "2", 2): 1, ("1", "3", 1): 1, ("2", "3", 1): 1}
    assert arcs(read_graph(path, directed=True)) == expected


def test_parquet_stores_consecutive_ids_as_a_range(tmp_path):
    pytest.importorskip("pyarrow")
    children = pd.RangeIndex(1, 70_001, name="child")  # more than one batch
    tree = pd.DataFrame({"parent": children // 2, "weight": 2}, children)
    tree.to_parquet(path := tmp_path / "e.parquet")
    sources, targets = read_graph(path, directed=True).edge_index.tolist()
    assert (sources, targets) == (list(children), list(children // 2))


def test_positions_in_parquet_leave_out_the_index(tmp_path):
    pytest.importorskip("pyarrow")
    frame = pd.DataFrame([[1, 2], [2, 3], [3, 4]], [9, 5, 6], ["0", "1"])
    frame.to_parquet(path := tmp_path / "e.parquet")
    assert read_graph(path, source=0, target=1).node_names == ["1", "2", "3", "4"]


@pytest.mark.parametrize("row", ["({}, {})", "('n{}', 'n{}'),", "({} {})", "({}, {}, 0.5)"])
def test_printed_pairs_are_refused(tmp_path, row):
    (path := tmp_path / "e.txt").write_text("\n".join(row.format(i, i + 1) for i in range(9)))
    assert "brackets" in refusal(path)


def test_names_may_start_with_brackets(tmp_path):
    (path := tmp_path / "e.csv").write_text("(R)-a,b (2)\n(R)-a,c (3)\n")
    assert read_graph(path).node_names == ["(R)-a", "b (2)", "c (3)"]


def test_hashtags_below_a_header(tmp_path):
    (path := tmp_path / "e.csv").write_text("source,target\n#a,#b\n#b,#c\n")
    assert "comments=''" in refusal(path)
    assert read_graph(path, comments="").node_names == ["#a", "#b", "#c"]


def test_a_workbooks_sheets(tmp_path):
    pytest.importorskip("openpyxl")
    edges = pd.DataFrame({"Source": ["007", 1], "Target": ["NA", "007"], "Weight": [1.5, 2]})
    with pd.ExcelWriter(path := tmp_path / "graph.xlsx") as book:
        pd.DataFrame({"Id": ["NA", 1], "Group": ["x", "y"]}).to_excel(book, sheet_name="Nodes")
        edges.to_excel(book, sheet_name="May", index=False, startrow=2, startcol=1)
    assert "['Nodes', 'May']" in refusal(path)
    data = read_graph(path, sheet="May", labels=path)
    assert (arcs(data), data.y.tolist()) == (links("007-NA:1.5 1-007:2"), [-1, 0, 1])


@pytest.mark.parametrize("suffix", ENGINES)
def test_a_missing_engine_names_its_extra_and_a_broken_file_itself(file, monkeypatch, suffix):
    pytest.importorskip(ENGINES[suffix])
    assert "not a" in refusal(file("a,b\n", f"edges{suffix}"))
    monkeypatch.setitem(sys.modules, ENGINES[suffix], None)
    with pytest.raises(ImportError, match=rf"neuromap-pyg\[{suffix[1:]}\]"):
        read_graph(HERE / "cases" / f"edges{suffix}")
