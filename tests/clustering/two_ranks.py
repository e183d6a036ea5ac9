"""One of the two processes of the distributed test: `python -m ... MEETING_FILE RANK`."""

import os
import sys

import pytest
import torch
import torch.distributed as distributed
from torch.nn.functional import normalize
from torch.testing import assert_close

from neuromap_pyg import Neuromap
from neuromap_pyg.clustering._neuromap.embedding.feature_steps import neighbor_links
from neuromap_pyg.datasets import planted_graph
from neuromap_pyg.functional import codelength, compute_flow, share_graph
from neuromap_pyg.metrics import ami
from tests.graphs import random_graph


def check_loss_and_gradient(directed, weighted, settings):
    edge_index, weight = random_graph(0, 60, 200, directed=directed, weighted=weighted)
    share = share_graph(edge_index, weight, 60)
    torch.manual_seed(0)
    x, model = 3 * torch.randn(60, 4).double(), torch.nn.Linear(4, 19).double()
    results = []
    for flow, rows in (
        (compute_flow(edge_index, weight, 60, **settings).double(), x),
        (compute_flow(share, **settings).double(), x[share.nodes]),
    ):
        bits = codelength(flow, model(rows), from_logits=True)
        hard = codelength(flow, model(rows).argmax(1))
        results.append([bits, hard, torch.autograd.grad(bits, model.weight)[0]])
    distributed.all_reduce(results[1][2])
    assert_close(*results, atol=1e-9, rtol=0)


def check_fit(num_nodes, num_clusters, directed, feature_weight="auto"):
    data = planted_graph(num_nodes, 6 * num_nodes, 5, 24, mixing=0.2, directed=directed)
    options = {"device": "cpu", "feature_weight": feature_weight}
    alone = Neuromap(num_clusters, **options).fit(data)
    together = Neuromap(num_clusters, **options, scale={"distributed": True}).fit(data)
    assert together.feature_weight_ == alone.feature_weight_
    assert_close(together.history_, alone.history_, atol=1e-3, rtol=0)
    assert_close(together.codelength_, alone.codelength_, atol=1e-2, rtol=0)
    assert (together.labels_ == alone.labels_).float().mean() > 0.995
    assert (together.assignments_ - alone.assignments_).abs().mean() < 1e-3
    assert torch.equal(together.predict(data), together.labels_)
    return data


def check_approximate_feature_steps(data):
    """Equal rows give equal steps. A fit's rows differ by rounding, which changes a few steps."""
    share, rows = share_graph(data.edge_index), normalize(data.x)
    mine = neighbor_links(rows[share.nodes], share.ranks).to_scipy()
    assert (mine != neighbor_links(rows).to_scipy()[share.nodes]).nnz == 0
    alone = Neuromap(5, device="cpu").fit(data)
    together = Neuromap(5, device="cpu", scale={"distributed": True}).fit(data)
    assert together.feature_weight_ == alone.feature_weight_
    assert ami(together.labels_, alone.labels_) > 0.95


def check_useless_features_are_refused():
    data = planted_graph(300, 1800, 5)
    data.x = torch.randn(300, 24, generator=torch.Generator().manual_seed(0))
    with pytest.raises(ValueError, match="without distributed=True"):
        Neuromap(device="cpu", scale={"distributed": True}).fit(data)


def check_a_repeated_link_that_one_rank_holds():
    data = planted_graph(700, 4200, 5, 24, mixing=0.2)
    data.edge_index = torch.cat([data.edge_index, torch.tensor([[0, 1], [1, 0]]).repeat(1, 2)], 1)
    share = share_graph(data)
    shared = codelength(compute_flow(share), data.y[share.nodes])
    assert_close(shared, codelength(compute_flow(data), data.y))
    together = Neuromap(5, device="cpu", scale={"distributed": True}).fit(data)
    assert_close(together.history_, Neuromap(5, device="cpu").fit(data).history_, atol=1e-3, rtol=0)


def peak_bytes_of_a_step(graph):
    flow = compute_flow(graph)
    with torch.profiler.profile(profile_memory=True) as profile:
        logits = torch.zeros(flow.num_nodes, 32, requires_grad=True)
        codelength(flow, logits, from_logits=True).backward()
    events = sorted(profile.profiler.kineto_results.events(), key=lambda event: event.start_ns())
    changes = torch.tensor([event.nbytes() for event in events if event.name() == "[memory]"])
    return int(changes.cumsum(0).max()), flow.link_counts.num_entries


if __name__ == "__main__":
    rank = int(sys.argv[2])
    torch.set_num_threads(1)
    os.environ["GLOO_SOCKET_IFNAME"] = "lo0" if sys.platform == "darwin" else "lo"
    distributed.init_process_group("gloo", f"file://{sys.argv[1]}", rank=rank, world_size=2)
    check_loss_and_gradient(False, False, {})
    check_loss_and_gradient(False, True, {"markov_time": 2})
    check_loss_and_gradient(True, True, {})
    check_loss_and_gradient(True, False, {"recorded": True, "teleport_to": "nodes"})
    check_a_repeated_link_that_one_rank_holds()
    check_fit(700, None, directed=True)
    check_fit(700, 5, directed=False, feature_weight=0.5)
    check_fit(700, None, directed=True, feature_weight=1)
    data = check_fit(21_000, 5, directed=False, feature_weight=0.05)
    check_approximate_feature_steps(data)
    check_fit(26_000, 5, directed=True, feature_weight=0.05)  # on a sample of the links
    check_useless_features_are_refused()

    whole = peak_bytes_of_a_step(data.edge_index)
    # The profiler misses a release on gloo's own thread, which can only raise a reading.
    mine = min(peak_bytes_of_a_step(share_graph(data.edge_index)) for _ in range(5))
    assert whole[0] < 4.1 * (4 * 21_000 * 32)  # the logits and three more arrays
    assert mine[0] < 0.7 * whole[0], (mine, whole)
    assert mine[1] < 0.55 * whole[1], (mine, whole)
    print("all equal", flush=True)

    distributed.barrier()
    if rank == 1:
        os._exit(0)
    Neuromap(5, device="cpu", scale={"distributed": True}).fit(data)
