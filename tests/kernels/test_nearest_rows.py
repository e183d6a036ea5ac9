import pytest
import torch
from torch.nn.functional import normalize

from neuromap_pyg._kernels.neighborhoods import nearest_rows as module
from neuromap_pyg._kernels.neighborhoods.nearest_rows import nearest_rows
from neuromap_pyg._kernels.runtime.backend import use_backend


def unit_rows(count, width=8, clusters=1):
    generator = torch.Generator().manual_seed(0)
    centers = torch.randn(clusters, width, generator=generator)[torch.arange(count) % clusters]
    return normalize(centers + 0.3 * torch.randn(count, width, generator=generator))


def cosines(rows):
    return (rows.double() @ rows.double().T).fill_diagonal_(-2)


@pytest.mark.parametrize("block", [200, 1 << 20])
def test_the_exact_search_is_brute_force(block, device, monkeypatch):
    monkeypatch.setattr(module, "_CPU_BLOCK", block)
    monkeypatch.setattr(module, "_GPU_BLOCK", block)
    rows, queried = unit_rows(60).to(device), torch.arange(59, 0, -3, device=device)
    assert torch.equal(nearest_rows(rows, 5, queried), cosines(rows)[queried].topk(5).indices)


@pytest.mark.parametrize("copies", [3, 20])
def test_among_equal_rows_none_is_its_own_neighbour(copies, device):
    rows = unit_rows(4).repeat(copies, 1).to(device)
    ids = torch.arange(len(rows), device=device)
    found = nearest_rows(rows, 5, ids)
    torch.testing.assert_close(cosines(rows).gather(1, found), cosines(rows).topk(5).values)
    assert found.sort().values.diff().gt(0).all()


@pytest.mark.parametrize("count", [1, 2, 5])
def test_with_too_few_rows_all_others_are_neighbours(count):
    found = nearest_rows(unit_rows(count), 10, torch.arange(count))
    others = [[j for j in range(count) if j != i] for i in range(count)]
    assert found.sort().values.tolist() == others


def test_the_approximate_search_recalls_the_neighbours_in_clustered_rows(monkeypatch):
    monkeypatch.setattr(module, "_MAX_EXACT_ON_CPU", 0)
    rows, queried = unit_rows(2000, 16, clusters=20), torch.arange(0, 2000, 2)
    found = nearest_rows(rows, 10, queried)
    expected = cosines(rows)[queried].topk(10).indices
    assert (found[:, :, None] == expected[:, None]).any(2).float().mean() > 0.95
    assert (found != queried[:, None]).all()
    assert torch.equal(nearest_rows(rows, 10, queried), found)


@pytest.mark.parametrize("max_exact", [0, 1000])
def test_torch_finds_the_neighbours_that_numba_does(max_exact, monkeypatch):
    monkeypatch.setattr(module, "_MAX_EXACT_ON_CPU", max_exact)
    rows, queried = unit_rows(500, clusters=5).double(), torch.arange(3, 500, 2)
    expected = nearest_rows(rows, 20, queried)
    with use_backend("torch"):
        assert torch.equal(nearest_rows(rows, 20, queried), expected)


def test_where_the_probed_cells_hold_too_few_a_row_fills_up_with_itself(monkeypatch):
    monkeypatch.setattr(module, "_MAX_EXACT_ON_CPU", 0)
    found = nearest_rows(unit_rows(400), 399, torch.tensor([7]))[0]
    others = found[found != 7]
    assert 0 < len(others) == len(others.unique()) < 399
    assert others.min() >= 0
