import pytest
import torch

from neuromap_pyg._graph.convert import to_graph
from neuromap_pyg._kernels.sparse import csr_build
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


@pytest.mark.usefixtures("three_threads")
@pytest.mark.parametrize("weighted", [False, True])
def test_a_long_sorted_list_is_read_in_ranges(weighted):
    size, generator = 3000, torch.Generator().manual_seed(0)
    matrix = (torch.rand(size, size, generator=generator) < 0.04).float()
    matrix *= torch.rand(size, size, generator=generator) if weighted else 1
    matrix = matrix.maximum(matrix.T)
    matrix[::7], matrix[:, ::7] = 0, 0
    edge_index = matrix.nonzero().T
    weight = matrix[tuple(edge_index)] if weighted else None
    graph = to_graph(edge_index, weight, size)
    assert torch.equal(graph.outgoing.ptr.diff(), matrix.count_nonzero(1))
    assert torch.equal(graph.links().edge_index, edge_index)
    assert graph.is_symmetric

    half = edge_index.size(1) // 2  # where two ranges meet
    swapped = edge_index.clone()
    swapped[:, [half - 1, half]] = edge_index[:, [half, half - 1]]
    assert torch.equal(to_graph(swapped, None, size).links().edge_index, edge_index)
    assert not to_graph(edge_index[:, 1:], None, size).is_symmetric
    if weighted:
        weight[half] = weight[half].nextafter(torch.tensor(2.0))
        assert not to_graph(edge_index, weight, size).is_symmetric


def test_known_symmetry_is_not_checked_and_not_handed_on(monkeypatch):
    matrix = to_graph(*random_graph(0, directed=False), 30).outgoing
    with monkeypatch.context() as patch:
        patch.setattr(csr_build, "mirrors_itself", None)
        known = matrix.with_weight(2 * matrix.weight).known_symmetric()
        assert known.is_symmetric
    assert not known.with_weight(known.rows().double()).is_symmetric
    assert not known.select(known.rows() < known.col).is_symmetric
