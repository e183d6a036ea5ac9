import warnings
from dataclasses import replace

import networkx
import pytest
import torch
from torch.testing import assert_close
from torch_geometric.data import Batch
from torch_geometric.nn import GINEConv

from neuromap_pyg.clustering import search_modules
from neuromap_pyg.datasets import load_dataset
from neuromap_pyg.functional import codelength, compute_flow
from neuromap_pyg.nn import CommunityPooling
from tests.graphs import dense_adjacency, random_graph
from tests.map_equation_oracle import FLOW_SETTINGS, dense_codelength, dense_flow
from tests.pooled_graphs import are_connected, assorted_graphs, summed_by_pair, with_features


@pytest.fixture(autouse=True)
def _seed():
    torch.manual_seed(0)


def pooled(pool, data):
    return pool(data.x, data, edge_attr=data.edge_attr)


def train(pool, loss_of, steps=60):
    optimizer = torch.optim.Adam(pool.parameters(), 0.02)
    for _ in range(steps):
        optimizer.zero_grad()
        loss_of(pool).backward()
        optimizer.step()


@pytest.mark.parametrize("settings", FLOW_SETTINGS, ids=str)
@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize("cap", [2, 16])
def test_a_batch_equals_the_formulas_graph_by_graph(place, settings, directed, cap):
    graphs = [graph.to(place) for graph in assorted_graphs(directed)]
    batch, pool = Batch.from_data_list(graphs), CommunityPooling(5, cap, **settings).double()
    out = pooled(pool.to(place), batch)
    s = out.x.new_zeros(batch.num_nodes, len(out.x))
    s[tuple(out.member_index)] = out.member_weight
    a = dense_adjacency(batch.edge_index, batch.edge_weight, batch.num_nodes)
    pairs, edge_attr = summed_by_pair(batch.edge_index, batch.edge_attr, out.cluster)
    assert are_connected(batch.edge_index, out.cluster)
    assert torch.equal(s.argmax(1), out.cluster)
    assert_close(s.sum(1), s.new_ones(len(s)))
    assert_close((out.x, out.unpool(out.x)), (s.T @ batch.x, s @ out.x))
    assert_close((out.edge_index, out.edge_attr), (pairs, edge_attr))
    assert_close(out.edge_weight, (s.T @ a @ s)[tuple(pairs)])

    bits = 0
    for index, graph in enumerate(graphs):
        nodes, clusters = batch.batch == index, out.batch == index
        alone = pooled(pool, graph)
        assert_close((alone.x, alone.s), (out.x[clusters], out.s[nodes]))
        if clusters.sum() <= cap:
            assert_close(alone.s[:, out.used[index]], s[nodes][:, clusters])
        if graph.num_edges:
            flow = dense_flow(a[nodes][:, nodes], **settings)
            assert_close(alone.loss, dense_codelength(*flow, s[nodes][:, clusters]))
        bits += alone.loss
    assert_close(out.loss, bits / len(graphs))


@pytest.mark.parametrize("cap", [1, 2, 3, 5])
def test_the_cap_holds_for_a_graph_or_else_for_each_component(cap):
    rings = networkx.disjoint_union_all([networkx.ring_of_cliques(size, 5) for size in (9, 30, 7)])
    data = with_features(rings)
    out = pooled(CommunityPooling(5, cap).double(), data)
    assert len(out.x) == (cap if cap >= 3 else 3 * cap)
    assert are_connected(data.edge_index, out.cluster)
    assert torch.equal(out.cluster, out.cluster[::5].repeat_interleave(5))


@pytest.mark.parametrize("size", [4, 5, 10])
def test_constant_features_give_the_cliques_of_a_ring_before_and_after_training(size):
    flow, x = compute_flow(networkx.ring_of_cliques(10, size)), torch.ones(10 * size, 3)
    pool, cliques = CommunityPooling(3, 16), torch.arange(10).repeat_interleave(size)
    before = pool(x, flow)
    train(pool, lambda pool: pool(x, flow).loss)
    after = pool(x, flow)
    assert_close((before.cluster, after.cluster), (cliques, cliques))
    assert after.loss < before.loss


def test_each_level_pools_further_and_carries_edge_features():
    data = with_features(networkx.ring_of_cliques(24, 4), torch.float32)
    conv, pool = GINEConv(torch.nn.Linear(5, 5), edge_dim=3), CommunityPooling(5, 32)
    x, edge_index, weight, bonds = data.x, data.edge_index, None, data.edge_attr.requires_grad_()
    while len(x) > 1:
        out = pool(conv(x, edge_index, bonds), edge_index, weight, edge_attr=bonds)
        assert len(out.x) < 0.6 * len(x)
        assert are_connected(edge_index, out.cluster)
        x, edge_index, weight, bonds = out.x, out.edge_index, out.edge_weight, out.edge_attr
    assert_close(torch.autograd.grad(bonds.sum(), data.edge_attr)[0], torch.ones(data.num_edges, 3))


@pytest.mark.parametrize("shift", [0, 2])
def test_the_task_decides_where_the_links_leave_a_choice(shift):
    """Every rotation of a cycle's partition has the same codelength."""
    flow, x = compute_flow(networkx.cycle_graph(20)), torch.randn(20, 16)
    wanted = (torch.arange(20) + shift) % 20 // 5
    target, pool = torch.eye(4)[wanted], CommunityPooling(16, 8)

    def error(pool):
        """What pooling and unpooling loses of the target."""
        out = pool(x, flow)
        s = out.s[:, out.used[0]]
        return (out.unpool(s.T @ target / s.sum(0)[:, None]) - target).square().sum()

    def are_pure(cluster):
        return len((4 * cluster + wanted).unique()) == len(cluster.unique())

    assert not are_pure(pool(x, flow).cluster)
    train(pool, error)
    assert are_pure(pool(x, flow).cluster)


