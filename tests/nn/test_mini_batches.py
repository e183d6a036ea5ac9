import copy

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves
from torch_geometric.data import Batch, Data
from torch_geometric.nn import GCN

from neuromap_pyg.datasets import planted_graph
from neuromap_pyg.functional import compute_flow
from neuromap_pyg.metrics import ami
from neuromap_pyg.nn import AssignmentHead, MapEquationLoss
from tests.graphs import dense_adjacency, random_graph
from tests.map_equation_oracle import dense_codelength, dense_flow

N, K = 30, 5


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


class Oracle:
    """The dense formula on every node's latest row."""

    def __init__(self, edge_index, weight, **settings):
        self.flow = dense_flow(dense_adjacency(edge_index, weight, N), **settings)
        self.s = torch.full((N, K), 1 / K, dtype=torch.float64, device=edge_index.device)

    def __call__(self, rows, n_id, remember=True):
        s = self.s.clone()
        for node in n_id.unique():
            s[node] = rows[n_id == node].double().mean(0)
        if remember:
            self.s = s.detach()
        return dense_codelength(*self.flow, s)


def loss_and_oracle(device="cpu", directed=True, weighted=True, from_logits=True, **settings):
    edge_index, weight = random_graph(0, N, directed=directed, weighted=weighted)
    edge_index, weight = edge_index.to(device), None if weight is None else weight.to(device)
    loss = MapEquationLoss(edge_index, weight, N, from_logits=from_logits, **settings)
    return loss.float(), Oracle(edge_index, weight, **settings)


def random_batch(size=8, device="cpu", dtype=torch.float32):
    """Logits, and ids that may repeat."""
    logits = (2 * torch.randn(size, K)).to(device, dtype).requires_grad_()
    return logits, torch.randint(N, (size,)).to(device)


def assert_agrees(loss, oracle, logits, n_id, tolerance=1e-5):
    bits = loss(logits if loss.from_logits else logits.softmax(1), n_id=n_id)
    expected = oracle(logits.double().softmax(1), n_id, remember=loss.training)
    assert bits.item() == pytest.approx(expected.item(), abs=tolerance)
    gradients = [torch.autograd.grad(-3 * value, logits)[0] for value in (bits, expected)]
    torch.testing.assert_close(*gradients, atol=tolerance, rtol=0)


@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("from_logits", [False, True])
@pytest.mark.parametrize(
    "settings", [{}, {"markov_time": 0.7}, {"recorded": True, "teleport_to": "nodes"}], ids=str
)
def test_batches_match_the_dense_formula(place, directed, weighted, from_logits, settings):
    loss, oracle = loss_and_oracle(place, directed, weighted, from_logits, **settings)
    for size in (8, 1, 40, 8, 8):
        assert_agrees(loss, oracle, *random_batch(size, place, torch.float64), tolerance=1e-8)


def test_every_back_end_agrees(backend, device):
    loss, oracle = loss_and_oracle(device)
    for _ in range(3):
        assert_agrees(loss, oracle, *random_batch(device=device))


def test_all_nodes_give_the_full_loss_and_gradient(device):
    loss, _ = loss_and_oracle(device)
    for _ in range(2):
        logits, _ = random_batch(N, device)
        order = torch.randperm(N, device=device)
        bits, full = loss(logits[order], n_id=order.int()), loss(logits)
        torch.testing.assert_close(bits, full)
        torch.testing.assert_close(*(torch.autograd.grad(value, logits) for value in (bits, full)))


def test_accumulated_gradients_add_up_to_the_full_one():
    loss, _ = loss_and_oracle()
    logits, _ = random_batch(N)
    with torch.no_grad():
        loss(logits, n_id=torch.arange(N))
    total = sum(loss(logits[n_id], n_id=n_id) for n_id in torch.randperm(N).split(7))
    gradients = (torch.autograd.grad(value, logits) for value in (total, loss(logits)))
    torch.testing.assert_close(*gradients)


