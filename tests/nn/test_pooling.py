import copy
import io
from functools import partial

import pytest
import torch
from torch.testing import assert_close
from torch_geometric.data import Batch, Data
from torch_geometric.utils import coalesce, to_dense_adj, to_dense_batch

from neuromap_pyg.functional import Flow, codelength, compute_flow, unpool
from neuromap_pyg.nn import (
    CommunityPooling,
    MapEquationLoss,
    MapEquationPooling,
    dense_map_equation_pool,
)
from neuromap_pyg.transforms import AddFlow
from tests.graphs import dense_adjacency, random_graph
from tests.map_equation_oracle import FLOW_SETTINGS, dense_codelength, dense_flow


@pytest.fixture(autouse=True)
def _seed():
    torch.manual_seed(0)


def make_graph(num_nodes, num_links, directed=True, dtype=torch.float64):
    edge_index, weight = torch.empty(2, 0, dtype=torch.long), torch.empty(0)
    if num_links:
        edge_index, weight = random_graph(num_nodes, num_nodes, num_links, directed=directed)
    x, logits = torch.randn(num_nodes, 5, dtype=dtype), torch.randn(num_nodes, 4, dtype=dtype)
    return Data(x, edge_index, edge_weight=weight.to(dtype), logits=logits)


def make_batch(device, directed=True, dtype=torch.float64):
    shapes = [(1, 0), (12, 30), (3, 0), (40, 70), (1, 0)]
    return Batch.from_data_list([make_graph(*shape, directed, dtype) for shape in shapes]).to(
        device
    )


@pytest.mark.parametrize("directed", [False, True])
def test_fixed_graph_equals_the_dense_formulas(device, directed):
    data = make_graph(20, 50, directed)
    a, s = dense_adjacency(data.edge_index, data.edge_weight, 20), data.logits.softmax(1)
    expected = s.T @ data.x, s.T @ a @ s, dense_codelength(*dense_flow(a), s)
    for adj in a, a.to_sparse(), a.to_sparse_csr(), compute_flow(a):
        pool = MapEquationPooling(adj).to(device)
        for x in data.x, data.x.to_sparse_csr():
            assert_close(tuple(pool(x.to(device), s.to(device))), expected, check_device=False)
    assert_close(MapEquationLoss(data.edge_index, data.edge_weight, 20)(s), expected[2])


@pytest.mark.parametrize("directed", [False, True])
def test_sparse_and_padded_batches_equal_their_graphs(device, directed):
    batch, pool = make_batch(device, directed), MapEquationPooling(from_logits=True)
    inputs = batch.x.requires_grad_(), batch.logits.requires_grad_()
    singles = [pool(g.x, g.logits, g.edge_index, g.edge_weight) for g in batch.to_data_list()]
    x, adj, losses = map(torch.stack, zip(*singles, strict=True))
    padded_x, mask = to_dense_batch(batch.x, batch.batch, fill_value=torch.nan)
    padded_adj = to_dense_adj(batch.edge_index, batch.batch, batch.edge_weight)
    padded_adj = padded_adj.masked_fill(~mask.unsqueeze(1), 7)
    results = [
        (x, adj, losses.mean()),
        pool(*inputs, batch.edge_index, batch.edge_weight, batch.batch),
        dense_map_equation_pool(
            padded_x, padded_adj, to_dense_batch(batch.logits, batch.batch)[0], mask
        ),
    ]
    upstream = [torch.randn_like(part) for part in results[0]]
    expected, *others = [(*out, *torch.autograd.grad(out, inputs, upstream)) for out in results]
    for result in others:
        assert_close(result, expected)


@pytest.mark.parametrize("directed", [False, True])
def test_gradients_pass_through_a_stack(device, directed):
    batch = Batch.from_data_list([make_graph(n, 9, directed) for n in (6, 7)]).to(device)
    pool = MapEquationPooling(from_logits=True)
    upper = torch.randn(2, 4, 2, dtype=torch.float64, device=device)

    def stack(x, logits, weight, upper):
        x, adj, first = pool(x, logits, batch.edge_index, weight, batch.batch)
        x, adj, second = pool(x, upper, adj)
        return x, adj, first + second

    inputs = [t.requires_grad_() for t in (batch.x, batch.logits, batch.edge_weight, upper)]
    assert torch.autograd.gradcheck(stack, inputs, fast_mode=True, nondet_tol=1e-9)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("gap", [60, 100, 400, 720, 1e4])