@pytest.mark.parametrize("directed", [False, True])
def test_gradients_are_exact(place, directed):
    data = with_features((*random_graph(0, 14, 24, directed=directed), 14)).to(place)
    pool = CommunityPooling(5, 4).to(place, torch.float64)

    def outputs(x, weight, edge_attr):
        out = pool(x, data.edge_index, weight, edge_attr=edge_attr)
        return out.x, out.edge_weight, out.edge_attr, out.s, out.loss, out.unpool(out.x)

    inputs = [part.requires_grad_() for part in (data.x, data.edge_weight, data.edge_attr)]
    assert torch.autograd.gradcheck(outputs, inputs, fast_mode=True, nondet_tol=1e-9)


@pytest.mark.parametrize("layout", [torch.sparse_coo, torch.sparse_csr])
def test_sparse_features_equal_dense_ones_and_stay_sparse(device, layout, monkeypatch):
    batch = Batch.from_data_list(assorted_graphs(directed=False)).to(device)
    x, pool = batch.x.relu(), CommunityPooling(5, 8).to(device, torch.float64)

    def result(x):
        out = pool(x, batch)
        return out, torch.autograd.grad(out.x.square().sum(), list(pool.parameters()))

    expected = result(x)
    monkeypatch.setattr(torch.Tensor, "to_dense", None)
    assert_close(result(x.to_sparse(layout=layout)), expected)


def test_a_batch_of_lattices_breaks_its_ties_as_each_does_alone():
    graphs = [
        with_features(networkx.grid_2d_graph(5, size), torch.float32) for size in range(3, 12)
    ]
    for graph in graphs:
        graph.x = torch.ones_like(graph.x)
    pool, batch = CommunityPooling(5, 4), Batch.from_data_list(graphs)
    assert_close(pooled(pool, batch).s, torch.cat([pooled(pool, graph).s for graph in graphs]))


def test_the_solvers_error_moves_no_node_that_has_no_flow():
    """With recorded jumps to links, nothing reaches a node that has no incoming link."""
    pool = CommunityPooling(5, 16).double()
    for seed in range(10):
        data = with_features((*random_graph(seed, 40, 60, directed=True), 40))
        flow = compute_flow(data, recorded=True)
        assert (flow.node_flow < 1e-12).any()
        noisy = replace(flow, masses=flow.masses + 1e-12 * torch.rand_like(flow.masses))
        assert torch.equal(pool(data.x, noisy).cluster, pool(data.x, flow).cluster)


@pytest.mark.parametrize("settings", FLOW_SETTINGS, ids=str)
@pytest.mark.parametrize("directed", [False, True])
def test_its_codelength_is_near_that_of_the_search(settings, directed):
    graphs = []
    for seed in range(8):
        edge_index, weight = random_graph(seed, 60, 110, directed=directed)
        is_link = edge_index[0] != edge_index[1]
        graphs.append(with_features((edge_index[:, is_link], weight[is_link], 60)))
    batch = Batch.from_data_list(graphs)
    flow = compute_flow(batch, **settings)
    found = CommunityPooling(5, 60).double()(batch.x, flow).cluster
    assert codelength(flow, found).sum() < 1.05 * codelength(flow, search_modules(flow)).sum()


def test_on_molecules_it_stays_near_the_search_when_trained(data_root):
    batch = Batch.from_data_list(list(load_dataset("ogbg-molbace", data_root("ogb"))[::10]))
    flow, x = compute_flow(batch.edge_index, batch=batch.batch), batch.x.float()
    pool = CommunityPooling(9, 16)
    train(pool, lambda pool: pool(x, flow).loss)
    found = pool(x, flow).cluster
    assert are_connected(batch.edge_index, found)
    assert codelength(flow, found).sum() < 1.03 * codelength(flow, search_modules(flow)).sum()


def test_the_weights_of_the_first_release_load_with_a_warning():
    released = torch.nn.Module()
    released.hidden, released.output = torch.nn.Linear(6, 32), torch.nn.Linear(32, 4, bias=False)
    released.bias, released.sharpness = map(torch.nn.Parameter, (torch.randn(4), torch.ones(())))
    pool = CommunityPooling(5, 4)
    with pytest.warns(UserWarning, match="fine-tune"):
        torch.nn.Sequential(pool).load_state_dict(torch.nn.Sequential(released).state_dict())
    with warnings.catch_warnings(action="error"):
        pool.load_state_dict(pool.state_dict())
    assert len(pool(torch.ones(18, 5), networkx.ring_of_cliques(3, 6)).x) == 3


def test_misuse_is_named():
    data, pool = with_features(networkx.path_graph(6), torch.float32), CommunityPooling(5, 4)
    with pytest.raises(ValueError, match="a row for each of the 10 links"):
        pool(data.x, data.edge_index, edge_attr=data.edge_attr[1:])
    with pytest.raises(ValueError, match="not a Flow"):
        pool(data.x, compute_flow(data), edge_attr=data.edge_attr)
    with pytest.raises(ValueError, match="NaN"):
        pool(data.x * torch.nan, data.edge_index)
