"""The loss and its gradient under every back end, and the launches that they cost a GPU."""

import pytest
import torch
from torch.testing import assert_close
from torch.utils._python_dispatch import TorchDispatchMode

from neuromap_pyg._kernels.map_equation import cluster_sums_numba
from neuromap_pyg._kernels.runtime.backend import use_backend
from neuromap_pyg.functional import codelength, compute_flow
from neuromap_pyg.nn import MapEquationLoss
from tests.graphs import dense_adjacency, random_graph
from tests.map_equation_oracle import dense_codelength, dense_flow


def random_logits(*shape, dtype=torch.float32):
    return 3 * torch.randn(*shape, dtype=dtype, generator=torch.Generator().manual_seed(0))


@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 1e-5), (torch.float64, 1e-9)])
@pytest.mark.parametrize(("width", "recorded"), [(1, False), (19, False), (19, True)])
def test_a_batch_with_a_factor_for_each_graph(device, backend, dtype, tolerance, width, recorded):
    graphs = [random_graph(seed, 30) for seed in range(2)]
    edge_index = torch.cat([graphs[0][0], graphs[1][0] + 30], 1)
    weight = torch.cat([weight for _, weight in graphs]).double()
    batch = torch.arange(60, device=device) // 30
    flow = compute_flow(edge_index.to(device), weight.to(device), batch=batch, recorded=recorded)
    flow, factors = flow.to(device, dtype), torch.tensor([-1.7, 0.4], dtype=torch.float64)
    logits = random_logits(60, width, dtype=dtype).requires_grad_()
    flows = [dense_flow(dense_adjacency(*graph, 30), recorded=recorded) for graph in graphs]
    parts = zip(flows, logits.double().softmax(1).split(30), strict=True)
    expected = torch.stack([dense_codelength(*one, s) for one, s in parts])
    (expected_grad,) = torch.autograd.grad(expected @ factors, logits)
    for s, from_logits in (logits, True), (logits.softmax(1), False):
        bits = codelength(flow, s.to(device), from_logits=from_logits)
        assert bits.dtype == dtype
        bits = bits.cpu().double()
        (grad,) = torch.autograd.grad(bits @ factors, logits)
        assert_close((bits, grad), (expected, expected_grad), atol=tolerance, rtol=0)


def test_a_nan_among_the_logits_reaches_the_loss(device, backend):
    logits = random_logits(30, 5).to(device)
    logits[7, 2] = torch.nan
    edge_index, weight = (part.to(device) for part in random_graph(0, 30))
    flow = compute_flow(edge_index, weight, 30).to(device, torch.float32)
    assert codelength(flow, logits, from_logits=True).isnan()


def test_softmax_of_every_width_and_of_extreme_rows():
    for width in [*range(1, 50), 141, 1100]:
        logits = random_logits(70, width) * torch.logspace(-2, 2, 70).unsqueeze(1)
        logits[0, 0], logits[1, -1], logits[2, 0] = -torch.inf, torch.inf, torch.nan
        logits[3], logits[4], logits[5] = -torch.inf, 3e38, logits[5] - 1e4
        expected = logits.softmax(1)
        ours = cluster_sums_numba.softmax(logits)
        assert_close(ours, expected, atol=2e-38, rtol=1e-6, equal_nan=True)


class Launches(TorchDispatchMode):
    """Names torch's ops that compute something, those inside ours too, and Triton's kernels."""

    def __init__(self):
        super().__init__()
        self.names, self.in_triton = [], False

    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        if op.namespace == "neuromap_pyg":
            with self:
                return op._op_dk(torch._C.DispatchKey.CompositeExplicitAutograd, *args)
        if not (self.in_triton or op.is_view or "empty" in op.name()):
            self.names.append(op.name())
        return op(*args, **kwargs or {})

    def counting(self, run):
        def counted(kernel, *args, **kwargs):
            self.names.append(kernel.fn.__name__)
            self.in_triton = True  # the interpreter copies the arguments
            run(kernel, *args, **kwargs)
            self.in_triton = False

        return counted


def test_an_eager_step_takes_eight_launches(device, monkeypatch):
    pytest.importorskip("triton")
    if torch.cuda.is_available() and device.type == "cpu":
        pytest.skip("beside a GPU, Triton cannot read CPU tensors")
    from neuromap_pyg._kernels.sparse.spmm_triton import sum_pieces

    star = torch.stack([torch.zeros(140, dtype=torch.long), torch.arange(1, 141)])  # a long row
    loss = MapEquationLoss(star, from_logits=True).to(device)
    logits, launches = random_logits(141, 4).to(device).requires_grad_(), Launches()
    with use_backend("triton"):
        loss(logits)  # the first product plans its pieces
        monkeypatch.setattr(type(sum_pieces), "run", launches.counting(type(sum_pieces).run))
        with launches:
            loss(logits).backward()
    assert launches.names == [
        "aten::softmax.int",
        "sum_pieces",
        "add_spare_rows",
        "sum_nodes",
        "aten::sum.dim_IntList",
        "bits_of_graphs",
        "aten::ones_like",  # autograd's own start
        "gradient_of_nodes",
    ]
