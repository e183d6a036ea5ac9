import copy

import pytest
import torch
from torch.nn.functional import cosine_similarity
from torch.optim.swa_utils import AveragedModel
from torch_geometric.nn import GCN

from neuromap_pyg.datasets import planted_graph
from neuromap_pyg.nn import AssignmentHead, MapEquationLoss


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def cosines(x, head):
    return cosine_similarity(x.unsqueeze(1), head.prototypes, dim=2)


@pytest.mark.parametrize("seed", range(2))
def test_a_plain_gcn_finds_the_planted_clusters(seed):
    data = planted_graph(1500, 12_000, 16, 32, seed=seed)
    gnn, head = GCN(32, 32, 2, cached=True), AssignmentHead(32, 32)
    loss = MapEquationLoss(data, from_logits=True)
    optimizer = torch.optim.Adam([*gnn.parameters(), *head.parameters()], lr=0.01)
    for _ in range(100):
        optimizer.zero_grad()
        loss(head(gnn(data.x, data.edge_index))).backward()
        optimizer.step()
    labels = head.eval()(gnn(data.x, data.edge_index)).argmax(1)
    shared = torch.bincount(32 * data.y + labels, minlength=16 * 32).view(16, 32)
    jaccard = shared / (shared.sum(1, keepdim=True) + shared.sum(0) - shared)
    assert (jaccard.amax(1) > 0.8).sum() >= 15


def test_training_centres_each_batch_and_evaluation_uses_the_average(device):
    head = AssignmentHead(4, 3, sharpness=5).to(device)
    first, second = torch.randn(2, 20, 4, device=device)
    head(first)
    torch.testing.assert_close(head(second), 5 * cosines(second - second.mean(0), head))
    average = 0.9 * first.mean(0) + 0.1 * second.mean(0)
    for rows in (second[:1], second[:0]):  # these have no mean to speak of
        torch.testing.assert_close(head(rows), 5 * cosines(rows - average, head))
    assert head(torch.full_like(first, torch.inf)).isnan().all()
    torch.testing.assert_close(head.eval()(second), 5 * cosines(second - average, head))


def test_without_recentering_the_mean_is_that_of_the_start():
    head, x = AssignmentHead(4, 3, recenter=False), torch.randn(20, 4)
    with pytest.raises(RuntimeError, match="first call start"):
        head(x)
    head.start(x)
    torch.testing.assert_close(head(x[:5]), 8 * cosines(x[:5] - x.mean(0), head))


def test_a_loaded_head_does_not_start_again_until_reset():
    head, loaded, x = AssignmentHead(4, 3), AssignmentHead(4, 3), torch.randn(20, 4)
    head.start(torch.randn(20, 4))
    loaded.load_state_dict(head.state_dict())
    torch.testing.assert_close(loaded(x), head(x))
    loaded.reset_parameters()
    loaded(x)
    torch.testing.assert_close(loaded.mean, x.mean(0))


def test_loading_a_fresh_state_starts_again_and_copying_the_buffers_does_not():
    head, x = AssignmentHead(4, 3), torch.randn(20, 4)
    average = AveragedModel(head)
    head.start(torch.randn(20, 4))
    average.update_parameters(head)
    torch.testing.assert_close(average(x), head(x))
    head.load_state_dict(AssignmentHead(4, 3).state_dict())
    head(x)
    torch.testing.assert_close(head.mean, x.mean(0))


@pytest.mark.parametrize("is_loaded", [False, True])
def test_a_started_head_compiles_as_one_graph(is_loaded):
    head, x = AssignmentHead(4, 3), torch.randn(20, 4)
    head.start(torch.randn(20, 4))
    eager = copy.deepcopy(head)
    if is_loaded:
        head = AssignmentHead(4, 3)
        head.load_state_dict(eager.state_dict())
    head.compile(backend="aot_eager", fullgraph=True)
    torch.testing.assert_close((head(x), head.mean), (eager(x), eager.mean))


def test_several_processes_must_not_each_start_their_own(monkeypatch):
    monkeypatch.setattr(torch.distributed, "is_initialized", lambda: True)
    monkeypatch.setattr(torch.distributed, "get_world_size", lambda: 2)
    head, x = AssignmentHead(4, 3), torch.randn(20, 4)
    with pytest.raises(RuntimeError, match="call start before DistributedDataParallel"):
        head(x)
    head.start(x)
    torch.testing.assert_close(head(x), 8 * cosines(x - x.mean(0), head))


def test_the_start_follows_torchs_seed():
    x, heads = torch.randn(200, 4), [AssignmentHead(4, 20), AssignmentHead(4, 20)]
    for head in heads:
        torch.manual_seed(1)
        head.start(x)
    torch.testing.assert_close(heads[0].prototypes, heads[1].prototypes)


@pytest.mark.filterwarnings("ignore:The .grad attribute of a Tensor")  # torch, at a graph break
@pytest.mark.parametrize("mode", ["autocast", "double", "compiled", "started in inference"])
def test_gradients_arrive(device, mode):
    model = torch.nn.Sequential(torch.nn.Linear(4, 4), AssignmentHead(4, 3)).to(device)
    x = torch.randn(20, 4, device=device)
    if mode == "double":
        model, x = model.double(), x.double()
    elif mode == "compiled":
        model.compile(backend="eager")
    elif mode == "started in inference":
        with torch.inference_mode():
            model(x)
    with torch.autocast(device.type, torch.bfloat16, enabled=mode == "autocast"):
        (model(x).square().sum() + model(2 * x).square().sum()).backward()
    for weight in (model[0].weight, model[1].prototypes):
        assert 0 < weight.grad.norm() < torch.inf


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: AssignmentHead(4, 0), "max_clusters must be a positive integer"),
        (lambda: AssignmentHead(4, 3.0), "max_clusters must be a positive integer"),
        (lambda: AssignmentHead(-1, 3), "in_channels must be a positive integer"),
        (lambda: AssignmentHead(1, 3), "in_channels must be at least 2"),
        (lambda: AssignmentHead(4, 3, sharpness=0), "sharpness must be positive"),
        (lambda: AssignmentHead(4, 3)(torch.randn(9, 5)), r"shape \[n, 4\]"),
        (lambda: AssignmentHead(4, 3)(torch.randn(2, 4)), "but x has 2"),
        (lambda: AssignmentHead(4, 3)(torch.ones(9, 4)), "but x has 1"),
        (lambda: AssignmentHead(4, 3)(torch.full((9, 4), torch.nan)), "NaN"),
    ],
)
def test_bad_input_is_refused(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_equal_rows_in_half_precision_favour_no_cluster():
    head = AssignmentHead(4, 3)
    head.start(torch.randn(50, 4, generator=torch.Generator().manual_seed(0)))
    assert head.half()(torch.ones(6, 4).half()).tolist() == [[0, 0, 0]] * 6
