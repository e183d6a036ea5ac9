"""The forms of modularity that select among Neuromap's candidates, against NetworkX."""

import networkx
import numpy as np
import pytest
import torch

from neuromap_pyg._graph.convert import to_graph
from neuromap_pyg._search.coarse_graph import Level
from neuromap_pyg._search.modularity import between_nodes, modularity_of
from neuromap_pyg.functional import compute_flow
from neuromap_pyg.functional._modularity import assortativity, cluster_weights


@pytest.mark.parametrize("resolution", [0.5, 1, 2])
@pytest.mark.parametrize("weight", [None, "weight"])
def test_modularity_on_a_level(weight, resolution):
    graph, labels = networkx.karate_club_graph(), np.arange(34) // 9
    flow = compute_flow(to_graph(networkx.to_numpy_array(graph, weight=weight))).double()
    clusters = [np.flatnonzero(labels == label).tolist() for label in range(4)]
    expected = networkx.community.modularity(graph, clusters, weight, resolution)
    level = between_nodes(Level.of_flow(flow), resolution)
    assert modularity_of(level, labels) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("directed", [False, True])
def test_assortativity(directed):
    graph = networkx.random_partition_graph([10, 20, 30], 0.3, 0.1, seed=0, directed=directed)
    labels = torch.tensor([graph.nodes[node]["block"] for node in graph])
    links = to_graph(networkx.to_numpy_array(graph))
    expected = networkx.attribute_assortativity_coefficient(graph, "block")
    assert assortativity(cluster_weights(links, labels)).item() == pytest.approx(expected)
    assert assortativity(cluster_weights(links, 0 * labels)) == 0
