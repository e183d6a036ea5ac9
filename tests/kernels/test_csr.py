import pytest
import torch

from neuromap_pyg._graph.convert import to_graph
from tests.graphs import dense_adjacency, random_graph


def dense(matrix):
    index = torch.stack([matrix.rows(), matrix.col.long()])
    keys = index[0] * matrix.num_cols + index[1]
    assert (keys.diff() > 0).all()
    return dense_adjacency(index, matrix.weight, matrix.num_rows)


@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("seed", range(3))
def test_every_view_equals_the_dense_matrix(device, directed, weighted, seed):
    edge_index, weight = random_graph(seed, directed=directed, weighted=weighted)
    edge_index, weight = edge_index.to(device), weight.to(device) if weighted else None
    expected = dense_adjacency(edge_index, weight, 30)
    forms = [expected, expected.to_sparse(), expected.to_sparse_csr()]
    for graph in [to_graph(edge_index, weight, 30), *map(to_graph, forms)]:
        assert graph.is_symmetric != directed
        assert torch.equal(dense(graph.outgoing), expected)
        assert torch.equal(dense(graph.incoming), expected.T)
        assert torch.equal(dense(graph.outgoing.plus_transpose()), expected + expected.T)
        assert torch.equal(graph.outgoing.row_sums(), expected.sum(1))


def test_symmetry_of_every_three_node_pattern(device):
    for bits in range(2**9):
        matrix = torch.tensor([bits >> i & 1 for i in range(9)], device=device).view(3, 3)
        graph = to_graph(matrix.nonzero().T, num_nodes=3)
        assert graph.is_symmetric == torch.equal(matrix, matrix.T)
        assert graph.outgoing.weight is None
