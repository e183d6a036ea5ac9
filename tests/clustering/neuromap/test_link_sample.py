"""A head on a large graph trains on a sample of the walker's steps."""

import pytest
import torch
from torch.nn.functional import normalize

from neuromap_pyg import Neuromap
from neuromap_pyg.clustering._neuromap import cluster_count, head
from neuromap_pyg.clustering._neuromap.head import HeadObjective, PrototypeHead, SampledObjective
from neuromap_pyg.clustering._neuromap.link_sample import sample_links
from neuromap_pyg.datasets import planted_graph
from neuromap_pyg.functional import codelength, compute_flow
from neuromap_pyg.metrics import ami
from tests.graphs import dense_adjacency, random_graph

N, MANY = 30, 200_000


def seeded(device="cpu"):
    return torch.Generator(device).manual_seed(0)


@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize("weighted", [False, True])
def test_links_are_drawn_by_their_flow(directed, weighted, device):
    edge_index, weight = random_graph(0, directed=directed, weighted=weighted)
    if weighted:
        weight = weight**4 * (edge_index.sum(0) % 5 > 0)
    adjacency = dense_adjacency(edge_index, weight, N)
    flow = compute_flow(edge_index, weight, N)
    expected = flow.out_flow.unsqueeze(1) * normalize(adjacency, p=1)
    sources, targets = sample_links(flow.to(device), MANY, seeded(device))[0].cpu().chunk(2)
    counts = torch.bincount(sources * N + targets, minlength=N * N).view(N, N)
    assert ((counts - MANY * expected).abs() <= 5 * (MANY * expected).sqrt()).all()


@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize("settings", [{}, {"markov_time": 2}, {"teleport_to": "nodes"}], ids=str)
def test_a_sample_estimates_the_codelength_and_its_gradient(directed, settings, device):
    flow = compute_flow(*random_graph(1, directed=directed), N, **settings).to(device)
    rows = normalize(torch.randn(N, 5, generator=seeded())).to(device)
    model, whole = PrototypeHead(rows[:4]), HeadObjective(rows, flow)
    sample = SampledObjective(whole, MANY, seeded(device))
    exact = codelength(flow, model(rows), from_logits=True)
    estimate = sample.bits(sample.sums(model))[0]
    assert estimate.item() == pytest.approx(exact.item(), abs=0.02)
    found, expected = (torch.autograd.grad(bits, model.prototypes)[0] for bits in (estimate, exact))
    assert (found - expected).norm() < 0.05 * expected.norm()
    assert sample.cut(model) == pytest.approx(whole.cut(model), abs=0.005)


def test_a_flow_that_links_do_not_describe_is_not_sampled():
    edge_index, weight = random_graph(0)

    def is_sampled(flow, num_links=5):
        whole = HeadObjective(torch.ones(N, 2), flow)
        return whole.sampled(num_links, seeded()) is not whole

    assert is_sampled(compute_flow(edge_index, weight, N))
    assert not is_sampled(compute_flow(edge_index, weight, N), num_links=N // 2)
    assert not is_sampled(compute_flow(edge_index, weight, N, recorded=True))
    assert not is_sampled(compute_flow(edge_index, 0 * weight, N))


@pytest.fixture
def samples(monkeypatch):
    """Makes a small graph count as large, and lists the size of each sample drawn."""
    sizes = []

    def noted(flow, count, generator):
        sizes.append(count)
        return sample_links(flow, count, generator)

    monkeypatch.setattr(head, "sample_links", noted)
    monkeypatch.setattr(cluster_count, "_MIN_LINKS", 1000)
    monkeypatch.setattr(cluster_count, "_MIN_MIXED_LINKS", 1300)
    monkeypatch.setattr(cluster_count, "_LINKS_PER_CLUSTER", 1)
    return sizes


@pytest.mark.parametrize(
    ("count", "mixing", "drawn"),
    # Without a count, surplus clusters still share their nodes after the first round.
    [(5, 0.2, {1000}), (5, 0.62, {1000, 1300}), (None, 0.2, {1000, 1300})],
)
def test_a_fit_on_a_sample_is_as_good_and_mixed_clusters_get_a_larger_one(
    count, mixing, drawn, device, request
):
    data = planted_graph(4000, 40_000, 5, 24, mixing=mixing, signal=3)
    whole = Neuromap(count, feature_weight=0.05, device=device).fit_predict(data)
    samples = request.getfixturevalue("samples")
    model = Neuromap(count, feature_weight=0.05, device=device).fit(data)
    assert set(samples) == drawn
    assert ami(data.y, model.labels_) > ami(data.y, whole) - 0.03
    assert torch.equal(model.predict(data), model.labels_)


def test_a_killed_fit_resumes_on_the_same_samples(samples, tmp_path, monkeypatch):
    data, save, writes = planted_graph(4000, 24_000, 5, 24), torch.save, []
    scale = {"checkpoint": tmp_path, "checkpoint_seconds": 0, "memory_budget": 200_000}

    def save_until_killed(*args):
        writes.append(save(*args))
        if len(writes) == 15:
            raise KeyboardInterrupt

    monkeypatch.setattr(torch, "save", save_until_killed)
    with pytest.raises(KeyboardInterrupt):
        Neuromap(5, feature_weight=0.05, scale=scale).fit(data)
    resumed, whole = (Neuromap(5, feature_weight=0.05, scale=s).fit(data) for s in (scale, None))
    assert samples
    assert resumed.history_ == pytest.approx(whole.history_, abs=1e-4)
    assert ami(resumed.labels_, whole.labels_) > 0.999
