import networkx
import numpy as np
import pandas
import pytest
import scipy.sparse
import torch
from sklearn.metrics import adjusted_mutual_info_score
from torch_geometric.data import Data

from neuromap_pyg import metrics
from neuromap_pyg._graph.convert import to_graph
from neuromap_pyg._graph.named import node_names
from neuromap_pyg.clustering import Leiden, Neuromap, by_name
from neuromap_pyg.datasets import planted_graph, write_communities
from neuromap_pyg.functional import pagerank
from neuromap_pyg.plot import plot_communities
from neuromap_pyg.transforms import NearestNeighborGraph

ROWS = [("z", "a", 2.0), ("m", "z", 0.5), ("a", "a", 3.0), ("z", "a", 1.0), ("b", "m", 4.0)]


def dense(graph):
    return to_graph(graph).outgoing.to_scipy().toarray()


def table(rows=ROWS, columns=("source", "target", "weight")):
    return pandas.DataFrame(rows, columns=columns and list(columns))


@pytest.mark.parametrize("columns", [("source", "target", "weight"), ("From", "To", "Count"), None])
@pytest.mark.parametrize(
    ("more", "kind"), [([], networkx.MultiGraph), ([("a", "z", 7.0)], networkx.MultiDiGraph)]
)
def test_a_table_is_the_graph_that_networkx_makes_of_it(columns, more, kind):
    expected = networkx.from_pandas_edgelist(table(ROWS + more), edge_attr=True, create_using=kind)
    given = table(ROWS + more, columns).set_axis(range(9, 4 - len(more), -1))
    assert node_names(given) == list(expected)
    assert (dense(given) == networkx.to_numpy_array(expected)).all()


def test_named_ends_may_stand_anywhere_and_be_categories():
    given = table().astype({"source": "category", "target": "category"}).assign(year=2020)
    assert (dense(given[["year", "target", "weight", "source"]]) == dense(table())).all()


def test_whole_numbers_come_in_ascending_order():
    given = table([(30, 7), (7, -1)], ("u", "v"))
    assert node_names(given) == [-1, 7, 30]
    assert dense(given).tolist() == [[0, 1, 0], [1, 0, 1], [0, 1, 0]]


def test_a_matrix_with_names_is_matched_by_them():
    graph = networkx.DiGraph([("z", "a", {"weight": 2}), ("a", "m")])
    given = networkx.to_pandas_adjacency(graph)[["m", "z", "a"]]
    assert node_names(given) == list(graph)
    assert (dense(given) == networkx.to_numpy_array(graph)).all()


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        (table([(1, 2), (2, 2)], ("user", "item")), "one node or two"),
        (table([(0.5, 1.5)], ("height", "age")), r"Data\(x=table\)"),
        (table([("a", None)], ("u", "v")), "'v' lacks a node in row 0"),
        (table([("a", "b", 2), ("a", "b", -1)]), "non-negative"),
        (table([("a", "b", np.nan)]), "finite"),
        (table([("a", "b", "high")]), "must hold weights"),
        (table([(0, 1), (1, 0)], None), "links or a matrix"),
    ],
)
def test_a_doubtful_table_is_refused(given, cause):
    with pytest.raises(ValueError, match=cause):
        Leiden().fit(given)


@pytest.mark.parametrize("directed", [False, True])
def test_an_igraph_graph_is_what_it_exports(directed):
    graph = pytest.importorskip("igraph").Graph.TupleList(ROWS, directed=directed, weights=True)
    graph.add_vertex("alone")
    assert node_names(graph) == ["z", "a", "m", "b", "alone"]
    assert (dense(graph) == networkx.to_numpy_array(graph.to_networkx())).all()


def test_igraphs_scores_and_clusterings_are_understood():
    graph = pytest.importorskip("igraph").Graph.Famous("Zachary")
    found = graph.community_fastgreedy().as_clustering()
    assert metrics.modularity(graph, found) == pytest.approx(found.modularity)
    assert metrics.ami(found, list(map(set, found))) == pytest.approx(1)
    assert pagerank(graph).tolist() == pytest.approx(graph.pagerank(), abs=1e-6)


def read_only(x):
    x = np.asfortranarray(x)[::-1].copy()[::-1]
    x.flags.writeable = False
    return x


@pytest.mark.parametrize("form", [np.array, read_only, pandas.DataFrame, scipy.sparse.csr_matrix])
def test_features_of_other_libraries_give_the_same_labels(form):
    data = planted_graph(150, 900, 3, 20, mixing=0.15, signal=3)
    x, edge_index = form(data.x.numpy()), data.edge_index.numpy()
    model = Neuromap(3).fit(Data(x=x, edge_index=edge_index, edge_weight=np.ones(data.num_edges)))
    assert model.used_features_
    assert torch.equal(model.labels_, Neuromap(3).fit_predict(data))
    assert torch.equal(Leiden().fit_predict(Data(x=x)), Leiden().fit_predict(Data(x=data.x)))
    linked = NearestNeighborGraph()(Data(x=x))
    assert torch.equal(linked.edge_index, NearestNeighborGraph()(Data(x=data.x)).edge_index)


