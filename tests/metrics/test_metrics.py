import itertools
import math

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import torch
from scipy.optimize import linear_sum_assignment
from sklearn import metrics as sklearn
from torch_geometric.data import Data
from torch_geometric.utils import from_networkx

from neuromap_pyg import metrics
from neuromap_pyg.clustering import Leiden, Louvain
from tests.graphs import dense_adjacency, random_graph


def matched_accuracy(y, labels):
    counts = sklearn.cluster.contingency_matrix(y, labels)
    return counts[linear_sum_assignment(counts, maximize=True)].sum() / len(y)


ORACLES = [
    (metrics.ami, sklearn.adjusted_mutual_info_score),
    (metrics.nmi, sklearn.normalized_mutual_info_score),
    (metrics.ari, sklearn.adjusted_rand_score),
    (metrics.accuracy, matched_accuracy),
]


@pytest.mark.parametrize(("score", "oracle"), ORACLES)
@pytest.mark.parametrize(
    ("count", "classes", "clusters"),
    [(7, 2, 3), (50, 1, 5), (200, 150, 3), (300, 100, 120), (20_000, 2, 3), (3000, 40, 7)],
)
def test_agreement_equals_the_oracle(score, oracle, count, classes, clusters):
    rng = np.random.default_rng(count)
    y = (rng.random(count) ** 3 * classes).astype(int)
    labels = np.where(rng.random(count) < 0.5, y % clusters, rng.integers(clusters, size=count))
    assert score(y, labels) == pytest.approx(oracle(y, labels), abs=1e-9)


@pytest.mark.parametrize("score", [score for score, _ in ORACLES])
def test_only_the_grouping_of_labelled_nodes_counts(device, score):
    for same in ([0], [3, 3, 3], [0, 1, 2], [0, 0, 1]):
        assert score(same, [10**15 - label for label in same]) == 1
    y, labels = [0, 0, 1, 1, 2, 2], [0, 0, 0, 1, 1, 2]
    expected = pytest.approx(score(y, labels))
    assert score(torch.tensor([-1, *y, 5], device=device), [7, *labels, -1]) == expected
    assert score(torch.tensor([*y, math.nan])[:, None], [*labels, 0]) == expected
    assert score(list("aabbcc"), labels) == expected


@pytest.mark.parametrize("small_table", [0, 1 << 24], ids=["by_layers", "at_once"])
def test_accuracy_finds_the_best_matching_of_unrelated_partitions(small_table, monkeypatch):
    monkeypatch.setattr("neuromap_pyg.metrics._matching._SMALL_TABLE", small_table)
    rng = np.random.default_rng(0)
    for _ in range(150):
        sizes = rng.integers(1, 30, (2, 1))
        y, labels = (rng.random((2, rng.integers(1, 600))) ** 2 * sizes).astype(int)
        assert metrics.accuracy(y, labels) == pytest.approx(matched_accuracy(y, labels))
    y, labels = (rng.random((2, 100_000)) ** 3 * [[300], [3000]]).astype(int)
    assert metrics.accuracy(y, labels) == pytest.approx(matched_accuracy(y, labels))