def test_a_later_batch_leaves_an_earlier_gradient_alone():
    loss, oracle = loss_and_oracle()
    logits, n_id = random_batch()
    bits, expected = loss(logits, n_id=n_id), oracle(logits.softmax(1), n_id)
    loss(random_batch(N)[0], n_id=torch.arange(N))
    torch.testing.assert_close(*(torch.autograd.grad(value, logits) for value in (bits, expected)))


def test_the_running_sums_do_not_drift():
    loss, _ = loss_and_oracle()
    for _ in range(3000):
        loss(5 * torch.randn(10, K), n_id=torch.randperm(N)[:10])
    logits, _ = random_batch(N)
    logits = logits - torch.tensor([0, 0, 0, 30, 200])  # empty clusters show an error most
    bits, full = loss(logits, n_id=torch.arange(N)), loss(logits)
    assert bits.item() == pytest.approx(full.item(), abs=2e-5)
    gradients = (torch.autograd.grad(value, logits) for value in (bits, full))
    torch.testing.assert_close(*gradients, atol=1e-5, rtol=0)


def test_evaluation_and_full_calls_are_not_remembered():
    loss, oracle = loss_and_oracle()
    for training in (True, False, False, True, True):
        assert_agrees(loss.train(training), oracle, *random_batch())
        loss(torch.randn(N, K))


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
def test_training_goes_on_after_a_first_call_without_gradients(mode):
    loss, oracle = loss_and_oracle()
    logits, n_id = random_batch()
    with mode():
        loss(logits, n_id=n_id)
    oracle(logits.softmax(1), n_id)
    assert_agrees(loss, oracle, *random_batch())


def test_a_batch_with_nan_is_not_remembered():
    loss, oracle = loss_and_oracle()
    assert_agrees(loss, oracle, *random_batch())
    assert loss(torch.full((3, K), torch.inf), n_id=torch.tensor([2, 3, N - 1])).isnan()
    assert_agrees(loss, oracle, *random_batch())


def test_an_empty_batch_or_an_isolated_node_changes_nothing():
    loss, _ = loss_and_oracle()
    logits, n_id = random_batch()
    before = loss(logits, n_id=n_id)
    torch.testing.assert_close(loss(logits[:0], n_id=n_id[:0]), before)
    torch.testing.assert_close(loss(logits[:1], n_id=torch.tensor([N - 1])), before)


def test_the_memory_follows_the_layer_and_its_copies(device):
    loss, _ = loss_and_oracle()
    _, oracle = loss_and_oracle(device)
    logits, n_id = random_batch()
    loss(logits, n_id=n_id)
    oracle(logits.softmax(1).to(device), n_id.to(device))
    for change in (lambda m: m.to(device), torch.nn.Module.double, torch.nn.Module.half):
        loss = change(copy.deepcopy(loss))
        assert_agrees(loss, oracle, *random_batch(device=device))
    assert loss.to("meta")._memory.s.is_meta


@pytest.mark.parametrize("from_logits", [False, True])
def test_autocast_keeps_float32(device, from_logits):
    loss, oracle = loss_and_oracle(device, from_logits=from_logits)
    for _ in range(3):
        logits, n_id = random_batch(device=device, dtype=torch.bfloat16)
        with torch.autocast(device.type, torch.bfloat16):
            bits = loss(logits if from_logits else logits.softmax(1), n_id=n_id)
        expected = oracle(logits.double().softmax(1), n_id)
        assert bits.dtype == torch.float32
        assert bits.item() == pytest.approx(expected.item(), abs=1e-5 if from_logits else 1e-2)


def test_the_state_dict_stays_empty():
    loss, _ = loss_and_oracle()
    logits, n_id = random_batch()
    loss(logits, n_id=n_id)
    assert not loss.state_dict()
    loss.load_state_dict({})


def test_another_cluster_count_needs_a_reset():
    loss, oracle = loss_and_oracle()
    loss(torch.randn(2, K + 1), n_id=torch.tensor([4, 5]))
    with pytest.raises(ValueError, match=r"earlier batches had 6.*reset_parameters"):
        assert_agrees(loss, oracle, *random_batch())
    loss.reset_parameters()
    assert_agrees(loss, oracle, *random_batch())