def test_a_stack_on_an_almost_empty_cluster_has_finite_gradients(device, dtype, gap):
    data, pool = make_graph(12, 30, dtype=dtype).to(device), MapEquationPooling(from_logits=True)
    data.logits[:, 0] -= gap
    x, adj, _ = pool(data.x, data.logits.requires_grad_(), data.edge_index)
    loss = pool(x, torch.randn_like(adj), adj).loss
    assert torch.autograd.grad(loss, data.logits)[0].isfinite().all()


@pytest.mark.parametrize("settings", FLOW_SETTINGS, ids=str)
@pytest.mark.parametrize("directed", [False, True])
def test_stored_flow_survives_batching(device, settings, directed):
    batch = make_batch(device, directed)
    flow = compute_flow(batch.edge_index, batch.edge_weight, batch=batch.batch, **settings)
    stored = AddFlow(**settings)(batch)
    assert "flow_state" not in batch
    assert_close(stored.node_flow, flow.node_flow)
    pool = MapEquationPooling(from_logits=True)
    assert_close(*(pool(batch.x, batch.logits, each) for each in (flow, Flow.from_data(stored))))
    stored.edge_weight = stored.edge_weight + 1
    with pytest.raises(ValueError, match="changed since AddFlow"):
        Flow.from_data(stored)


def test_stored_flow_reads_the_links_as_add_flow_did():
    edge_index = torch.tensor([[0, 1, 1, 2], [1, 0, 2, 1]])
    stored = AddFlow()(Data(edge_index=edge_index, edge_attr=torch.arange(4.0)[:, None]))
    assert Flow.from_data(stored).node_flow.tolist() == [0.25, 0.5, 0.25]
    stored.num_nodes = 4
    with pytest.raises(ValueError, match="changed since AddFlow"):
        Flow.from_data(stored)


def test_flow_follows_the_module_and_loses_nothing():
    data = make_graph(20, 50)
    loss, labels = MapEquationLoss(data.edge_index, num_nodes=20), data.logits.argmax(1)
    model = torch.nn.Sequential(loss)
    assert model(labels).dtype == torch.float32
    oracle = dense_flow(dense_adjacency(data.edge_index, None, 20))
    expected = dense_codelength(*oracle, torch.nn.functional.one_hot(labels).double())
    assert_close(model.half().double()(labels), expected, atol=1e-9, rtol=0)
    assert model.to("meta")[0].flow.device.type == "meta"


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_autocast(device, dtype):
    batch = make_batch(device, dtype=torch.float32)
    graph = batch.edge_index, batch.edge_weight * 1e5, batch.batch
    encoder, learner = torch.nn.Linear(5, 4).to(device), CommunityPooling(5, 3).to(device)
    expected = MapEquationPooling()(batch.x, encoder(batch.x).softmax(1), *graph)
    with torch.autocast(device.type, dtype):
        out = MapEquationPooling()(batch.x, encoder(batch.x).softmax(1), *graph)
        learned = learner(batch.x, *graph)
    (out.loss + out.x.mean() + learned.loss + learned.x.mean()).backward()
    assert_close(out, expected, atol=0.03, rtol=0.02)
    assert all(p.grad.isfinite().all() for p in [*encoder.parameters(), *learner.parameters()])


@pytest.mark.filterwarnings("ignore::UserWarning")  # Inductor's tuning advice
@pytest.mark.parametrize("from_logits", [False, True])
def test_compiles_as_one_graph(device, from_logits):
    batch = make_batch(device, dtype=torch.float32)
    flow = compute_flow(
        batch.edge_index, batch.edge_weight, batch=batch.batch, recorded=from_logits
    )
    fixed = MapEquationPooling(flow, from_logits=from_logits)
    free = MapEquationPooling(from_logits=from_logits)

    def step(x, logits, flow):
        s = logits if from_logits else logits.softmax(1)
        return sum(part.square().sum() for part in (*fixed(x, s), *free(x, s, flow)))

    inputs = batch.x.requires_grad_(), batch.logits.requires_grad_()
    # Inductor takes half a minute on a CPU and needs a C++ compiler.
    backend = "inductor" if device.type == "cuda" else "aot_eager"
    compiled = torch.compile(step, fullgraph=True, backend=backend)
    values = [function(*inputs, flow) for function in (step, compiled)]
    results = [(value, *torch.autograd.grad(value, inputs)) for value in values]
    assert_close(*results, atol=1e-3, rtol=1e-4)


