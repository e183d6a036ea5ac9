import numpy as np
import pytest
import torch
from scipy.spatial.distance import cdist
from torch_geometric.data import Batch, Data
from torch_geometric.utils import to_dense_adj

from neuromap_pyg._kernels.runtime.backend import use_backend
from neuromap_pyg.transforms import NearestNeighborGraph


def points(count, width, seed=0):
    return torch.randn(count, width, generator=torch.Generator().manual_seed(seed))


def by_sorting(x, k, metric="euclidean"):
    distance = cdist(x.double(), x.double(), metric)
    np.fill_diagonal(distance, np.inf)
    rank = distance.argsort(1).argsort(1) + 1
    weight = np.where(rank <= min(k, len(x) - 1), 1 / rank, 0)
    return torch.tensor(weight + weight.T).float()


def matrix(data):
    dense = to_dense_adj(data.edge_index, None, data.edge_weight, max_num_nodes=data.num_nodes)
    return dense[0].cpu()


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize(("count", "width"), [(90, 2), (70, 20), (4, 3), (1, 3)])
def test_the_links_are_those_of_sorted_distances(count, width, metric, device):
    x = points(count, width)
    given = Data(x=x.to(device))
    data = NearestNeighborGraph(5, metric=metric)(given)
    torch.testing.assert_close(matrix(data), by_sorting(x, 5, metric))
    assert data.edge_index.device == given.x.device
    assert "edge_index" not in given


@pytest.mark.parametrize(("factor", "offset"), [(1e-30, 0), (1e30, 0), (1, 1e4)])
@pytest.mark.parametrize("width", [2, 12])
def test_neither_the_unit_nor_the_origin_matters(width, factor, offset):
    x = points(60, width) * factor + offset
    torch.testing.assert_close(matrix(NearestNeighborGraph(4)(Data(x=x))), by_sorting(x, 4))


def test_the_approximate_search_finds_nearly_all_neighbours(device):
    x = points(1500, 10) + 4 * points(15, 10, seed=1).repeat(100, 1)
    found = matrix(NearestNeighborGraph(exact=False)(Data(x=x.to(device))))
    assert (found > 0)[by_sorting(x, 15) > 0].float().mean() > 0.99


def test_torch_finds_the_links_that_numba_does():
    data, transform = Data(x=points(400, 4)), NearestNeighborGraph(exact=False)
    expected = matrix(transform(data))
    with use_backend("torch"):
        torch.testing.assert_close(matrix(transform(data)), expected)


@pytest.mark.parametrize("exact", [True, False])
def test_equal_points_link_to_each_other_but_not_to_themselves(exact):
    x = points(3, 4).repeat(40, 1)
    source, target = NearestNeighborGraph(5, exact=exact)(Data(x=x)).edge_index
    assert (source != target).all()
    assert (source % 3 == target % 3).all()
    assert source.bincount().min() >= 5


def test_a_batch_is_linked_graph_by_graph(device):
    parts = [Data(pos=points(count, 2, count).to(device)) for count in (9, 1, 14)]
    batch = NearestNeighborGraph(3, attr="pos")(Batch.from_data_list(parts))
    for part, linked in zip(parts, batch.to_data_list(), strict=True):
        torch.testing.assert_close(matrix(linked), by_sorting(part.pos.cpu(), 3))


def test_sparse_points_are_read_as_dense_ones():
    x = points(30, 6)
    linked = NearestNeighborGraph(3)(Data(x=x.to_sparse()))
    torch.testing.assert_close(matrix(linked), by_sorting(x, 3))


@pytest.mark.parametrize(
    ("arguments", "data", "cause"),
    [
        ({"k": 0}, None, "k must be a positive"),
        ({"metric": "manhattan"}, None, "metric"),
        ({}, Data(pos=torch.ones(3, 2)), "no attribute 'x'"),
        ({}, Data(x=torch.tensor([[0.0], [torch.nan]])), "finite"),
        ({}, Data(x=torch.ones(2, 2, 2)), "shape"),
        ({}, Data(x=torch.ones(2, 1), edge_index=torch.tensor([[0], [1]])), "links already"),
    ],
)
def test_bad_input_is_named(arguments, data, cause):
    with pytest.raises(ValueError, match=cause):
        NearestNeighborGraph(**arguments)(data)
