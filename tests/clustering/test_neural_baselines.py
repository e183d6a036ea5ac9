import pytest
import torch
from torch_geometric.nn import DMoNPooling, dense_diff_pool, dense_mincut_pool

from neuromap_pyg._graph.convert import to_graph
from neuromap_pyg.clustering import NOCD, DiffPool, DMoN, MinCut, Ortho
from neuromap_pyg.datasets import planted_graph
from neuromap_pyg.functional import _cluster_losses as cluster_losses
from neuromap_pyg.metrics import ami
from tests.graphs import dense_adjacency, random_graph

N, K = 30, 5


def dmon(adjacency, logits):
    pool = DMoNPooling(K, K)
    pool.mlp = torch.nn.Identity()
    *_, spectral, _, collapse = pool(logits, adjacency)
    return spectral + collapse


def nocd(adjacency, logits):
    s = logits.softmax(1)
    products, others = s @ s.T, ~torch.eye(N, dtype=torch.bool, device=s.device)
    linked = (adjacency > 0) & others
    background = -torch.log1p(-linked.sum().double() / 2 / (N * (N - 1) / 2 + 1))
    missed = -torch.log(1 - torch.exp(-background - products[linked]))
    missed = (missed * adjacency[linked]).sum() / adjacency[linked].sum()
    return (missed + products[others & ~linked].mean()) / 2


DENSE = {
    "dmon": dmon,
    "mincut": lambda adjacency, logits: sum(dense_mincut_pool(logits, adjacency, logits)[2:]),
    "ortho": lambda adjacency, logits: dense_mincut_pool(logits, adjacency, logits)[3],
    "diffpool": lambda adjacency, logits: sum(dense_diff_pool(logits, adjacency, logits)[2:]),
    "nocd": nocd,
}


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("name", DENSE)
def test_sparse_losses_and_gradients_equal_the_dense_ones(name, weighted, device):
    edge_index, weight = random_graph(3, directed=False, weighted=weighted)
    edge_index = edge_index if weighted else edge_index.unique(dim=1)
    torch.manual_seed(0)
    logits = torch.randn(N, K, dtype=torch.float64, requires_grad=True)
    expected = DENSE[name](dense_adjacency(edge_index, weight, N), logits)
    loss = getattr(cluster_losses, f"{name}_loss")
    if name != "ortho":
        loss = loss(to_graph(edge_index, weight, N).to(device).undirected)
    value = loss(logits.to(device).softmax(1)).cpu()
    torch.testing.assert_close(value, expected)
    torch.testing.assert_close(*(torch.autograd.grad(3 * v, logits)[0] for v in (value, expected)))


@pytest.mark.parametrize(
    ("method", "least"), [(DMoN, 0.9), (MinCut, 0.9), (NOCD, 0.8), (DiffPool, 0.5), (Ortho, 0.5)]
)
def test_finds_planted_clusters(method, least, device):
    data = planted_graph(150, 900, 3, 16, mixing=0.05, signal=4).to(device)
    training = {"epochs": 100, "learning_rate": 0.003}
    model = method(3, training=training, device=device).fit(data)
    assert ami(data.y, model.labels_) > least
    assert model.assignments_.shape == (150, 3)
    assert min(model.history_) < model.history_[0]


@pytest.mark.parametrize("method", [DMoN, MinCut, DiffPool, Ortho, NOCD])
def test_a_graph_without_links_has_a_finite_loss(method):
    model = method(2, training={"epochs": 3}).fit(torch.zeros(6, 6))
    assert model.labels_.unique().tolist() == [0, 1]
    assert torch.tensor(model.history_).isfinite().all()
