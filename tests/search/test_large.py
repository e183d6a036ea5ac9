"""Graphs on which the search uses several threads, and hurries."""

import random

import numpy as np
import pytest
import scipy.sparse
import torch
from scipy.sparse.csgraph import connected_components
from torch_geometric.utils import grid, remove_self_loops

from neuromap_pyg._search import two_level
from neuromap_pyg._search.coarse_graph import Level
from neuromap_pyg._search.moves.visits import move_nodes
from neuromap_pyg.clustering import Leiden, MapEquationSearch, Neuromap, search_modules
from neuromap_pyg.datasets import lfr_graph, planted_graph
from neuromap_pyg.functional import codelength, compute_flow
from neuromap_pyg.metrics import ami
from tests.graphs import random_graph


@pytest.fixture
def _hurry(monkeypatch):
    monkeypatch.setattr(two_level, "_LARGE", 100)


@pytest.mark.usefixtures("three_threads")
@pytest.mark.parametrize(
    "method",
    [MapEquationSearch(), MapEquationSearch(recorded=True, trials=2), Leiden(), Neuromap()],
    ids=repr,
)
def test_threads_do_not_change_the_result(method):
    data = lfr_graph(26_000, 8, 200, 0.3, directed=getattr(method, "recorded", False))
    results = [method.fit_predict(data)]
    torch.set_num_threads(1)
    assert torch.equal(results[0], method.fit_predict(data))
    assert ami(data.y, results[0]) > 0.7


@pytest.mark.usefixtures("_hurry")
@pytest.mark.parametrize("settings", [{}, {"recorded": True}, {"markov_time": 3.0}], ids=str)
@pytest.mark.parametrize("directed", [False, True])
def test_a_hurried_search_keeps_its_sums(settings, directed):
    for seed, links in enumerate([3000, 6000, 40_000]):
        edge_index, weight = random_graph(seed, 3000, links, directed=directed)
        matrix = torch.sparse_coo_tensor(edge_index, weight, (3000, 3000))
        method = MapEquationSearch(**settings, seed=seed).fit(matrix)
        flow = compute_flow(matrix, **settings)
        assert method.codelength_ == pytest.approx(
            codelength(flow, method.labels_).item(), abs=1e-9
        )
        assert method.codelength_ <= codelength(flow, 0 * method.labels_) + 1e-9


@pytest.mark.usefixtures("_hurry")
@pytest.mark.parametrize(
    "graph",
    [
        lambda: lfr_graph(3000, 14, 60, 0.4),
        lambda: planted_graph(4000, 40_000, 4, mixing=0.15),
        lambda: remove_self_loops(grid(70, 70)[0])[0],
    ],
    ids=["small modules", "large modules", "mesh"],
)
def test_hurrying_costs_less_than_a_percent(graph):
    hurried, thorough = (MapEquationSearch(tolerance=each).fit(graph()) for each in (None, 1e-3))
    assert hurried.codelength_ < 1.01 * thorough.codelength_


@pytest.mark.usefixtures("_hurry")
@pytest.mark.parametrize("tolerance", [None, 1e-3])
def test_isolated_nodes_do_not_lengthen_the_code(tolerance):
    edge_index, method = (
        remove_self_loops(grid(70, 70)[0])[0],
        MapEquationSearch(tolerance=tolerance),
    )
    alone = method.fit(edge_index).codelength_
    assert method.fit(6 * edge_index).codelength_ == pytest.approx(alone, rel=0.005)


def test_a_start_keeps_the_sums_where_jumps_cross_its_borders():
    for seed in range(20):
        flow = compute_flow(*random_graph(seed, 40, 60), 40, recorded=True).double()
        start = np.random.default_rng(seed).integers(20, size=40)
        level = Level.of_flow(flow)
        found = two_level.TwoLevelSearch(random.Random(seed)).best_partition(level, start)
        bits = codelength(flow, torch.from_numpy(found.labels).long())
        assert (found.cost() + level.entropy) / np.log(2) == pytest.approx(bits.item())
        assert bits < 1.05 * codelength(flow, search_modules(flow))


def test_leidens_clusters_are_connected_though_neighbours_move_at_once():
    edge_index, _ = random_graph(0, 20_000, 30_000, directed=False)
    labels = Leiden(iterations=1).fit_predict(edge_index).numpy()
    row, col = edge_index[:, labels[edge_index[0]] == labels[edge_index[1]]].numpy()
    inside = scipy.sparse.csr_array((np.ones(len(row)), (row, col)), (len(labels),) * 2)
    assert connected_components(inside)[0] == labels.max() + 1


def test_two_nodes_that_leave_each_other_at_once_need_one_empty_module():
    ring = torch.stack([torch.arange(200), torch.arange(200).roll(1)])
    level = Level.of_flow(compute_flow(torch.cat([ring, ring.flip(0)], 1), markov_time=0.01))
    labels, order = np.arange(200), np.arange(200, dtype=np.uint32)
    labels[100] = 0
    order[[1, 100]] = 100, 1
    partition = level.partition(labels)
    move_nodes(level, partition, order, np.zeros(200))
    assert partition.num_modules() == 200
