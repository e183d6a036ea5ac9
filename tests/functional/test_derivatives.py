"""The codelength has a first derivative by every route, and refuses a second by every route."""

import pytest
import torch
from torch.testing import assert_close

from neuromap_pyg.functional import chunked_codelength, codelength, compute_flow
from neuromap_pyg.nn import MapEquationLoss, MapEquationPooling
from tests.graphs import dense_adjacency, random_graph
from tests.map_equation_oracle import dense_codelength, dense_flow

N = 400
EDGE_INDEX, WEIGHT = random_graph(0, N, 1500)
LOGITS = torch.randn(N, 4, dtype=torch.float64, generator=torch.Generator().manual_seed(0))


def plain_losses():
    flow = compute_flow(EDGE_INDEX, WEIGHT.double(), N)
    return {
        "logits": lambda logits: codelength(flow, logits, from_logits=True),
        "probabilities": lambda logits: MapEquationLoss(flow)(logits.softmax(1)),
        "pooling": lambda logits: MapEquationPooling(flow)(logits, logits.softmax(1)).loss,
    }


@pytest.mark.parametrize("route", ["logits", "probabilities", "pooling"])
def test_torch_func_gives_the_gradient_and_refuses_the_next(route):
    loss, flows = plain_losses()[route], dense_flow(dense_adjacency(EDGE_INDEX, WEIGHT, N))
    expected = torch.func.grad(lambda logits: dense_codelength(*flows, logits.softmax(1)))(LOGITS)
    assert_close(torch.func.grad(loss)(LOGITS), expected)
    with pytest.raises(RuntimeError, match="derivative"):
        torch.func.grad(lambda logits: torch.func.grad(loss)(logits).square().sum())(LOGITS)


@pytest.mark.parametrize("budget", [1e9, 30_000, 12_000])
def test_create_graph_is_refused_through_chunks_as_without(budget):
    logits = LOGITS.clone().requires_grad_()
    loss = chunked_codelength(compute_flow(EDGE_INDEX, WEIGHT, N), logits.__getitem__, budget)
    with pytest.raises(RuntimeError, match="no second derivative"):
        torch.autograd.grad(loss, logits, create_graph=True)


def test_create_graph_is_refused_for_learned_weights_under_hard_labels():
    weight = WEIGHT.clone().requires_grad_()
    loss = codelength(compute_flow(EDGE_INDEX, weight, N), LOGITS.argmax(1))
    with pytest.raises(RuntimeError, match="no second derivative"):
        torch.autograd.grad(loss, weight, create_graph=True)
