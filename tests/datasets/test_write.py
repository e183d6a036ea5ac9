import csv

import networkx as nx
import pytest
import scipy.sparse
import torch
from torch_geometric.data import Data

from neuromap_pyg import metrics
from neuromap_pyg.datasets import read_graph, spreadsheet_text, write_communities
from neuromap_pyg.functional import codelength, compute_flow
from tests.graphs import dense_adjacency, random_graph

NAMES = ["007", "=1+1", '<b>&"', "Zoë\nLee", "a;=2", "-5"]
LABELS = [1, 1, 1, 0, 0, 0]


@pytest.fixture
def triangles():
    edges = torch.tensor([[0, 0, 1, 2, 3, 3, 4], [1, 2, 2, 3, 4, 5, 5]])
    return Data(edge_index=torch.cat([edges, edges.flip(0)], 1), node_names=NAMES, num_nodes=6)


def test_the_csv_has_names_clusters_strength_and_flow(tmp_path, triangles, device):
    assignments = torch.tensor([[0.25, 0.75]] * 3 + [[0.5, 0.5]] * 3, device=device)
    write_communities(tmp_path / "new", triangles.to(device), LABELS, assignments=assignments)
    with (tmp_path / "new" / "communities.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert [row["node"] for row in rows] == ["007", "'=1+1", *NAMES[2:]]
    assert [int(row["cluster"]) for row in rows] == LABELS
    assert [float(row["strength"]) for row in rows] == [0.75] * 3 + [0.5] * 3
    assert [14 * float(row["flow"]) for row in rows] == pytest.approx([2, 2, 3, 3, 2, 2])


def test_the_tree_ranks_nodes_by_flow(tmp_path, triangles):
    (path,) = write_communities(tmp_path, triangles, LABELS, formats=["tree"])
    assert path.read_text("utf-8").splitlines()[2:] == [
        '1:1 0.214285714 "Zoë Lee" 4',
        '1:2 0.142857143 "a;=2" 5',
        '1:3 0.142857143 "-5" 6',
        '2:1 0.214285714 "<b>&\'" 3',
        '2:2 0.142857143 "007" 1',
        '2:3 0.142857143 "=1+1" 2',
    ]


@pytest.mark.parametrize("form", ["clu", "tree"])
def test_infomap_reads_its_formats(tmp_path, triangles, form):
    infomap = pytest.importorskip("infomap")
    triangles.node_names = ["0", "10", "20", "30", "40", "50"]
    (path,) = write_communities(tmp_path, triangles, LABELS, formats=[form])
    options = infomap.Options(no_infomap=True, cluster_data=str(path))
    result = infomap.run((10 * triangles.edge_index.T[:7]).tolist(), options=options)
    assert result.codelength == pytest.approx(metrics.codelength(triangles, LABELS))


@pytest.mark.parametrize("form", ["clu", "tree"])
@pytest.mark.parametrize("ids", [(1, 2, 3, 4, 5, 6), (0, 1, 2, 3, 4, 5), (60, 10, 50, 20, 40, 30)])
@pytest.mark.parametrize("names", ["415263", "abcdef", "aabbcc"])
def test_infomap_matches_the_clusters_to_a_pajek_files_nodes(tmp_path, triangles, form, ids, names):
    infomap = pytest.importorskip("infomap")
    vertices = "".join(f'{i} "{name}"\n' for i, name in zip(ids, names, strict=True))
    edges = "".join(f"{ids[u]} {ids[v]}\n" for u, v in triangles.edge_index.T[:7].tolist())
    (tmp_path / "graph.net").write_text(f"*Vertices 6\n{vertices}*Edges\n{edges}")
    labels = [LABELS[ids.index(i)] for i in sorted(ids)]
    data = read_graph(tmp_path / "graph.net")
    (path,) = write_communities(tmp_path, data, labels, formats=[form])
    options = infomap.Options(no_infomap=True, cluster_data=str(path))
    result = infomap.run(str(tmp_path / "graph.net"), options=options)
    assert result.codelength == pytest.approx(metrics.codelength(triangles, LABELS))


def test_the_tree_holds_a_whole_hierarchy(tmp_path, triangles):
    levels = [torch.tensor([3, 3, 0, 2, 1, 1]), torch.tensor([1, 0, 0, 1])]
    (path,) = write_communities(tmp_path, triangles, levels[0], levels=levels, formats=["tree"])
    rows = [line.split() for line in path.read_text("utf-8").splitlines()[2:]]
    assert [row[0] for row in rows] == ["1:1:1", "1:1:2", "1:2:1", "2:1:1", "2:2:1", "2:2:2"]
    assert [row[-1] for row in rows] == list("564312")
    with pytest.raises(ValueError, match="each of the 4 clusters"):
        write_communities(tmp_path / "new", triangles, LABELS, levels=[levels[0], levels[1][:2]])


def test_infomap_gives_a_written_hierarchy_our_codelength(tmp_path):
    infomap = pytest.importorskip("infomap")
    nodes = torch.arange(30)
    edges = torch.cat([torch.stack([nodes, (nodes + step) % 30]) for step in (1, 4)], 1)
    graph = torch.cat([edges, edges.flip(0)], 1)
    levels = [nodes * 7 % 30 // 3, torch.arange(10) % 4, torch.tensor([1, 0, 0, 1])]
    (path,) = write_communities(tmp_path, graph, levels[0], levels=levels, formats=["tree"])
    options = infomap.Options(no_infomap=True, cluster_data=str(path))
    expected = infomap.run(edges.T.tolist(), options=options).codelength
    assert codelength(compute_flow(graph), levels).item() == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize("layout", [torch.sparse_coo, torch.sparse_csr])
def test_sparse_assignments_stay_sparse(tmp_path, triangles, layout):
    places = torch.tensor([[0, 0, 1, 3, 4], [0, 1, 1, 1, 0]])
    values = torch.tensor([0.25, 0.75, 1, 1, 0.5])
    wide = torch.sparse_coo_tensor(places, values, (6, 2**40)).to_sparse(layout=layout)
    (path,) = write_communities(tmp_path, triangles, LABELS, assignments=wide, formats=["csv"])
    with path.open(encoding="utf-8-sig", newline="") as file:
        assert [float(row["strength"]) for row in csv.DictReader(file)] == [0.75, 1, 0, 0, 0.5, 0]


@pytest.mark.parametrize("directed", [False, True])
def test_graphml_holds_the_graph_and_the_clusters(tmp_path, directed):
    edge_index, weight = random_graph(0, directed=directed)
    names = [*NAMES, "bell\a", *map(str, range(23))]
    data = Data(edge_index=edge_index, edge_weight=weight, node_names=names, num_nodes=30)
    (path,) = write_communities(tmp_path, data, torch.arange(30) % 4, formats=["graphml"])
    graph = nx.read_graphml(path)
    assert graph.is_directed() == directed
    assert [label for _, label in graph.nodes(data="label")][:7] == [*NAMES, "bell\ufffd"]
    assert [cluster for _, cluster in graph.nodes(data="cluster")] == [i % 4 for i in range(30)]
    assert (nx.to_numpy_array(graph) == dense_adjacency(edge_index, weight, 30).numpy()).all()


def test_results_can_be_read_back(tmp_path, triangles):
    table, _, _, graphml = write_communities(tmp_path, triangles, LABELS)
    for data in (read_graph(graphml), read_graph(graphml, labels=table)):
        assert (data.node_names, data.y.tolist()) == (NAMES, LABELS)


def test_networkx_nodes_keep_their_keys(tmp_path):
    graph = nx.Graph([("b", "a")])
    (path,) = write_communities(tmp_path, graph, [0, 1], formats=["csv"])
    assert path.read_text("utf-8-sig").splitlines()[1:] == ['"b",0,1,0.5', '"a",1,1,0.5']


def test_every_form_of_a_graph_gives_the_same_files(tmp_path, triangles):
    edge_index = triangles.edge_index
    dense = dense_adjacency(edge_index, None, 6)
    forms = [Data(edge_index=edge_index, num_nodes=6), edge_index, dense, dense.to_sparse()]
    forms += [dense.numpy(), scipy.sparse.csr_array(dense), nx.Graph(dense.numpy())]
    written = {
        tuple(path.read_bytes() for path in write_communities(tmp_path / str(i), form, LABELS)[:3])
        for i, form in enumerate(forms)
    }
    assert len(written) == 1


def test_nothing_is_overwritten_or_half_written(tmp_path, triangles):
    (tmp_path / "communities.tree").write_text("earlier")
    with pytest.raises(FileExistsError, match="earlier result"):
        write_communities(tmp_path, triangles, LABELS)
    with pytest.raises(ValueError, match="one for each node"):
        write_communities(tmp_path, triangles, LABELS[1:], stem="other")
    triangles.node_names = [*NAMES[1:], "\ud800"]  # cannot be encoded
    with pytest.raises(UnicodeEncodeError):
        write_communities(tmp_path, triangles, LABELS, formats=["clu", "csv"])
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]


@pytest.mark.parametrize("text", ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\t1", " =1", "'=1", "-1\n"])
def test_formulas_are_guarded(text):
    assert spreadsheet_text(text) == "'" + text
