import pytest
import torch
from sklearn.feature_extraction.text import TfidfTransformer
from torch.nn.functional import normalize

from neuromap_pyg import Neuromap
from neuromap_pyg._graph.convert import to_graph
from neuromap_pyg._graph.features import take_rows, to_dense, to_features
from neuromap_pyg.clustering._neuromap.constants import CONSTANTS
from neuromap_pyg.clustering._neuromap.embedding.feature_steps import walk_graph
from neuromap_pyg.clustering._neuromap.embedding.projection import link_moments, relate_to_links
from neuromap_pyg.clustering._neuromap.embedding.reduction import fit_reduction
from neuromap_pyg.clustering._neuromap.embedding.rows import (
    Embedding,
    embed_features,
    neighborhood_mean,
    smooth,
)
from neuromap_pyg.clustering._neuromap.fitted.memberships import soft_memberships
from neuromap_pyg.clustering._neuromap.head import HeadObjective, PrototypeHead
from neuromap_pyg.datasets import planted_graph
from neuromap_pyg.functional import codelength, compute_flow
from tests.graphs import dense_adjacency, random_graph

N = 30


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.fixture
def graph(device):
    edge_index, weight = random_graph(0, directed=False)
    links = to_graph(edge_index, weight, N).to(device)
    return links, dense_adjacency(edge_index, weight, N).to(device)


def test_smoothing_equals_the_dense_iteration(graph):
    links, adjacency = graph
    x = torch.randn(N, 40, device=adjacency.device)
    looped = adjacency + torch.eye(N, device=x.device) * adjacency[adjacency > 0].mean()
    scale = looped.sum(1).rsqrt()
    expected = x.double()
    for _ in range(10):
        expected = 0.9 * scale[:, None] * looped * scale @ expected + 0.1 * x
    torch.testing.assert_close(
        smooth(neighborhood_mean(links), x.clone()), normalize(expected).float()
    )


def test_link_moments_equal_the_dense_sums(graph):
    links, adjacency = graph
    rows = torch.randn(N, 40, device=adjacency.device) + 3
    scale = adjacency.fill_diagonal_(0).sum(1).rsqrt().nan_to_num(posinf=0)
    weight = scale[:, None] * adjacency * scale
    weight, centered = (weight / weight.sum()).float(), rows - rows.mean(0)
    moments = link_moments(links, rows)
    torch.testing.assert_close(moments.covariance, rows.T.cov(correction=0))
    torch.testing.assert_close(moments.across, centered.T @ weight @ centered)
    assert moments.noise == pytest.approx(weight.norm().item(), rel=1e-5)


@pytest.mark.parametrize("width", [100, 300])
def test_words_are_weighed_by_tf_idf(width):
    # With fewer documents than kept dimensions, the reduction loses no distance between them.
    x = (torch.rand(50, width) < 0.06).float()
    x[:, 0] = 1
    expected = torch.tensor(TfidfTransformer().fit_transform(x.numpy()).toarray()).float()
    reduction = fit_reduction(to_features(x), torch.Generator())
    for form in (x, to_features(x)):
        torch.testing.assert_close(torch.pdist(reduction(form)), torch.pdist(expected))


def test_sampled_sparse_rows_are_the_sampled_dense_rows(device):
    x = (torch.rand(40, 9) * (torch.rand(40, 9) < 0.3)).to(device)
    chosen = torch.tensor([0, 3, 4, 39], device=device)
    assert torch.equal(to_dense(take_rows(to_features(x.to_sparse()), chosen)), x[chosen])


@pytest.mark.parametrize("width", [1, 8, 100, 300])
def test_noise_is_told_from_signal(width):
    data = planted_graph(400, 2000, 4, width, mixing=0.1, signal=3)
    loops = torch.arange(400).repeat(2, 1)  # they make every feature agree with itself
    links = to_graph(torch.cat([data.edge_index, loops], 1))

    def is_related(x):
        rows = fit_reduction(x, torch.Generator())(x)
        return relate_to_links(link_moments(links, rows)).exceeds_chance(CONSTANTS.margin)

    assert not is_related(torch.randn(400, width))
    assert is_related(data.x)


@pytest.mark.parametrize("weight", [0.05, 0.15, 1])
def test_the_fitted_embedding_gives_the_rows_that_were_trained_on(weight):
    data = planted_graph(400, 2000, 4, 8, mixing=0.1, signal=3)
    links, reduction = to_graph(data.edge_index), fit_reduction(data.x, torch.Generator())
    projection = relate_to_links(link_moments(links, reduction(data.x))).projection
    _, rows, centers = embed_features(links, projection(reduction(data.x)), weight)
    embedding = Embedding(reduction, projection, centers, weight)
    torch.testing.assert_close(embedding(links, data.x), rows)


