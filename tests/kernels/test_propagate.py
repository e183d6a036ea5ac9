import pytest
import torch

from neuromap_pyg._graph.convert import to_graph
from neuromap_pyg._kernels.sparse.propagate import Propagator, diffuse


@pytest.mark.parametrize("loop", [0.0, 0.7])
@pytest.mark.parametrize("kind", ["mean", "symmetric"])
def test_diffusion_equals_the_dense_polynomial_in_value_and_gradient(kind, loop, device):
    torch.manual_seed(0)
    adjacency = (torch.rand(9, 9) * (torch.rand(9, 9) < 0.4)).double().to(device)
    adjacency[3] = 0  # a node without links
    rows = torch.randn(9, 5, dtype=torch.float64, device=device, requires_grad=True)
    looped = adjacency + loop * torch.eye(9, device=device).double()
    inverse = (1 / looped.sum(1)).nan_to_num(posinf=0).diag()
    dense = inverse @ looped if kind == "mean" else inverse.sqrt() @ looped @ inverse.sqrt()
    expected = 0.5 * rows - 2 * dense @ rows + 3 * dense @ dense @ rows

    step = getattr(Propagator, kind)(to_graph(adjacency).outgoing, loop)
    found = diffuse(step, rows, [0.5, -2, 3])
    torch.testing.assert_close(found, expected)
    gradients = [torch.autograd.grad(out.square().sum(), rows) for out in (found, expected)]
    torch.testing.assert_close(*gradients)
    if not loop:
        matrix = step.matrix(torch.float64).to_scipy().toarray()
        torch.testing.assert_close(torch.tensor(matrix), dense.cpu())
