import pytest
import torch
from torch.testing import assert_close

from neuromap_pyg._kernels.map_equation.cluster_sums import cluster_sums
from neuromap_pyg._kernels.sparse.csr import Csr
from neuromap_pyg._kernels.sparse.segment_matmul import segment_matmul, segment_outer
from neuromap_pyg._kernels.sparse.spmm import spmm


@pytest.fixture(autouse=True)
def _seed():
    torch.manual_seed(0)


def matrix_with_a_hub(num_rows, num_cols):
    matrix = torch.rand(num_rows, num_cols).double() * (torch.rand(num_rows, num_cols) < 0.02)
    matrix[3] = torch.rand(num_cols) + 0.1
    matrix[[0, 7, -1]] = 0
    return matrix


def as_csr(matrix, weighted=True):
    row, col = matrix.nonzero().T
    return Csr.from_entries(row, col, matrix[row, col] if weighted else None, matrix.shape)


def assert_same_with_gradients(ours, expected, inputs, tolerance):
    upstream = torch.randn_like(expected)
    assert_close(ours.double(), expected, atol=tolerance, rtol=tolerance)
    pairs = (torch.autograd.grad(out, inputs, upstream.to(out.dtype)) for out in (ours, expected))
    assert_close(*pairs, atol=tolerance, rtol=tolerance)


@pytest.mark.parametrize(("width", "weighted"), [(1, True), (5, False), (47, True)])
def test_product_and_gradients(device, backend, width, weighted):
    matrix = matrix_with_a_hub(13, 140).to(device)
    links = as_csr(matrix, weighted)
    dense = torch.randn(140, width, device=device, requires_grad=True)
    inputs = [dense, links.weight.requires_grad_()] if weighted else [dense]
    full = torch.zeros_like(matrix).index_put(
        (links.rows(), links.col.long()), links.values(torch.float64)
    )
    assert_same_with_gradients(spmm(links, dense), full @ dense.double(), inputs, 1e-4)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_product_at_every_block_width(device, dtype):
    matrix = matrix_with_a_hub(40, 5000).to(device)
    links = as_csr(matrix)
    for width in range(140) if device.type == "cpu" else (0, 2, 40, 131):
        dense = torch.randn(5000, width, dtype=dtype, device=device)
        assert_close(spmm(links, dense).double(), matrix @ dense.double(), atol=1e-3, rtol=1e-4)


@pytest.mark.parametrize("from_logits", [False, True])
@pytest.mark.parametrize(
    ("node_ptr", "width", "num_masses"), [([0, 37], 3, 3), ([0, 1, 1, 30, 37], 33, 5)]
)
def test_cluster_sums_and_gradients(device, backend, from_logits, node_ptr, width, num_masses):
    matrix = matrix_with_a_hub(37, 37).to(device)
    matrix = matrix + matrix.T
    masses = torch.rand(37, num_masses, dtype=torch.float64, device=device, requires_grad=True)
    logits = torch.randn(37, width, device=device, requires_grad=True)
    ptr = torch.tensor(node_ptr, device=device)
    blocks = torch.block_diag(*(torch.ones(size, size) for size in ptr.diff().tolist()))
    matrix *= blocks.to(device)
    scores = logits if from_logits else logits.softmax(1)
    ours = cluster_sums(scores, as_csr(matrix), masses, ptr, from_logits)
    s = logits.double().softmax(1)
    terms = torch.cat([masses[:, :, None] * s[:, None], (s * (matrix @ s))[:, None]], 1)
    expected = torch.stack([part.sum(0) for part in terms.split(ptr.diff().tolist())])
    assert_same_with_gradients(ours, expected, [logits, masses], 1e-4)


