import itertools
import math

import pytest
import torch
from sklearn.datasets import make_blobs
from sklearn.neighbors import kneighbors_graph

from neuromap_pyg._search.logarithm import rough_slope, x_log_x
from neuromap_pyg.clustering import Infomap, MapEquationSearch, search_hierarchy, search_modules
from neuromap_pyg.datasets import lfr_graph, load_graph, read_graph
from neuromap_pyg.functional import codelength, compute_flow
from tests.graphs import random_graph

SETTINGS = [
    {},
    {"markov_time": 0.6},
    {"markov_time": 2.5},
    {"teleport_to": "nodes", "teleportation": 0.3},
    {"recorded": True},
    {"recorded": True, "teleport_to": "nodes", "markov_time": 1.5},
]


def partitions(size):
    if size == 0:
        yield []
        return
    for rest in partitions(size - 1):
        for label in range(max(rest, default=-1) + 2):
            yield [*rest, label]


def codelengths(edge_index, weight, settings, labels):
    """Of each row of `labels`, as one batch of copies of the graph."""
    count, size = labels.shape
    copies = (edge_index[:, None] + size * torch.arange(count)[:, None]).flatten(1)
    batch = torch.arange(count).repeat_interleave(size)
    flow = compute_flow(copies, weight.repeat(count), batch=batch, **settings)
    return codelength(flow, labels.flatten())


def nested_cliques(weights=(1.0, 0.02, 0.0002)):
    """64 cliques of five nodes, in eight groups."""
    clique = torch.arange(320) // 5
    same_clique, same_group = clique[:, None] == clique, clique[:, None] // 8 == clique // 8
    matrix = torch.where(same_clique, weights[0], torch.where(same_group, *weights[1:]))
    return matrix.double().fill_diagonal_(0)


def test_the_logarithms_from_a_table():
    for x in torch.logspace(-200, 3, 997, dtype=torch.float64).tolist():
        assert rough_slope(x) == pytest.approx(1 + math.log(x), abs=1e-3)
        assert x_log_x(x) == pytest.approx(x * math.log(x), rel=1e-14, abs=1e-15 * x)
    assert x_log_x(0.0) == 0


@pytest.mark.parametrize("settings", SETTINGS, ids=str)
@pytest.mark.parametrize("directed", [False, True])
def test_finds_the_optimum_of_small_graphs(settings, directed):
    everything = torch.tensor(list(partitions(8)))
    for seed in range(3):
        edge_index, weight = random_graph(seed, 8, 10, directed=directed)
        flow = compute_flow(edge_index, weight, 8, **settings)
        best = codelengths(edge_index, weight, settings, everything).min().item()
        assert codelength(flow, search_modules(flow, trials=10)) == pytest.approx(best, abs=1e-9)


@pytest.mark.parametrize("settings", SETTINGS, ids=str)
@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize("hierarchy", [False, True])
def test_its_running_sums_equal_the_codelength(settings, directed, hierarchy):
    for seed in range(3):
        edge_index, weight = random_graph(seed, 200, 260, directed=directed, weighted=seed > 0)
        method = MapEquationSearch(**settings, hierarchy=hierarchy, seed=seed)
        size = int(edge_index.max()) + 1
        matrix = torch.sparse_coo_tensor(
            edge_index, torch.ones(edge_index.size(1)) if weight is None else weight, (size, size)
        )
        method.fit(matrix)
        flow = compute_flow(matrix, **settings).double()
        assert method.codelength_ == pytest.approx(
            codelength(flow, method.levels_).item(), abs=1e-9
        )
        assert torch.equal(method.labels_, method.levels_[0])
        assert method.codelength_ <= codelength(flow, torch.zeros(size, dtype=torch.long)) + 1e-9


@pytest.mark.parametrize("directed", [False, True])
def test_no_single_move_shortens_the_result(directed):
    edge_index, weight = random_graph(1, 40, 70, directed=directed)
    flow = compute_flow(edge_index, weight, 40)
    labels = search_modules(flow, tolerance=0)
    moved = labels.repeat(40 * (int(labels.max()) + 2), 1)
    for row, (node, label) in enumerate(itertools.product(range(40), range(labels.max() + 2))):
        moved[row, node] = label
    assert codelengths(edge_index, weight, {}, moved).min() >= codelength(flow, labels) - 1e-9


@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize("mu", [0.2, 0.5, 0.8])
def test_is_no_worse_than_infomap(directed, mu):
    pytest.importorskip("infomap")
    data = lfr_graph(1200, 10, 50, mu, directed=directed, seed=3)
    assert MapEquationSearch().fit(data).codelength_ <= 1.001 * Infomap().fit(data).codelength_


@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize("spread", [1, 5], ids=["apart", "touching"])
def test_merges_the_pieces_of_a_blob_all_at_once(directed, spread):
    points, blobs = make_blobs(1500, 20, centers=5, cluster_std=spread, random_state=0)
    matrix = kneighbors_graph(points, 15)
    flow = compute_flow(matrix if directed else matrix + matrix.T)
    planted = codelength(flow, torch.from_numpy(blobs))
    assert max(codelength(flow, search_modules(flow, seed=s)) for s in range(100)) < 1.001 * planted


