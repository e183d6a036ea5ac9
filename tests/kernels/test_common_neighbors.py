import pytest
import torch

from neuromap_pyg._graph.convert import to_graph
from neuromap_pyg._kernels.neighborhoods import common_neighbors as module
from neuromap_pyg._kernels.neighborhoods.common_neighbors import common_neighbors


def hubs_and_empty_rows(num_nodes, weighted):
    generator = torch.Generator().manual_seed(num_nodes)
    density = torch.full((num_nodes, 1), 0.02)
    density[:2], density[2], density[3], density[-1] = 0.9, 1, 0, 0
    matrix = (torch.rand(num_nodes, num_nodes, generator=generator) < density).double()
    if weighted:
        matrix *= torch.rand(num_nodes, num_nodes, generator=generator).double()
    ends = torch.tensor([0, 1, 2, 3, num_nodes - 1])
    some = torch.randint(num_nodes, (2, 12), generator=generator)
    return matrix, torch.cat([torch.cartesian_prod(ends, ends).T, some], 1)


@pytest.mark.parametrize(
    ("num_nodes", "weighted", "multiply"),
    [(5, False, False), (601, False, False), (257, True, False), (300, True, True)],
)
def test_matches_dense_rows(device, backend, monkeypatch, num_nodes, weighted, multiply):
    monkeypatch.setattr(module, "_CHUNK_PROBES", 100)
    dense, pairs = hubs_and_empty_rows(num_nodes, weighted)
    matrix = to_graph(dense.to(device)).outgoing
    matrix = matrix if weighted else matrix.with_weight(None)
    result = common_neighbors(matrix, pairs.to(device), multiply).cpu()
    expected = (torch.mul if multiply else torch.minimum)(*dense[pairs]).sum(1)
    torch.testing.assert_close(result, expected, rtol=1e-13, atol=0)
    among_ends = result[:25].view(5, 5)
    assert torch.equal(among_ends, among_ends.T)
