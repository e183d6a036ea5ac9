import pytest
import torch
from torch.testing import assert_close

from neuromap_pyg.functional import chunked_codelength, compute_flow
from tests.graphs import dense_adjacency, random_graph
from tests.map_equation_oracle import dense_codelength, dense_flow

NUM_NODES, WIDTH = 200, 6
ARRAY_BYTES = NUM_NODES * WIDTH * 8


@pytest.mark.parametrize("arrays", [5, 2.5, 0.9])
@pytest.mark.parametrize(("directed", "recorded"), [(False, False), (True, False), (True, True)])
def test_any_budget_gives_the_exact_value_and_gradient(device, arrays, directed, recorded):
    torch.manual_seed(0)
    edge_index, weight = random_graph(0, NUM_NODES, 700, directed=directed)
    edge_index, weight = edge_index.to(device), weight.to(device)
    flow = compute_flow(edge_index, weight, NUM_NODES, recorded=recorded)
    x = 3 * torch.randn(NUM_NODES, 4, dtype=torch.float64, device=device)
    model, longest = torch.nn.Linear(4, WIDTH).to(x), 0

    def logits_of(rows):
        nonlocal longest
        longest = max(longest, len(x[rows]))
        return model(x[rows])

    oracle = dense_flow(dense_adjacency(edge_index, weight, NUM_NODES), recorded=recorded)
    values = (
        chunked_codelength(flow, logits_of, arrays * ARRAY_BYTES),
        dense_codelength(*oracle, model(x).softmax(1)),
    )
    results = [(bits, *torch.autograd.grad(0.3 * bits, model.parameters())) for bits in values]
    assert_close(*results, atol=1e-9, rtol=0)
    assert 5 * longest <= arrays * NUM_NODES


def test_misuse_is_named():
    flow = compute_flow(random_graph(0, NUM_NODES)[0], num_nodes=NUM_NODES)
    logits = torch.zeros(NUM_NODES, WIDTH)
    with pytest.raises(ValueError, match="in bytes"):
        chunked_codelength(flow, lambda rows: logits[rows], 4)
    with pytest.raises(ValueError, match="must return shape"):
        chunked_codelength(flow, lambda rows: logits, 1e9)