def test_a_step_can_be_captured_and_repeats_exactly(device):
    if device.type != "cuda":
        pytest.skip("needs a CUDA device")
    data = make_graph(300, 40_000, dtype=torch.float32).to(device)
    pool = MapEquationPooling(data.edge_index, data.edge_weight, 300, from_logits=True)
    logits = data.logits.requires_grad_()

    def step():
        return torch.autograd.grad(sum(part.sum() for part in pool(data.x, logits)), logits)[0]

    stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        step()
    with torch.cuda.graph(graph, stream=stream):  # fails on any wait for the device
        captured = step()
    logits.detach().normal_()
    graph.replay()
    assert torch.equal(captured, step())


def test_deterministic_mode(device, backend):
    batch = make_batch(device, dtype=torch.float32)
    logits, results = batch.logits.requires_grad_(), []
    torch.use_deterministic_algorithms(True)
    try:
        for _ in range(2):
            out = MapEquationPooling(from_logits=True)(
                batch.x, logits, batch.edge_index, None, batch.batch
            )
            results.append((*out, *torch.autograd.grad(sum(p.sum() for p in out), logits)))
    finally:
        torch.use_deterministic_algorithms(False)
    assert_close(*results, atol=0, rtol=0)


def test_copies_and_saved_states_give_the_same_result():
    data = make_graph(20, 50, dtype=torch.float32)

    def build():
        fixed = MapEquationPooling(data.edge_index, num_nodes=20, from_logits=True)
        return torch.nn.ModuleList([fixed, CommunityPooling(5, 3)])

    def run(model):
        return model[0](data.x, data.logits), model[1](data.x, data.edge_index)

    model, restored, file = build(), build(), io.BytesIO()
    expected = run(model)
    torch.save(model.state_dict(), file)
    restored.load_state_dict(torch.load(io.BytesIO(file.getvalue()), weights_only=True))
    assert_close(run(restored), expected)
    assert_close(run(copy.deepcopy(model)), expected)


def test_community_pooling_equals_the_formulas_graph_by_graph(device):
    batch, pool = make_batch(device), CommunityPooling(5, 6).to(device, torch.float64)
    out = pool(batch.x, batch.edge_index, batch.edge_weight, batch.batch)
    coarse = dense_adjacency(out.edge_index, out.edge_weight, len(out.x))
    losses = []
    for index, graph in enumerate(batch.to_data_list()):
        s, mine = out.s[batch.batch == index], out.batch == index
        assert_close(pool(graph.x, graph.edge_index, graph.edge_weight).s, s)
        s = s[:, s.argmax(1).unique()]
        a = dense_adjacency(graph.edge_index, graph.edge_weight, graph.num_nodes)
        hard = torch.nn.functional.one_hot(s.argmax(1)).double()
        assert_close(out.x[mine], s.T @ graph.x)
        assert_close(coarse[mine][:, mine], s.T @ a @ s * (hard.T @ a @ hard > 0))
        assert_close(out.unpool(out.x)[batch.batch == index], s @ out.x[mine])
        assert_close(unpool(out.x[mine], s), s @ out.x[mine])
        losses.append(codelength(compute_flow(a), s))
    assert_close(out.loss, torch.stack(losses).mean())
    assert torch.equal(out.batch[out.cluster], batch.batch)