@pytest.mark.parametrize("name", ["photo", "email-eu-core"])
def test_no_seed_is_longer_than_infomaps_best_of_ten(name, real_data, data_root):
    pytest.importorskip("infomap")
    if name == "photo":
        data = load_graph(name, data_root("amazon").parent, download=False)
    else:
        data = read_graph(real_data / name / "email-Eu-core.txt.gz")
    worst = max(MapEquationSearch(seed=seed).fit(data).codelength_ for seed in range(100))
    assert worst < 1.001 * Infomap(trials=10).fit(data).codelength_


@pytest.mark.parametrize("start", ["one", "random", "halves", "singles", "optimum"])
def test_splits_and_merges_a_start(start, device):
    flow = compute_flow(nested_cliques((1.0, 0.002, 0.002)).to(device))
    cliques = torch.arange(320) // 5
    labels = {
        "one": torch.full((320,), 10**12),
        "random": torch.randint(7, (320,), generator=torch.Generator().manual_seed(0)),
        "halves": torch.arange(320) // 160,
        "singles": -torch.arange(320),
        "optimum": cliques,
    }[start]
    found = search_modules(flow, labels.to(device))
    assert found.device == flow.device
    assert torch.equal((found[:, None] == found).cpu(), cliques[:, None] == cliques)


def test_never_loses_to_its_start():
    flow = compute_flow(*random_graph(0, 300, 500, directed=False), 300)
    good = search_modules(flow, trials=20, tolerance=0)
    for seed in range(5):
        assert (
            codelength(flow, search_modules(flow, good, seed=seed)) <= codelength(flow, good) + 1e-9
        )


def test_components_stay_apart_where_there_are_no_modules():
    block = (torch.rand(200, 200, generator=torch.Generator().manual_seed(0)) < 0.1).double()
    matrix = torch.block_diag(block + block.T, torch.ones(2, 2), torch.zeros(2, 2))
    labels = MapEquationSearch().fit_predict(matrix)
    assert sorted(labels.bincount().tolist()) == [1, 1, 2, 200]


@pytest.mark.parametrize("recorded", [False, True])
def test_a_batch_is_searched_graph_by_graph(recorded):
    graphs = [random_graph(seed, 8, 10) for seed in range(4)]
    flows = [compute_flow(*graph, 8, recorded=recorded) for graph in graphs]
    alone = torch.stack([codelength(flow, search_modules(flow, trials=10)) for flow in flows])
    edge_index = torch.cat([links + 8 * place for place, (links, _) in enumerate(graphs)], 1)
    weight, batch = torch.cat([weight for _, weight in graphs]), torch.arange(32) // 8
    flow = compute_flow(edge_index, weight, batch=batch, recorded=recorded)
    for start in (None, torch.zeros_like(batch)):
        labels = search_modules(flow, start, trials=20)
        assert len((labels * 4 + batch).unique()) == len(labels.unique())
        torch.testing.assert_close(codelength(flow, labels), alone)


def test_threads_do_not_change_the_result_and_trials_only_improve_it():
    flow = compute_flow(*random_graph(0, 2000, 5000, weighted=False), 2000)
    threads = torch.get_num_threads()
    results = []
    try:
        for count in (1, 3):
            torch.set_num_threads(count)
            results.append(search_modules(flow, trials=5, seed=4))
    finally:
        torch.set_num_threads(threads)
    assert torch.equal(*results)
    assert codelength(flow, results[0]) < codelength(flow, search_modules(flow, seed=4))


def test_finds_a_planted_hierarchy(device):
    matrix = nested_cliques().to(device)
    method = MapEquationSearch(hierarchy=True).fit(matrix)
    cliques, groups = torch.arange(320, device=device) // 5, torch.arange(64, device=device) // 8
    flow = compute_flow(matrix)
    assert [len(level) for level in method.levels_] == [320, 64]
    assert method.codelength_ == pytest.approx(codelength(flow, [cliques, groups]).item())
    assert method.codelength_ < MapEquationSearch().fit(matrix).codelength_ - 0.1


def test_adds_no_level_where_none_pays():
    assert len(search_hierarchy(compute_flow(nested_cliques((1.0, 0.002, 0.002))))) == 1


def test_a_deep_hierarchy_is_as_short_as_infomaps():
    pytest.importorskip("infomap")
    node = torch.arange(3000)
    ring = torch.stack([node, node.roll(1)])
    ring = torch.cat([ring, ring.flip(0)], 1)
    method = MapEquationSearch(hierarchy=True).fit(ring)
    assert len(method.levels_) > 2
    assert method.codelength_ < 1.005 * Infomap(two_level=False).fit(ring).codelength_


def test_bad_arguments():
    flow = compute_flow(*random_graph(0), 30)
    with pytest.raises(TypeError, match="compute_flow"):
        search_modules(torch.eye(3))
    for labels in (torch.zeros(30), torch.zeros(29, dtype=torch.long)):
        with pytest.raises(ValueError, match="labels"):
            search_modules(flow, labels)
    for name, value in (("trials", 0), ("tolerance", math.nan), ("markov_time", 0)):
        with pytest.raises(ValueError, match=name):
            MapEquationSearch(**{name: value}).fit(torch.eye(3))