def test_numpy_features_join_the_links_on_their_device(device):
    data = planted_graph(150, 900, 3, 20, mixing=0.15, signal=3)
    given = Data(x=data.x.numpy(), edge_index=data.edge_index.to(device))
    assert metrics.ami(data.y, Neuromap(3).fit_predict(given)) > 0.9


def test_text_among_the_features_is_named():
    with pytest.raises(TypeError, match=r"x must hold real numbers.*'tall'"):
        Leiden().fit(Data(x=pandas.DataFrame({"age": [1, 2], "size": ["tall", "short"]})))


def test_results_go_under_the_nodes_names():
    graph = networkx.relabel_nodes(networkx.ring_of_cliques(3, 4), lambda node: f"n{11 - node}")
    given = networkx.to_pandas_edgelist(graph).sample(frac=1, random_state=0)
    named = by_name(given, Neuromap().fit_predict(given))
    assert adjusted_mutual_info_score(np.arange(12) // 4, [named[node] for node in graph]) == 1
    points = Data(x=pandas.DataFrame({"age": [1.0, 2]}, index=["b", "a"]))
    assert by_name(points, torch.tensor([0, 1])) == {"b": 0, "a": 1}
    with pytest.raises(ValueError, match="12 nodes, but 2 values"):
        by_name(graph, [0, 1])


def test_sets_of_nodes_are_labels(tmp_path):
    graph = networkx.les_miserables_graph()
    sets = networkx.community.louvain_communities(graph, seed=0)
    named = {node: index for index, nodes in enumerate(sets) for node in nodes}
    assert metrics.modularity(graph, sets) == pytest.approx(
        networkx.community.modularity(graph, sets)
    )
    other = networkx.community.greedy_modularity_communities(graph)
    ids = [next(i for i, nodes in enumerate(other) if node in nodes) for node in named]
    expected = adjusted_mutual_info_score(list(named.values()), ids)
    assert metrics.ami(sets, other) == pytest.approx(expected)
    assert metrics.ami(named, other) == pytest.approx(expected)
    files = [
        write_communities(tmp_path, graph, labels, formats="csv", stem=str(stem))[0].read_bytes()
        for stem, labels in enumerate([sets, named, [named[node] for node in graph]])
    ]
    assert files[0] == files[1] == files[2]
    assert plot_communities(graph, sets).collections


def test_a_node_in_no_set_is_unlabelled():
    path = torch.tensor([[0, 1, 2, 3], [1, 2, 3, 4]])
    expected = metrics.codelength(path, [0, 0, -1, 1, 1])
    assert metrics.codelength(path, [{0, 1}, {3, 4}]) == expected
    assert metrics.accuracy([0, 0, 0, 1, 0], [{0, 1}, {3, 4}]) == 0.75


def test_overlapping_sets_are_a_cover():
    expected = metrics.overlapping_nmi([[0, -1], [0, -1], [0, 1], [1, -1]], [0, 0, 1, 1])
    found = metrics.overlapping_nmi([set("abc"), set("cd")], [set("ab"), set("cd")])
    assert found == pytest.approx(expected)


@pytest.mark.parametrize(
    ("columns", "cause"),
    [
        ({"source": [1, 2], "target": ["2", "3"]}, "2 as a number and one as text"),
        ({"user": ["1", "2"], "item": ["1", "3"]}, "share ids"),
        ({"user": pandas.Categorical([1, 2]), "item": pandas.Categorical([1, 3])}, "share ids"),
        ({"source": [0, 1], "target": [1, 2], "score": [0.5, 9.0]}, "'score' may hold weights"),
    ],
)
def test_a_table_that_could_be_misread_is_refused(columns, cause):
    with pytest.raises(ValueError, match=cause):
        to_graph(pandas.DataFrame(columns))


def test_signed_and_unsigned_ids_keep_their_digits():
    ids = [2**60 + step for step in range(4)]
    table = pandas.DataFrame({"source": ids[:2], "target": np.array(ids[2:], np.uint64)})
    assert node_names(table) == ids


def test_by_name_takes_sparse_rows_and_heeds_keys():
    graph = networkx.path_graph("ab")
    assert by_name(graph, torch.eye(2).to_sparse()) == {"a": [1, 0], "b": [0, 1]}
    assert by_name(graph, {"b": 0, "a": 1}) == {"a": 1, "b": 0}
    with pytest.raises(ValueError, match="another order"):
        by_name(graph, pandas.Series({"b": 0, "a": 1}))


def test_the_sets_of_networkx_label_propagation_are_labels():
    graph = networkx.karate_club_graph()
    found = networkx.community.label_propagation_communities(graph)
    expected = networkx.community.modularity(graph, found)
    assert metrics.modularity(graph, found) == pytest.approx(expected)
