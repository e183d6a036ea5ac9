"""The default on links alone, where the shortest codelength is no guide."""

import warnings

import networkx
import pytest
import torch

from neuromap_pyg import Neuromap
from neuromap_pyg.clustering import MapEquationSearch, StructureWarning
from neuromap_pyg.datasets import lfr_graph, planted_graph
from neuromap_pyg.metrics import ami
from tests.clustering.neuromap.graphs import (
    blobs,
    blocks,
    count,
    nested,
    random_links,
    similarities,
)


@pytest.mark.parametrize(("inside", "between"), [(0.8, 0.3), (0.55, 0.45)])
def test_a_dense_matrix_of_four_blocks_gives_four(inside, between):
    data = similarities(inside, between)
    assert count(MapEquationSearch().fit_predict(data)) == 1
    assert ami(data.y, Neuromap().fit_predict(data)) == pytest.approx(1)


def test_at_markov_time_one_a_dense_matrix_is_one_module():
    assert count(Neuromap(markov_time=1).fit_predict(similarities(0.8, 0.3))) == 1


def test_small_communities_that_cost_more_bits_than_one_module_are_found_at_a_brief_time():
    data = nested(60, 15, to_any=0.72, links=20)
    model = Neuromap().fit(data)
    assert model.markov_time_ < 1
    assert ami(data.y, model.labels_) > 0.95


def test_near_chance_a_head_is_preferred_to_fragments():
    data = planted_graph(600, 3000, 2, mixing=0.25)
    with warnings.catch_warnings(action="ignore", category=StructureWarning):  # either is fair
        labels = Neuromap().fit_predict(data)
    assert count(labels) < 12
    assert ami(data.y, labels) > 0.35


def test_a_heads_cluster_does_not_span_components():
    data = planted_graph(600, 6000, 4, mixing=0.4)
    pairs = torch.arange(600, 620).view(2, -1)
    model = Neuromap().fit(torch.cat([data.edge_index, pairs, pairs.flip(0)], 1))
    assert model.history_
    assert model.labels_.bincount()[model.labels_[600:]].tolist() == [2] * 20


def test_heavily_mixed_lfr_communities_are_found():
    data = lfr_graph(1000, 14, 63, 0.7, directed=True)
    assert ami(data.y, Neuromap().fit_predict(data)) > 0.8


def test_a_few_mixed_communities_come_from_a_head():
    data = planted_graph(600, 6000, 4, mixing=0.4)
    model = Neuromap().fit(data)
    assert count(model.labels_) == 4
    assert ami(data.y, model.labels_) > 0.8
    assert model.history_


def test_many_small_mixed_communities_come_from_the_search():
    data = nested(300, 8, to_any=0.55, links=7)
    model = Neuromap().fit(data)
    assert ami(data.y, model.labels_) > 0.95
    assert model.history_ == []


@pytest.mark.parametrize(
    "options", [{}, {"num_clusters": 4}, {"max_clusters": 4}, {"markov_time": 1}], ids=str
)
def test_a_sparse_random_graph_is_no_better_than_chance(options):
    with pytest.warns(StructureWarning, match="no better than chance") as caught:
        Neuromap(**options).fit(random_links(500, 4))
    assert len(caught) == 1


@pytest.mark.parametrize("weighted", [False, True])
def test_the_karate_club_is_beyond_chance(weighted, recwarn):
    club = networkx.karate_club_graph()
    sides = torch.tensor([side == "Officer" for _, side in club.nodes("club")]).long()
    matrix = networkx.to_numpy_array(club, weight="weight" if weighted else None)
    assert ami(sides, Neuromap().fit_predict(matrix)) > 0.5
    assert not recwarn.list


@pytest.mark.parametrize(
    ("num_edges", "number", "mixing"), [(1500, 8, 0.1), (3000, 12, 0.4), (6000, 6, 0.5)]
)
def test_planted_graphs_are_beyond_chance(num_edges, number, mixing, recwarn):
    data = planted_graph(600, num_edges, number, mixing=mixing)
    assert ami(data.y, Neuromap().fit_predict(data)) > 0.7
    assert not recwarn.list


def test_a_count_that_a_scale_has_is_served_by_the_search():
    data = nested(100, 10)
    model = Neuromap(100).fit(data)
    assert torch.equal(model.labels_, Neuromap().fit_predict(data))
    assert model.history_ == []


@pytest.mark.parametrize("number", [90, 110])
def test_another_count_is_served_by_a_head(number):
    data = nested(100, 10)
    labels = Neuromap(number).fit_predict(data)
    assert count(labels) == number
    assert ami(data.y, labels) > 0.95


def test_a_cap_matters_only_where_it_binds():
    data = blobs()
    assert torch.equal(Neuromap(max_clusters=5).fit_predict(data), Neuromap().fit_predict(data))
    labels = Neuromap(max_clusters=3).fit_predict(data)
    assert count(labels) == 3
    assert ami(data.y, labels) > 0.6


@pytest.mark.parametrize("options", [{}, {"num_clusters": 12}], ids=str)
def test_without_refinement_there_is_no_search(options, monkeypatch):
    module = "neuromap_pyg.clustering._neuromap.links"
    for name in ("walk.best_trial", "candidates.Modules"):
        monkeypatch.delattr(f"{module}.{name}")
    data = nested(12, 25)
    model = Neuromap(refine=False, **options).fit(data)
    assert ami(data.y, model.labels_) > 0.95
    assert model.history_


def test_direction_counts_only_where_a_flow_or_a_time_is_given():
    data = planted_graph(300, 900, 6, mixing=0.15, directed=True)
    both_ways = data.clone()
    both_ways.edge_index = torch.cat([data.edge_index, data.edge_index.flip(0)], 1)
    for options, is_same in (({}, True), ({"markov_time": 1}, False)):
        first, second = (Neuromap(**options).fit_predict(each) for each in (data, both_ways))
        assert torch.equal(first, second) == is_same


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("sizes", "inside"), [([900, 100], 12), ([980, 20], 10)], ids=str)
def test_a_small_block_is_found_beside_a_large_one(sizes, inside, seed, recwarn):
    data = blocks(sizes, inside, 1, seed)
    labels = Neuromap().fit_predict(data)
    assert labels.bincount().topk(2).values.sum() >= 995  # the shortest code names a few strays
    assert ami(data.y, labels) > 0.85
    assert not recwarn.list


@pytest.mark.filterwarnings("ignore:the links' communities are no better than chance")
@pytest.mark.parametrize("seed", [1, 2, 3])
def test_the_fringes_of_a_sparse_graph_are_no_small_blocks(seed):
    data = lfr_graph(1000, 7, 63, 0.7, seed=seed)
    assert ami(data.y, Neuromap(seed=seed).fit_predict(data)) > 0.12


@pytest.mark.parametrize("sides", [(20, 30), (1, 200)], ids=str)
def test_a_complete_bipartite_graph_is_one_cluster(sides):
    with pytest.warns(StructureWarning, match="no better than chance"):
        assert count(Neuromap().fit_predict(networkx.complete_bipartite_graph(*sides))) == 1
