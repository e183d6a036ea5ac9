import pytest
import torch
from torch.testing import assert_close

from neuromap_pyg._graph.convert import to_graph
from neuromap_pyg.functional._random_walk import visit_rates


@pytest.mark.parametrize("damping", [0.3, 0.85, 0.99])
@pytest.mark.parametrize("directed", [False, True])
def test_backward_solve_converges_on_thousands_of_small_graphs(damping, directed):
    torch.manual_seed(0)
    count, size = 3000, 7
    a = (3 * torch.randn(count, size, size).double()).exp() * (torch.rand(count, size, size) < 0.2)
    a = a if directed else a + a.mT
    owner, row, col = a.nonzero().T
    batch = torch.arange(count).repeat_interleave(size)
    graph = to_graph(torch.stack([row, col]) + owner * size, a[owner, row, col], batch=batch)
    target = torch.full((count * size,), 1 / size, dtype=torch.float64, requires_grad=True)
    upstream = torch.randn(count, size, 1).double()
    upstream -= upstream.mean(1, keepdim=True)
    (grad,) = torch.autograd.grad(
        visit_rates(graph, target, damping, 1e-11), target, upstream.flatten()
    )
    step = (a / a.sum(2, keepdim=True)).nan_to_num()
    expected = torch.linalg.solve(torch.eye(size) - damping * step, upstream)
    assert_close(grad, expected.flatten(), atol=1e-6, rtol=1e-6)
