"""Centralities, similarities and the lifting give one result for every form of a graph."""

from functools import partial

import networkx as nx
import pytest
import scipy.sparse
from torch.testing import assert_close
from torch_geometric.data import Batch, Data

from neuromap_pyg import functional as F
from tests.graphs import dense_adjacency, random_graph

FUNCTIONS = {
    "pagerank": F.pagerank,
    "hits": F.hits,
    "eigenvector": partial(F.centrality, measure="eigenvector"),
    "degree": partial(F.centrality, measure="degree"),
    "similarity": F.similarity,
    "similar_pairs": partial(F.similar_pairs, top_k=2),
    "two_hop_pairs": F.two_hop_pairs,
    "nearest_centers": partial(F.nearest_centers, ratio=0.2),
}


def coalesced(seed, weighted):
    matrix = dense_adjacency(*random_graph(seed), 30)
    matrix = matrix if weighted else matrix.sign()
    weight = matrix[matrix > 0] if weighted else None
    return matrix, Data(edge_index=matrix.nonzero().T, edge_weight=weight, num_nodes=30)


def from_tensors(name, data, **options):
    if name == "two_hop_pairs":
        return F.two_hop_pairs(data.edge_index, data.num_nodes)
    return FUNCTIONS[name](data.edge_index, data.edge_weight, data.num_nodes, **options)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("name", FUNCTIONS)
def test_every_form_gives_the_same(name, weighted):
    matrix, data = coalesced(0, weighted)
    forms = [
        data,
        Batch.from_data_list([data]),
        Data(adj_t=matrix.T.to_sparse_csr(), num_nodes=30),
        matrix,
        matrix.to_sparse(),
        matrix.numpy(),
        scipy.sparse.csr_array(matrix.numpy()),
        nx.from_numpy_array(matrix.numpy(), create_using=nx.DiGraph),
    ]
    expected = from_tensors(name, data)
    for form in forms:
        assert_close(FUNCTIONS[name](form), expected, check_dtype=False, atol=1e-6, rtol=1e-6)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_batch_brings_its_batch_vector(name):
    batch = Batch.from_data_list([coalesced(seed, weighted=True)[1] for seed in range(3)])
    per_graph = name not in ("similarity", "similar_pairs", "two_hop_pairs")
    options = {"batch": batch.batch} if per_graph else {}
    assert_close(FUNCTIONS[name](batch), from_tensors(name, batch, **options))