def test_large_features_in_blocks_and_slices_give_the_same_fit(monkeypatch):
    data = planted_graph(700, 4000, 4, 50, mixing=0.1, signal=3)
    whole = Neuromap(4, feature_weight=0.05).fit(data)
    monkeypatch.setattr(
        "neuromap_pyg.clustering._neuromap.embedding.projection._MAX_SMALL_VALUES", 0
    )
    monkeypatch.setattr("neuromap_pyg._kernels.runtime.arrays._CPU_BLOCK", 0)
    lean = Neuromap(4, feature_weight=0.05).fit(data)
    torch.testing.assert_close(lean.assignments_, whole.assignments_, atol=1e-3, rtol=0)


@pytest.mark.parametrize("weight", [0.05, 0.15, 0.5, 1])
@pytest.mark.parametrize(("size", "usual", "alone"), [(N, 3, 3), (250, 10, 20)])
def test_the_walk_steps_to_feature_neighbours_with_the_share_asked_for(
    size, usual, alone, weight, device
):
    edges = random_graph(0, size, 4 * size, directed=False)
    links, adjacency = to_graph(*edges, size).to(device), dense_adjacency(*edges, size).to(device)
    rows = normalize(torch.randn(size, 5, device=device))
    near = (rows @ rows.T).fill_diagonal_(-2).topk(alone if weight == 1 else usual).indices
    steps = torch.zeros_like(adjacency).scatter_(1, near, 1)
    steps, share = steps + steps.T, 0 if weight == 0.05 else weight
    expected = (1 - share) * adjacency / adjacency.sum() + share * steps / steps.sum()
    walk = torch.tensor(walk_graph(links, rows, weight).outgoing.to_scipy().toarray()).double()
    torch.testing.assert_close(walk / walk.sum(), expected.cpu(), atol=1e-8, rtol=1e-5)


@pytest.mark.parametrize("recorded", [False, True])
def test_the_heads_loss_is_the_codelength_at_that_markov_time(recorded, device):
    edge_index, weight = (part.to(device) for part in random_graph(1))
    rows, head = (
        normalize(torch.randn(N, 5)).to(device),
        PrototypeHead(torch.randn(4, 5)).to(device),
    )
    objective = HeadObjective(rows, compute_flow(edge_index, weight, N, recorded=recorded))
    slower = compute_flow(edge_index, weight, N, recorded=recorded, markov_time=2.5)
    expected = codelength(slower, head(rows), from_logits=True)
    assert objective.bits(objective.sums(head), 2.5).item() == pytest.approx(expected.item(), 1e-5)


@pytest.mark.parametrize("directed", [False, True])
def test_memberships_follow_the_gradient_of_the_codelength(directed, device):
    data = planted_graph(60, 300, 3, mixing=0.3, directed=directed).to(device)
    flow = compute_flow(data.edge_index, num_nodes=60).double()
    hard = torch.nn.functional.one_hot(data.y).double().requires_grad_()
    (cost,) = torch.autograd.grad(codelength(flow, hard), hard)
    visits = torch.maximum(flow.node_flow, flow.out_flow).unsqueeze(1)
    odds = 2 ** -((cost - cost.gather(1, data.y[:, None])) / visits).clamp_min(0)
    adjacency = dense_adjacency(data.edge_index, None, 60)
    odds *= (adjacency + adjacency.T) @ hard.detach() + hard.detach() > 0
    shares = soft_memberships(flow, data.y).to_dense()
    torch.testing.assert_close(shares, normalize(odds, p=1).float(), atol=2e-3, rtol=0)
    assert torch.equal(shares.argmax(1), data.y)


@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize("feature_weight", [0.05, 0.15, 1])
def test_a_walk_that_is_taken_for_symmetric_is_so(place, directed, feature_weight):
    edge_index, weight = random_graph(0, 120, 400, directed=directed)
    graph = to_graph(edge_index, weight / 3, 120).to(place)
    rows = normalize(torch.randn(120, 8, generator=torch.Generator().manual_seed(0)))
    walk = walk_graph(graph, rows.to(place), feature_weight)
    matrix = walk.outgoing.to("cpu").to_scipy()
    assert walk.is_symmetric
    assert (matrix != matrix.T).nnz == 0
    assert graph.is_symmetric != directed
