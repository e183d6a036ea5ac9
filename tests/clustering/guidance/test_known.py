import networkx
import numpy as np
import pandas
import pytest
import torch
from torch.nn.functional import one_hot

from neuromap_pyg.clustering import MapEquationSearch, Neuromap
from neuromap_pyg.clustering._guidance import classes
from neuromap_pyg.datasets import read_graph
from neuromap_pyg.metrics import ami
from tests.clustering.guidance.checks import (
    METHODS,
    blocks,
    check_consistent,
    equal_blocks,
    first_of_each,
)
from tests.clustering.neuromap.graphs import clustered_rows, seeded

IDS = torch.tensor([7, 3, 40, 0, 12, 5])
SETTINGS = pytest.mark.parametrize(
    ("method", "features"), [(Neuromap, False), (Neuromap, True), (MapEquationSearch, False)]
)


def accuracy(labels, y):
    return float((labels == y).double().mean())


@SETTINGS
def test_the_rest_follow_and_a_known_node_stays_against_its_links(
    method, features, device, tmp_path
):
    y = equal_blocks(6)
    data, known = blocks(y, features=features).to(device), first_of_each(IDS[y], 3)
    known[20] = IDS[1]
    model = method().fit(data, known=known.to(device))
    assert torch.equal(model.labels_.cpu()[known >= 0], known[known >= 0])
    assert accuracy(model.labels_.cpu(), IDS[y]) > 0.98
    check_consistent(model, data, tmp_path)


@SETTINGS
@pytest.mark.parametrize("labels_per_class", [1, 5])
def test_communities_without_a_known_node_form_new_clusters(method, features, labels_per_class):
    y = equal_blocks(5)
    known = first_of_each(IDS[y], labels_per_class, [7, 3])
    labels = method().fit_predict(blocks(y, features=features), known=known)
    assert ami(y, labels) > 0.98
    assert accuracy(labels[y < 2], IDS[y[y < 2]]) > 0.97
    assert accuracy(labels[y >= 2] > 7, True) > 0.97


@METHODS
def test_a_class_spans_communities_and_takes_those_that_its_labels_missed(method):
    community = equal_blocks(8, 30)
    y = community // 4
    data = blocks(community, 0.02)
    data.edge_index = torch.cat([data.edge_index, blocks(y, 0, 1, seed=1).edge_index], 1)
    known = torch.where(first_of_each(community, 1, [0, 1, 2, 4, 5, 6]) >= 0, y, -1)
    assert accuracy(method().fit_predict(data, known=known), y) > 0.95


@pytest.mark.parametrize("features", [False, True])
@pytest.mark.parametrize("count", [2, 3, 5])
def test_a_given_count_holds(count, features):
    y = equal_blocks(5)
    known = first_of_each(y, 3, [0, 1])
    labels = Neuromap(count).fit_predict(blocks(y, features=features), known=known)
    assert labels.unique().tolist() == list(range(count))
    assert accuracy(labels[y < 2], y[y < 2]) > 0.95
    assert count < 5 or ami(y, labels) > 0.98


def test_fewer_clusters_than_known_ids_are_refused():
    with pytest.raises(ValueError, match=r"num_clusters=2 and the 3 clusters .* in known"):
        Neuromap(2).fit(networkx.ring_of_cliques(4, 5), known={0: 0, 5: 1, 10: 2})


@METHODS
def test_only_the_given_labels_reach_the_fit(method):
    y = equal_blocks(4)
    data, known = blocks(y, 0.4, features=True), first_of_each(y, 2)
    given, expected = known.clone(), method().fit_predict(data, known=known)
    data.y = y.flip(0)
    assert torch.equal(method().fit_predict(data, data.y, known=known), expected)
    assert torch.equal(known, given)
    nothing = torch.full_like(y, -1)
    assert torch.equal(method().fit_predict(data, known=nothing), method().fit_predict(data))


def test_classes_that_lie_in_features_unrelated_to_the_links():
    community, y = equal_blocks(4, 60), torch.arange(240) % 3
    data = blocks(community)
    data.x = clustered_rows(y)
    known = torch.where(torch.rand(240, generator=seeded()) < 0.15, y, -1)
    model = Neuromap(3).fit(data, known=known)
    assert accuracy(model.labels_, y) > 0.9
    assert model.used_features_


def test_a_model_on_features_predicts_the_known_ids_on_another_graph():
    y = equal_blocks(4)
    known = first_of_each(IDS[y], 3)
    known[20] = IDS[1]
    model = Neuromap().fit(blocks(y, features=True), known=known)
    assert torch.equal(model.predict(blocks(y, features=True, seed=1)), IDS[y])


@SETTINGS
def test_known_labels_correct_a_previous_partition(method, features):
    y = equal_blocks(6)
    known = first_of_each(IDS[y], 2, [7, 3])
    known[100] = 7
    data = blocks(y, features=features)
    labels = method().fit_predict(data, known=known, previous=IDS[y])
    assert torch.equal(labels, torch.where(known >= 0, known, IDS[y]))
    renamed = torch.where(y == 0, 99, IDS[y])
    labels = method().fit_predict(data, known=first_of_each(renamed, 2, [99]), previous=IDS[y])
    assert accuracy(labels, renamed) > 0.98


def test_the_regression_equals_a_ridge_with_explicit_indicators():
    generator = seeded()
    rows, nodes = torch.randn(50, 4, generator=generator), torch.arange(0, 50, 4)
    clusters, targets = torch.arange(50) // 3, one_hot(nodes % 3).float()
    clusters[:20] = 0
    design = torch.cat([rows, 0.5 * one_hot(clusters)], 1)
    kernel = design @ design[nodes].T
    expected = kernel @ torch.linalg.solve(
        kernel[nodes] + torch.eye(len(nodes)), targets - targets.mean(0)
    )
    torch.testing.assert_close(classes._regression(rows, clusters, nodes, targets), expected)


def test_very_many_classes_spread_without_a_matrix_of_scores(monkeypatch):
    monkeypatch.setattr(classes, "_MAX_SCORES", 0)
    y = equal_blocks(6)
    labels = MapEquationSearch().fit_predict(blocks(y), known=first_of_each(IDS[y], 1))
    assert torch.equal(labels, IDS[y])


@pytest.mark.parametrize(("name", "least"), [("cora", 0.74), ("eurosis", 0.88)])
def test_five_labels_a_class_on_real_graphs(real_data, name, least):
    data = read_graph(real_data / "wide" / f"{name}.npz")
    order = torch.randperm(data.num_nodes, generator=seeded())
    known = first_of_each(data.y[order], 5)[order.argsort()]
    labels = Neuromap().fit_predict(data, known=known)
    assert accuracy(labels[known < 0], data.y[known < 0]) > least


def test_masked_nodes_are_free():
    y = equal_blocks(3)
    known = np.ma.array(np.arange(len(y)) // 40 + 5, mask=np.arange(len(y)) % 40 > 2)
    known.data[known.mask] = 0
    assert torch.equal(Neuromap().fit_predict(blocks(y, mixing=0.02), known=known), y + 5)


@pytest.mark.parametrize("known", [pandas.Series([1, 2], index=[0, 0]), {0: [1, 2], 1: 3}])
def test_several_ids_for_a_node_are_refused(known):
    with pytest.raises(ValueError, match="each node to one id"):
        Neuromap().fit(blocks(equal_blocks(2)), known=known)
