import random

import networkx
import numpy as np
import pytest
import torch

from neuromap_pyg._graph.convert import to_graph
from neuromap_pyg._search.coarse_graph import Level
from neuromap_pyg._search.modularity import between_nodes, leiden, modularity_of
from neuromap_pyg.clustering._neuromap.chance import chance_modularity, link_evidence, rewired
from neuromap_pyg.functional import compute_flow
from tests.clustering.neuromap.graphs import nested, random_links, seeded, similarities


def level_of(graph):
    return Level.of_flow(compute_flow(graph).double())


def matrix_of(graph):
    return torch.tensor(graph.outgoing.to_scipy().toarray()).double()


@pytest.mark.parametrize("links", [2, 4, 8, 16])
def test_chance_modularity_is_near_what_rewired_graphs_reach(links):
    graph = to_graph(nested(10, 100, links=links).edge_index)
    between = between_nodes(level_of(rewired(graph, seeded())))
    reached = modularity_of(between, leiden(between, random.Random(0), iterations=2))
    expected = chance_modularity(level_of(graph), np.arange(1000, dtype=np.uint32))
    assert expected == pytest.approx(reached, abs=0.05)


@pytest.mark.parametrize(
    ("graph", "size", "expected"),
    [
        (networkx.complete_graph(17), 1, 1 / 4),  # √16 of 16 links
        (networkx.complete_graph(12), 4, 32**-0.5),  # those inside a module do not count
        (networkx.complete_graph(4), 1, 2 / 3),  # two, which is more than √3
        (networkx.path_graph(9), 1, 1),  # but no more than there are
        (networkx.complete_graph(4), 4, 0),
    ],
)
def test_chance_modularity_by_hand(graph, size, expected):
    level = level_of(to_graph(networkx.to_numpy_array(graph)))
    labels = np.arange(len(graph), dtype=np.uint32) // size
    assert chance_modularity(level, labels) == pytest.approx(expected)


def test_rewiring_a_sparse_graph_keeps_its_degrees_and_loses_its_communities():
    data = nested(20, 25, links=3)
    graph = to_graph(data.edge_index)
    matrix = matrix_of(rewired(graph, seeded()))
    assert torch.equal(matrix, matrix.T)
    assert torch.equal(matrix.sum(1), matrix_of(graph).sum(1))
    assert matrix[data.y[:, None] == data.y].sum() / matrix.sum() == pytest.approx(0.05, abs=0.02)


def test_rewiring_a_sparse_graph_keeps_its_weights():
    ends = nested(20, 25, links=3).edge_index
    before = matrix_of(graph := to_graph(ends, 1.0 + ends.sum(0) % 5))
    after = matrix_of(rewired(graph, seeded()))
    assert after.sum() == before.sum()
    for weight in range(1, 6):  # but for the few links that are drawn twice
        assert int((after == weight).sum()) == pytest.approx(int((before == weight).sum()), 0.05)


def test_rewiring_a_dense_graph_repeats_no_link():
    data = similarities(0.8, 0.3, size=15)
    kept = data.edge_index.prod(0) % 3 == 0  # every third node is linked to all
    before = matrix_of(graph := to_graph(data.edge_index[:, kept], data.edge_weight[kept]))
    after = matrix_of(rewired(graph, seeded()))
    assert torch.equal(after, after.T)
    assert torch.equal(after.flatten().sort().values, before.flatten().sort().values)
    assert torch.stack([(before > 0).sum(1), (after > 0).sum(1)]).double().corrcoef()[0, 1] > 0.9


@pytest.mark.parametrize("seed", range(3))
def test_evidence_tells_planted_from_random_links(seed):
    def evidence(data):
        return link_evidence(to_graph(data.edge_index, num_nodes=data.num_nodes), seeded(seed))

    assert evidence(nested(8, 50, to_any=0.4, seed=seed)).is_beyond_chance
    by_chance = evidence(random_links(400, 8, seed))
    assert not by_chance.is_beyond_chance
    assert by_chance.ratio == pytest.approx(1, abs=0.05)