def test_community_pooling_learns_cliques_and_drops_spare_clusters():
    cliques = torch.block_diag(*[torch.ones(6, 6)] * 3).fill_diagonal_(0)
    cliques[[0, 7, 13], [6, 12, 1]] = cliques[[6, 12, 1], [0, 7, 13]] = 1
    x, pool = torch.randn(18, 8), CommunityPooling(8, 10)
    flow, optimizer = compute_flow(cliques), torch.optim.Adam(pool.parameters(), 0.02)
    for _ in range(60):
        optimizer.zero_grad()
        out = pool(x, flow)
        out.loss.backward()
        optimizer.step()
    assert len(out.x) == 3
    assert torch.equal(out.cluster, out.cluster[::6].repeat_interleave(6))


def test_a_fixed_graph_keeps_its_own_weights():
    edge_index, weight, s = torch.tensor([[0, 1], [1, 0]]), torch.ones(2), torch.eye(2)
    pool = MapEquationPooling(edge_index, weight)
    weight *= 2
    assert pool(s, s).adj.tolist() == [[0, 1], [1, 0]]
    with pytest.raises(ValueError, match="with each call"):
        MapEquationPooling(edge_index, torch.nn.Parameter(weight))


def test_misuse_is_named():
    data = make_graph(6, 9)
    s = data.logits.softmax(1)
    with pytest.raises(ValueError, match="no graph"):
        MapEquationPooling()(data.x, s)
    with pytest.raises(ValueError, match="from_logits=True"):
        MapEquationPooling()(data.x, data.logits, data.edge_index)
    with pytest.raises(ValueError, match=r"x must have shape \[6, F\]"):
        MapEquationPooling()(data.x[1:], s, data.edge_index)
    with pytest.raises(ValueError, match="one-hot"):
        MapEquationPooling()(data.x, s.argmax(1), data.edge_index)
    with pytest.raises(ValueError, match=r"\[N, 3\]"):
        CommunityPooling(3, 2)(data.x, data.edge_index)


def test_arguments_that_contradict_a_computed_flow_are_refused():
    batch = make_batch("cpu", dtype=torch.float32)
    merged, per_graph = compute_flow(batch.edge_index, None, batch.num_nodes), compute_flow(batch)
    s = batch.logits.softmax(1)
    for layer in (
        partial(CommunityPooling(5, 4), batch.x),
        partial(MapEquationPooling(), batch.x, s),
        partial(MapEquationLoss(), s),
    ):
        assert_close(layer(per_graph, batch=batch.batch), layer(batch))
        for flow, arguments in [
            (merged, {"batch": batch.batch}),
            (per_graph, {"batch": batch.batch // 2}),
            (per_graph, {"edge_weight": batch.edge_weight}),
        ]:
            with pytest.raises(ValueError, match="go with the edge_index"):
                layer(flow, **arguments)


def test_an_empty_last_graph_keeps_its_place():
    graphs = [make_graph(12, 30, dtype=torch.float32), make_graph(0, 0, dtype=torch.float32)]
    batch, flipped = Batch.from_data_list(graphs), Batch.from_data_list(graphs[::-1])
    pool = MapEquationPooling(from_logits=True)
    x, adj, loss = pool(flipped.x, flipped.logits, flipped)
    expected = x.flip(0), adj.flip(0), loss
    parts = batch.edge_index, batch.edge_weight, batch.batch
    assert_close(tuple(pool(batch.x, batch.logits, batch)), expected)
    assert_close(tuple(pool(batch.x, batch.logits, *parts, batch_size=2)), expected)
    assert_close(tuple(pool(batch.x, batch.logits, Flow.from_data(AddFlow()(batch)))), expected)
    out = CommunityPooling(5, 4)(batch.x, batch)
    assert out.used.any(1).tolist() == [True, False]
    assert_close(out.unpool(out.x), out.s[:, out.used[0]] @ out.x)
    with pytest.raises(ValueError, match="batch_size is 1"):
        compute_flow(flipped, batch_size=1)


def test_a_flow_ignores_later_edits_of_its_inputs():
    batch = make_batch("cpu")
    # Links in order could be used as they are.
    batch.edge_index, batch.edge_weight = coalesce(batch.edge_index, batch.edge_weight)
    flow, pool = compute_flow(batch), MapEquationPooling(from_logits=True)
    expected = pool(batch.x, batch.logits, flow)
    batch.edge_weight.mul_(5)
    batch.batch.zero_()
    assert_close(pool(batch.x, batch.logits, flow), expected)
    assert flow.batch.max() == 4