def test_a_compiled_step_agrees():
    loss, oracle = loss_and_oracle()
    loss.compile(backend="eager")
    for _ in range(2):
        assert_agrees(loss, oracle, *random_batch())


def test_a_step_makes_no_tensor_of_the_graphs_size():
    sizes = []

    class NewTensors(TorchDispatchMode):
        def __torch_dispatch__(self, op, types, args, kwargs=None):
            result = op(*args, **kwargs or {})
            if not (op.is_view or op._schema.is_mutable):
                sizes.extend(t.numel() for t in tree_leaves(result) if torch.is_tensor(t))
            return result

    loss = MapEquationLoss(planted_graph(20_000, 60_000, 4), from_logits=True)
    logits, n_id = random_batch()
    loss(logits, n_id=n_id)
    with NewTensors():
        loss(logits, n_id=n_id + N).backward()
    assert 0 < max(sizes) < 1000


@pytest.mark.parametrize(
    ("s", "n_id", "message"),
    [
        (torch.zeros(2, K), torch.tensor([0, N]), f"node id {N}, out of range"),
        (torch.zeros(2, K), torch.tensor([0, -1]), "node id -1, out of range"),
        (torch.zeros(3, K), torch.tensor([0, 1]), "a row for each of the 2 ids"),
        (torch.zeros(2, K), torch.tensor([True, True]), "vector of node ids"),
        (torch.zeros(2, K), torch.tensor([[0], [1]]), "vector of node ids"),
        (torch.zeros(2, K, device="meta"), torch.tensor([0, 1]), "one device"),
        (torch.tensor([0, 1]), torch.tensor([0, 1]), "not labels or levels"),
        (torch.eye(2).to_sparse(), torch.tensor([0, 1]), "dense tensor"),
        (torch.eye(2), None, "pass n_id"),
        ([torch.zeros(2, K)], torch.tensor([0, 1]), "not labels or levels"),
        (torch.zeros(2, K), torch.tensor([0, 1]), "from_logits=True"),
    ],
)
def test_bad_batches_are_refused(s, n_id, message):
    with pytest.raises(ValueError, match=message):
        loss_and_oracle(from_logits=False)[0](s, n_id=n_id)


def test_the_graph_must_be_one_and_fixed():
    edge_index, weight = random_graph(0, N)
    s, n_id = torch.eye(2), torch.tensor([0, 1])
    with pytest.raises(ValueError, match="when you create"):
        MapEquationLoss()(s, n_id=n_id)
    with pytest.raises(ValueError, match="only s and n_id"):
        MapEquationLoss(edge_index)(s, edge_index, n_id=n_id)
    graphs = Batch.from_data_list([Data(edge_index=edge_index, num_nodes=N)] * 2)
    for graph in (graphs, compute_flow(edge_index, weight.requires_grad_())):
        with pytest.raises(ValueError, match="one whole graph"):
            MapEquationLoss(graph)(s, n_id=n_id)


def test_a_model_learns_from_one_part_at_a_time():
    data = planted_graph(800, 6000, 6, 16, mixing=0.25)
    data.n_id = torch.arange(data.num_nodes)
    parts = [data.subgraph(nodes) for nodes in data.y.argsort().chunk(10)]
    gnn, head = GCN(16, 16, 2), AssignmentHead(16, 12, recenter=False)
    head.start(gnn(data.x, data.edge_index))
    loss = MapEquationLoss(data, from_logits=True, markov_time=0.7)
    optimizer = torch.optim.Adam([*gnn.parameters(), *head.parameters()], lr=0.003)
    before = ami(data.y, head(gnn(data.x, data.edge_index)).argmax(1))
    for _ in range(40):
        for index in torch.randperm(len(parts)):
            part = parts[index]
            optimizer.zero_grad()
            loss(head(gnn(part.x, part.edge_index)), n_id=part.n_id).backward()
            optimizer.step()
    assert before < 0.8 < 0.9 < ami(data.y, head(gnn(data.x, data.edge_index)).argmax(1))
