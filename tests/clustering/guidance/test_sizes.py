import random
from itertools import combinations, combinations_with_replacement

import networkx
import pytest
import torch
from torch_geometric.data import Data

from neuromap_pyg.clustering import MapEquationSearch, Neuromap
from neuromap_pyg.metrics import ami
from tests.clustering.guidance.checks import (
    METHODS,
    blocks,
    check_consistent,
    equal_blocks,
    oracle_bits,
)
from tests.clustering.neuromap.graphs import clustered_rows, seeded, undirected


def sizes_of(labels):
    return labels.unique(return_counts=True)[1]


def is_possible(num_nodes, least, most, count, known):
    """By trying every list of sizes against the known clusters, both from the largest."""
    pinned = sorted(sizes_of(known[known >= 0]).tolist(), reverse=True)
    return any(
        sum(sizes) == num_nodes and all(map(int.__ge__, sizes, pinned))
        for k in ([count] if count else range(1, num_nodes // least + 1))
        if k >= len(pinned)
        for sizes in combinations_with_replacement(range(most, least - 1, -1), k)
    )


@pytest.mark.filterwarnings("ignore::neuromap_pyg.clustering.StructureWarning")
@METHODS
def test_limits_are_met_just_where_they_are_possible(method):
    rng, outcomes = random.Random(0), []
    for seed in range(150):
        size, least = rng.randint(1, 14), rng.randint(1, 4)
        most = least + rng.randint(0, 3)
        edge_index = torch.randint(size, (2, rng.randint(0, 3 * size)), generator=seeded(seed))
        weight = torch.randint(3, edge_index[0].shape, generator=seeded(seed)).float()
        data = Data(edge_index=edge_index, edge_weight=weight, num_nodes=size)
        known = torch.tensor(
            [rng.choice([-1] * 5 + [0, 3]) if seed % 3 == 0 else -1 for _ in range(size)]
        )
        previous = [rng.randint(-1, 3) for _ in range(size)] if seed % 4 == 0 else None
        count = rng.randint(1, min(size, 5)) if method is Neuromap and seed % 2 else None
        options = {"num_clusters": count} if count else {}
        if method is MapEquationSearch:
            options = {"recorded": seed % 2 == 0, "hierarchy": seed % 5 == 0}
        model = method(min_cluster_size=least, max_cluster_size=most, **options)
        outcomes.append(is_possible(size, least, most, count, known))
        if not outcomes[-1]:
            with pytest.raises(ValueError, match="impossible"):
                model.fit(data, known=known, previous=previous)
            continue
        labels = model.fit_predict(data, known=known, previous=previous)
        sizes = sizes_of(labels)
        assert least <= sizes.min() <= sizes.max() <= most
        assert count in (None, len(sizes))
        assert torch.equal(labels[known >= 0], known[known >= 0])
    assert min(outcomes.count(True), outcomes.count(False)) > 20


@METHODS
@pytest.mark.parametrize("features", [False, True])
def test_limits_that_hold_anyway_change_nothing(method, features):
    data = blocks(equal_blocks(4), features=features)
    free, limited = method().fit(data), method(min_cluster_size=40, max_cluster_size=40).fit(data)
    assert torch.equal(free.labels_, limited.labels_)
    assert free.codelength_ == limited.codelength_


@pytest.mark.parametrize("seed", range(4))
def test_a_small_cluster_takes_the_cheapest_merge(seed):
    y = torch.repeat_interleave(torch.tensor([30, 15, 20, 12, 6]))
    data = blocks(y, 0.12, 10, seed=seed)
    free = MapEquationSearch().fit_predict(data)
    assert ami(y, free) == pytest.approx(1)
    hosts = y[data.edge_index[1, y[data.edge_index[0]] == 4]].unique()[:-1]
    cheapest = min(oracle_bits(data, torch.where(y == 4, host, y)) for host in hosts)
    assert MapEquationSearch(min_cluster_size=7).fit(data).codelength_ == pytest.approx(cheapest)


def test_a_large_cluster_takes_the_cheapest_split():
    graph = networkx.disjoint_union_all([networkx.complete_graph(size) for size in (5, 5, 6)])
    graph.add_edges_from([(i, j) for i in range(5) for j in range(5, 10) if (i + j) % 5 < 2])
    graph.add_edge(0, 10)
    y = torch.repeat_interleave(torch.tensor([10, 6]))
    data = undirected(torch.tensor(list(graph.edges)).T, y)
    assert ami(y, MapEquationSearch(markov_time=1.5).fit_predict(data)) == pytest.approx(1)
    halves = (half for size in (4, 5) for half in combinations(range(10), size))
    splits = (y.index_fill(0, torch.tensor(half), 2) for half in halves)
    cheapest = min(oracle_bits(data, labels, markov_time=1.5) for labels in splits)
    assert MapEquationSearch(markov_time=1.5, max_cluster_size=6).fit(
        data
    ).codelength_ == pytest.approx(cheapest)


@pytest.mark.parametrize(
    ("method", "features"), [(Neuromap, False), (Neuromap, True), (MapEquationSearch, False)]
)
def test_only_the_clusters_outside_the_limits_change(method, features, device, tmp_path):
    y = torch.repeat_interleave(torch.tensor([90, 50, 50, 30]))
    data = blocks(y, 0.05, 8, features).to(device)
    model = method(min_cluster_size=20, max_cluster_size=60).fit(data)
    labels = model.labels_.cpu()
    assert len(labels[y == 0].unique()) >= 2
    assert 20 <= sizes_of(labels).min() <= sizes_of(labels).max() <= 60
    assert ami(y[y > 0], labels[y > 0]) == pytest.approx(1)
    assert not torch.isin(labels[y == 0], labels[y > 0]).any()
    check_consistent(model, data, tmp_path)
    assert torch.equal(model.fit_predict(data, previous=labels).cpu(), labels)


@pytest.mark.filterwarnings("ignore::neuromap_pyg.clustering.StructureWarning")
@METHODS
@pytest.mark.parametrize(
    "graph",
    [networkx.star_graph(59), networkx.complete_graph(60), networkx.empty_graph(60)],
    ids=["star", "clique", "no links"],
)
def test_equal_sizes_on_graphs_without_any_cut(method, graph):
    labels = method(min_cluster_size=12, max_cluster_size=12).fit_predict(graph)
    assert labels.bincount().tolist() == [12] * 5


@pytest.mark.filterwarnings("ignore::neuromap_pyg.clustering.StructureWarning")
def test_without_links_the_features_say_what_merges():
    y = torch.repeat_interleave(torch.tensor([60, 60, 60, 25]))
    x = clustered_rows(y, noise=0.2)
    x[y == 3] += 0.9 * x[y == 1].mean(0)
    data = Data(x=x, edge_index=torch.tensor([[0], [1]]))
    labels = Neuromap(feature_weight=1, min_cluster_size=40).fit_predict(data)
    assert ami(torch.where(y == 3, 1, y), labels) == pytest.approx(1)


def test_an_encoders_labels_are_limited_too(tmp_path):
    data = blocks(equal_blocks(3), features=True)
    model = Neuromap(encoder="linear", training={"epochs": 10}, max_cluster_size=15).fit(data)
    assert sizes_of(model.labels_).max() <= 15
    check_consistent(model, data, tmp_path)


@METHODS
@pytest.mark.parametrize("name", ["min_cluster_size", "max_cluster_size"])
@pytest.mark.parametrize("value", [0, 2.5, True, "3"])
def test_bad_sizes_are_refused(method, name, value):
    with pytest.raises(ValueError, match=f"{name} must be a positive integer"):
        method(**{name: value}).fit(networkx.path_graph(6))


def test_the_refusal_names_the_options():
    with pytest.raises(ValueError, match="20 nodes with max_cluster_size=6 and max_clusters=3"):
        Neuromap(max_clusters=3, max_cluster_size=6).fit(networkx.ring_of_cliques(4, 5))
