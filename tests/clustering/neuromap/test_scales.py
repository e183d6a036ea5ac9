"""The scale that the default chooses from the links."""

import networkx
import numpy as np
import pytest
import torch
from torch_geometric.data import Data

from neuromap_pyg import Neuromap
from neuromap_pyg.clustering import Leiden, MapEquationSearch
from neuromap_pyg.clustering._neuromap.links.groups import pieces
from neuromap_pyg.datasets import lfr_graph, planted_graph
from neuromap_pyg.metrics import ami, overlapping_nmi
from neuromap_pyg.transforms import NearestNeighborGraph
from tests.clustering.neuromap.graphs import (
    blobs,
    blocks,
    count,
    nested,
    partitions_of,
    ring_of_cliques,
    union,
)


@pytest.mark.parametrize("size", [200, 1000])
def test_the_neighbour_graph_of_five_blobs_gives_five(size):
    data = blobs(size)
    assert count(MapEquationSearch().fit_predict(data)) > 25
    labels = Neuromap().fit_predict(data)
    assert count(labels) == 5
    assert ami(data.y, labels) > 0.95


def test_blobs_of_one_module_stay_apart_from_those_of_many():
    rng, y = np.random.default_rng(0), np.arange(15).repeat([1500] * 3 + [40] * 12)
    points = rng.normal(size=(len(y), 10)) + 2.5 * rng.normal(size=(15, 10))[y]
    data = NearestNeighborGraph(attr="pos")(Data(pos=torch.tensor(points)))
    labels = Neuromap().fit_predict(data)
    assert count(labels) == 15
    assert ami(y, labels) > 0.99


@pytest.mark.parametrize(("number", "size"), [(30, 5), (200, 6)])
def test_a_long_ring_keeps_its_cliques(number, size):
    data = ring_of_cliques(number, size)
    assert count(Leiden().fit_predict(data)) < number
    model = Neuromap().fit(data)
    assert ami(data.y, model.labels_) == pytest.approx(1)
    assert (len(model.levels_), model.markov_time_) == (1, 1)


@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize("mixing", [0.1, 0.5])
def test_lfr_keeps_its_small_communities(mixing, directed):
    data = lfr_graph(1000, 14, 63, mixing, directed=directed)
    labels = Neuromap().fit_predict(data)
    assert count(labels) == count(data.y)
    assert ami(data.y, labels) > 0.99


@pytest.mark.parametrize(
    ("number", "group", "to_group", "to_any"), [(200, 20, 0.04, 0.01), (120, 30, 0.1, 0.03)]
)
def test_loosely_grouped_communities_are_not_merged_to_the_resolution_limit(
    number, group, to_group, to_any
):
    data = nested(number, 10, group, to_group, to_any, links=8)
    assert ami(data.y, MapEquationSearch().fit_predict(data)) > 0.99
    by_modularity = ami(data.y, Leiden().fit_predict(data))
    assert ami(data.y, Neuromap().fit_predict(data)) > by_modularity + 0.1


@pytest.mark.parametrize(
    "build",
    [lambda _: ring_of_cliques(6, 5), lambda seed: blocks([30] * 5, 12, 4, seed)],
    ids=["rings of cliques", "blocks"],
)
def test_separate_graphs_keep_their_communities(build):
    data = union([build(seed) for seed in range(3)])
    labels = Neuromap().fit_predict(data)
    assert count(labels) == count(data.y)
    assert ami(data.y, labels) > 0.97


def test_large_sparse_blocks_come_back_without_splinters():
    data = planted_graph(2000, 12000, 8, mixing=0.2)
    assert count(MapEquationSearch().fit_predict(data)) > 8
    labels = Neuromap().fit_predict(data)
    assert count(labels) == 8
    assert ami(data.y, labels) > 0.95


@pytest.mark.parametrize("mixing", [0.1, 0.3, 0.5])
def test_the_small_communities_of_a_sparse_lfr_graph_are_no_splinters(mixing):
    data = lfr_graph(1000, 7, 63, mixing)
    labels = Neuromap().fit_predict(data)
    assert count(labels) >= 0.9 * count(data.y) > count(Leiden().fit_predict(data))
    assert ami(data.y, labels) > ami(data.y, MapEquationSearch().fit_predict(data)) - 0.02


def test_cliques_and_their_groups_are_both_levels():
    data = nested(200, 8, 20, 0.02, 0.002, links=24)
    found = partitions_of(Neuromap().fit(data).levels_)
    assert ami(data.y, found[0]) == pytest.approx(1)
    assert ami(data.y // 20, found[-1]) == pytest.approx(1)


@pytest.mark.parametrize(
    ("number", "size", "group", "to_group", "to_any"),
    [(40, 10, 5, 0.15, 0.02), (40, 20, 5, 0.15, 0.35), (60, 12, 15, 0.2, 0.25)],
)
def test_tightly_grouped_communities_merge_at_the_long_time(number, size, group, to_group, to_any):
    data = nested(number, size, group, to_group, to_any, links=7)
    model = Neuromap().fit(data)
    assert ami(data.y // group, model.labels_) > 0.97
    assert ami(data.y, model.levels_[0]) > 0.95
    assert model.markov_time_ > 1


def test_a_lattice_is_cut_into_regions_and_not_into_chips_of_them():
    lattice = networkx.grid_2d_graph(40, 40)
    assert count(Neuromap().fit_predict(lattice)) < 0.8 * count(Leiden().fit_predict(lattice))


def test_a_given_markov_time_is_not_merged_further():
    data = blobs()
    default, shortest = Neuromap().fit(data), Neuromap(markov_time=1).fit(data)
    assert shortest.markov_time_ == 1
    assert shortest.codelength_ < default.codelength_


@pytest.mark.parametrize(
    "build",
    [
        blobs,
        lambda: nested(60, 12, 15, 0.2, 0.25),
        lambda: lfr_graph(500, 8, 40, 0.4, directed=True),
    ],
    ids=["blobs", "groups", "directed"],
)
def test_markov_time_one_gives_the_shortest_codelength(build):
    data = build()
    bits = Neuromap(markov_time=1).fit(data).codelength_
    assert bits <= Neuromap().fit(data).codelength_ * 1.001  # two searches differ by this much
    assert bits == pytest.approx(MapEquationSearch().fit(data).codelength_, rel=3e-3)


def test_pieces_are_the_intersections():
    first, second = np.array([0, 0, 0, 1, 1, 2]), np.array([0, 5, 5, 5, 0, 0])
    assert pieces(first, second).tolist() == [0, 1, 1, 3, 2, 4]


@pytest.mark.parametrize("seed", range(3))
def test_nodes_in_two_communities_do_not_join_them(seed):
    data = lfr_graph(1000, 14, 63, 0.1, num_overlapping=200)
    assert overlapping_nmi(data.memberships, Neuromap(seed=seed).fit_predict(data)) > 0.7