def test_a_million_nodes_neither_overflow_nor_need_a_dense_table():
    nodes = np.arange(1_000_000)
    assert metrics.ari(nodes % 2, nodes % 4) == pytest.approx(0.5, abs=1e-5)
    assert metrics.ami(nodes // 1000, nodes) == pytest.approx(0, abs=1e-9)
    assert metrics.accuracy(nodes // 10, nodes // 5) == 0.5
    assert metrics.accuracy(nodes // 10, nodes // 2) == 0.2
    assert metrics.accuracy(nodes // 10, (nodes + 5) // 10) == 0.5


@pytest.mark.parametrize(
    ("labels", "cause"),
    [
        ([0, 1], "same nodes"),
        ([0, 1, -2], "-1 for none"),
        ([0.5, 1, 1], "whole numbers"),
        ([-1, -1, -1], "no node"),
        (torch.eye(3), "argmax"),
        (torch.zeros(10**6, 10**6, layout=torch.sparse_coo), "argmax"),
        ([[0, 1], [2]], r"set\(nodes\)"),
        ([{0, 1}, {1, 2}], "node 1 in several sets"),
        ([{0, 1}, {3}], "holds 3, which is none of the nodes"),
        ({0: 0, 1: 0, 5: 1}, "no entry for the node 2"),
    ],
)
def test_bad_labels_are_named(labels, cause):
    with pytest.raises(ValueError, match=cause):
        metrics.ami([0, 0, 1], labels)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("directed", [False, True])
def test_structural_scores_equal_networkx(device, directed, weighted):
    edge_index, weight = random_graph(1, directed=directed, weighted=weighted)
    matrix = dense_adjacency(edge_index, weight, 30).numpy()
    labels = torch.arange(30) ** 2 % 7
    groups = [set(np.flatnonzero(labels == label).tolist()) for label in labels.unique()]
    graph = nx.DiGraph(matrix) if directed else nx.Graph(matrix)
    undirected = nx.Graph(matrix + matrix.T - np.diag(matrix.diagonal())) if directed else graph
    given = edge_index.to(device), labels, None if weight is None else weight.to(device)
    assert metrics.modularity(*given, resolution=0.7) == pytest.approx(
        nx.community.modularity(graph, groups, resolution=0.7)
    )
    expected = np.mean([nx.conductance(undirected, group, weight="weight") for group in groups])
    assert metrics.conductance(*given) == pytest.approx(expected)


def test_codelength_of_two_bridged_triangles(device):
    def code(*rates):
        return -sum(rate / 14 * math.log2(rate / sum(rates)) for rate in rates)

    edges = torch.tensor([[0, 0, 1, 2, 3, 3, 4], [1, 2, 2, 3, 4, 5, 5]], device=device)
    edge_index, labels = torch.cat([edges, edges.flip(0)], 1), [0, 0, 0, 9, 9, 9]
    expected = code(1, 1) + 2 * code(1, 2, 2, 3)
    assert metrics.codelength(edge_index, labels) == pytest.approx(expected, abs=1e-12)
    expected = code(2, 2) + 2 * code(2, 2, 2, 3)
    assert metrics.codelength(edge_index, labels, markov_time=2) == pytest.approx(expected)


@pytest.mark.parametrize("score", [metrics.modularity, metrics.conductance, metrics.codelength])
def test_unlabelled_nodes_leave_with_their_links(device, score):
    matrix = dense_adjacency(*random_graph(2), 30).to(device)
    labels = torch.arange(30, device=device) % 4 - 1
    kept = labels >= 0
    assert score(matrix, labels) == pytest.approx(score(matrix[kept][:, kept], labels[kept]))
    assert score(torch.empty(2, 0, dtype=torch.int64, device=device), [0, 1, 1]) == 0


def test_evaluate_gives_every_score():
    edge_index, weight = random_graph(3)
    data = Data(edge_index=edge_index, edge_weight=weight, y=torch.arange(30) % 3, num_nodes=30)
    labels = torch.arange(30) % 6 * 2
    expected = {score.__name__: oracle(data.y, labels) for score, oracle in ORACLES}
    for score in (metrics.modularity, metrics.conductance, metrics.codelength):
        expected[score.__name__] = score(edge_index, labels, weight)
    assert metrics.evaluate(data, labels) == pytest.approx(expected | {"num_clusters": 6})
    del data.y
    assert math.isnan(metrics.evaluate(data, labels)["ami"])


def plain_overlapping_nmi(x, y):
    def h(event):
        return -event.mean() * math.log(event.mean()) if event.any() else 0

    def entropy(column):
        return h(column) + h(~column)

    def given(a, b):
        neither, only_b, only_a, both = (h(i & j) for i, j in itertools.product((~a, a), (~b, b)))
        if neither + both < only_a + only_b:
            return entropy(a)
        return neither + only_a + only_b + both - entropy(b)

    entropies = [sum(map(entropy, cover.T)) for cover in (x, y)]
    left = sum(min(given(a, b) for b in q.T) for p, q in [(x, y), (y, x)] for a in p.T)
    return (sum(entropies) - left) / 2 / max(entropies)


@pytest.mark.parametrize("seed", range(8))
def test_overlapping_nmi_equals_the_formula(seed):
    rng = np.random.default_rng(seed)
    x = rng.random((200, 7)) < [0.01, 0.01, 0.1, 0.1, 0.3, 0.6, 0.8]
    y = (x ^ (rng.random(x.shape) < 0.02 * seed))[:, 2:]
    labelled = x.any(1) & y.any(1)
    expected = pytest.approx(plain_overlapping_nmi(x[labelled], y[labelled]))
    assert metrics.overlapping_nmi(x, y) == expected
    ids = torch.tensor(np.where(x, np.arange(7), -1))
    assert metrics.overlapping_nmi(torch.tensor(y).to_sparse(), ids) == expected
    assert metrics.overlapping_nmi(x, ids) == pytest.approx(1)


@pytest.mark.parametrize(
    "cover", [torch.full((3, 2), 0.5), torch.eye(3).long(), [[1, 0], [0, 1], [0, 1]]]
)
def test_covers_that_are_no_sets_are_refused(cover):
    with pytest.raises(ValueError, match="booleans"):
        metrics.overlapping_nmi(cover, [0, 1, 1])


def graph_with_loops(kind, weighted):
    graph = kind(nx.gnm_random_graph(20, 50, seed=1, directed=kind is nx.DiGraph))
    graph.add_edges_from((node, node) for node in range(0, 20, 3))
    for index, (_, _, attributes) in enumerate(graph.edges(data=True)):
        attributes["weight"] = 1.0 + index % 4 if weighted else 1.0
    return graph


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("kind", [nx.Graph, nx.DiGraph])
def test_modularity_with_self_loops_equals_networkx_and_igraph(device, kind, weighted):
    graph, labels = graph_with_loops(kind, weighted), [node % 3 for node in range(20)]
    expected = nx.community.modularity(graph, [range(start, 20, 3) for start in range(3)])
    data = from_networkx(graph).to(device)
    data.edge_weight = data.pop("weight") if weighted else None
    assert metrics.modularity(graph, labels) == pytest.approx(expected)
    assert metrics.evaluate(data, labels)["modularity"] == pytest.approx(expected)
    other = pytest.importorskip("igraph").Graph.from_networkx(graph)
    assert other.modularity(labels, "weight") == pytest.approx(expected)


def test_an_undirected_self_loop_has_two_ends():
    graph, labels = nx.barbell_graph(4, 0), [0] * 4 + [1] * 4
    graph.add_edges_from([(0, 0), (7, 7)])
    assert metrics.modularity(graph, labels) == pytest.approx(14 / 15 - 1 / 2)
    assert metrics.conductance(graph, labels) == pytest.approx(1 / 15)


def test_codelength_with_self_loops_equals_infomap():
    graph, labels = graph_with_loops(nx.Graph, weighted=True), np.arange(20) % 3
    oracle = pytest.importorskip("infomap").Infomap("--silent --no-infomap --two-level")
    oracle.add_links(list(graph.edges(data="weight")))
    result = oracle.run(initial_partition={node: node % 3 + 1 for node in graph})
    assert metrics.evaluate(graph, labels)["codelength"] == pytest.approx(result.codelength)


@pytest.mark.parametrize(
    "y",
    [
        ["a", "a", None, "b", "b", None],
        ["a", "a", math.nan, "b", "b", math.nan],
        ["a", "a", -1, "b", "b", -1],
        [1, 1, -1, "1", "1", -1],
        [1e30, 1e30, -1, 2e30, 2e30, -1],
        np.array([0, 0, -1, 1, 1, -1], object),
        np.ma.masked_equal([0, 0, 9, 1, 1, 9], 9),
        pd.Categorical(["a", "a", None, "b", "b", None]),
        pd.Series([0, 0, None, 1, 1, None], dtype="Int64"),
        torch.tensor([0, 0, -1, 1, 1, -1], dtype=torch.bfloat16),
    ],
)
def test_missing_labels_are_no_class(y):
    labels = [0, 0, 0, 1, 1, 1]
    assert metrics.ami(y, labels) == 1
    data = from_networkx(nx.barbell_graph(3, 0)).update({"y": y})
    assert metrics.evaluate(data, labels)["accuracy"] == 1


def test_labels_by_node_follow_their_keys():
    graph = nx.empty_graph([3, 0, 4, 1, 5, 2])
    graph.add_edges_from(nx.barbell_graph(3, 0).edges)
    by_node = {node: node // 3 for node in range(6)}
    assert metrics.modularity(graph, by_node) == pytest.approx(5 / 14)
    assert metrics.modularity(graph, [1, 0, 1, 0, 1, 0]) == pytest.approx(5 / 14)
    assert metrics.ari(by_node, {node: node // 3 for node in graph}) == 1
    with pytest.raises(ValueError, match="another order"):
        metrics.modularity(graph, pd.Series(by_node))
    with pytest.raises(ValueError, match="another order"):
        metrics.ami(pd.Series(by_node), pd.Series(by_node)[list(graph)])


def test_evaluate_drops_no_argument():
    edge_index, weight = random_graph(3)
    labels = torch.arange(30) % 3
    data = Data(edge_index=edge_index, edge_weight=weight, num_nodes=30)
    expected = pytest.approx(metrics.evaluate(data, labels), nan_ok=True)
    assert metrics.evaluate(edge_index, labels, edge_weight=weight) == expected
    with pytest.raises(TypeError, match="batch"):
        metrics.evaluate(data, labels, batch=torch.arange(30) // 15)
    with pytest.raises(ValueError, match="no node is labelled"):
        metrics.evaluate(data, [-1] * 30)
    with pytest.raises(ValueError, match=r"data\.y"):
        metrics.evaluate(data.update({"y": torch.full((30,), 0.5)}), labels)


@pytest.mark.parametrize("method", [Leiden, Louvain])
@pytest.mark.parametrize("loop", [0.4, 0.75, 1.5])
def test_leiden_and_louvain_maximise_the_same_modularity(method, loop):
    graph = nx.Graph([(0, 1)])
    graph.add_edges_from([(0, 0), (1, 1)], weight=loop)
    best = max(nx.community.modularity(graph, groups) for groups in ([{0, 1}], [{0}, {1}]))
    assert metrics.modularity(graph, method().fit_predict(graph)) == pytest.approx(best)


def test_scores_work_in_deterministic_mode(device):
    edge_index = torch.tensor([[0, 1, 2, 3], [1, 0, 3, 2]], device=device)
    torch.use_deterministic_algorithms(True)
    try:
        assert metrics.modularity(edge_index, [0, 0, 1, 1]) == 0.5
    finally:
        torch.use_deterministic_algorithms(False)