def test_ranges_that_cut_through_graphs_give_the_same_sums_on_any_thread_count():
    num_nodes, results = 6000, []
    row = torch.arange(num_nodes)
    links = Csr.from_entries(row, row ^ 1, None, (num_nodes, num_nodes))
    logits, masses = torch.randn(num_nodes, 200).requires_grad_(), torch.rand(num_nodes, 3).double()
    ptr = torch.tensor([0, 10, 1500, 1500, 5990, 6000])
    threads = torch.get_num_threads()
    for count in 1, 3, threads:
        torch.set_num_threads(count)
        sums = cluster_sums(logits, links, masses, ptr, True)
        results.append((sums, *torch.autograd.grad(sums.square().sum(), logits)))
    assert_close(results[0], results[1], atol=0, rtol=0)
    s = logits.double().softmax(1)
    terms = torch.cat([masses[:, :, None] * s[:, None], (s * s[row ^ 1])[:, None]], 1)
    expected = torch.stack([part.sum(0) for part in terms.split(ptr.diff().tolist())])
    grad = torch.autograd.grad(expected.square().sum(), logits)
    assert_close(results[0], (expected, *grad), atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("width", [5, 2000, 3000])  # one BLAS call per graph, several, and tiles
def test_products_graph_by_graph(device, backend, width):
    sizes = [0, 1, 70, 0, 32, 5, 0]
    ptr = torch.tensor([0, *sizes], device=device).cumsum(0)
    left, right, matrices = (
        torch.randn(shape, dtype=torch.float64, device=device, requires_grad=True)
        for shape in [(108, 3), (108, width), (7, 3, width)]
    )
    outer = [a.T @ b for a, b in zip(left.split(sizes), right.split(sizes), strict=True)]
    assert_same_with_gradients(
        segment_outer(left, right, ptr), torch.stack(outer), [left, right], 1e-10
    )
    rows = [a @ b for a, b in zip(left.split(sizes), matrices, strict=True)]
    assert_same_with_gradients(
        segment_matmul(left, matrices, ptr), torch.cat(rows), [left, matrices], 1e-10
    )


def test_ops_keep_the_rules_of_torch_library(device):
    matrix = matrix_with_a_hub(12, 12).to(device)
    links, ops = as_csr(matrix + matrix.T), torch.ops.neuromap_pyg
    sparse = links.ptr, links.col, links.weight
    s = torch.randn(12, 4, device=device).softmax(1)
    masses = torch.rand(12, 3, dtype=torch.float64, device=device)
    ptr = torch.tensor([0, 5, 12], device=device)
    matrices = torch.rand(2, 4, 3, device=device)
    to_words = torch.rand(2, 3, 4, dtype=torch.float64, device=device)
    for op, arguments in [
        (ops.spmm, (*sparse, s, False, -1)),
        (ops.cluster_sums, (s, *sparse, masses, ptr, True)),
        (ops.cluster_sums, (s, *sparse, masses, ptr, False)),
        (ops.soft_codelength, (s, *sparse, masses, ptr, to_words, to_words[:, 0, 0], True)),
        (ops.soft_codelength, (s, *sparse, masses, ptr, to_words, to_words[:, 0, 0], False)),
        (ops.two_level_bits, (to_words,)),
        (ops.two_level_bits, (to_words.mT.contiguous().mT,)),
        (ops.segment_outer, (s, s, ptr)),
        (ops.segment_matmul, (s, matrices, ptr)),
        (ops.checked_probabilities, (s,)),
    ]:
        assert set(torch.library.opcheck(op, arguments).values()) == {"SUCCESS"}


def test_offsets_beyond_32_bits(device):
    if device.type != "cuda" or torch.cuda.mem_get_info()[0] < 60e9:
        pytest.skip("needs 60 GB on a CUDA device")
    num_nodes, width = 2**24 + 64, 128
    row = torch.arange(num_nodes, device=device)
    links = Csr.from_entries(row, row ^ 1, None, (num_nodes, num_nodes))
    logits = torch.randn(num_nodes, width, device=device, requires_grad=True)
    masses = torch.ones(num_nodes, 3, dtype=torch.float64, device=device)
    ptr = torch.tensor([0, num_nodes - 64, num_nodes], device=device)
    ours = cluster_sums(logits, links, masses, ptr, True)[1, 3]
    tail = logits.detach()[-64:].requires_grad_()
    expected = (tail.softmax(1) * tail.softmax(1)[row[:64] ^ 1]).sum(0)
    assert_close(ours.float(), expected)
    grad = torch.autograd.grad(ours.sum(), logits)[0][-64:]
    assert_close(grad, torch.autograd.grad(expected.sum(), tail)[0])
