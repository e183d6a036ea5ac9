"""`levels_`, and what a model file keeps of a fit."""

from itertools import pairwise

import pytest
import torch

from neuromap_pyg import Neuromap
from neuromap_pyg.clustering import MapEquationSearch
from neuromap_pyg.clustering._neuromap.fitted.levels import nested_levels
from neuromap_pyg.datasets import planted_graph
from tests.clustering.neuromap.graphs import clustered_rows, count, nested, partitions_of, with_x

LINKS = nested(40, 10, 5, 0.15, 0.02, links=7)
FEATURED = with_x(LINKS, clustered_rows(LINKS.y // 5) + 0.5 * clustered_rows(LINKS.y, seed=1))


def assert_hierarchy(levels, labels):
    assert levels[0].shape == labels.shape
    for level in levels:
        assert level.dtype == torch.int64
        assert level.unique().tolist() == list(range(count(level)))
    for below, above in pairwise(levels):
        assert len(above) == count(below) > count(above)
    assert sum(torch.equal(each, labels) for each in partitions_of(levels)) == 1


def test_the_search_has_this_form():
    model = MapEquationSearch(hierarchy=True).fit(LINKS)
    assert len(model.levels_) > 1
    assert_hierarchy(model.levels_, model.labels_)


@pytest.mark.parametrize("data", [LINKS, FEATURED], ids=["links", "features"])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"num_clusters": 8},
        {"num_clusters": 13},
        {"max_clusters": 5},
        {"markov_time": 1},
        {"refine": True},
        {"refine": False},
        {"encoder": "gcn", "training": {"epochs": 5}},
    ],
    ids=str,
)
@pytest.mark.filterwarnings("ignore:.*the links tell more communities apart")
def test_the_levels_nest_around_the_labels(options, data):
    model = Neuromap(**options).fit(data)
    assert_hierarchy(model.levels_, model.labels_)


@pytest.mark.parametrize("options", [{"markov_time": 1}, {"refine": False}], ids=str)
def test_the_levels_nest_where_the_features_must_be_used(options):
    model = Neuromap(feature_weight=0.15, **options).fit(FEATURED)
    assert_hierarchy(model.levels_, model.labels_)


def test_a_head_gives_its_other_rounds_as_levels():
    model = Neuromap().fit(FEATURED)
    assert model.used_features_
    assert len(model.levels_) > 1


@pytest.mark.parametrize(
    ("scales", "expected"),
    [
        ([], [[0, 0, 0, 1, 1, 2, 2]]),
        ([[0] * 7, [2, 2, 1, 1, 0, 0, 0]], [[0, 0, 0, 1, 1, 2, 2]]),
        ([[5, 5, 5, 5, 5, 9, 9]], [[0, 0, 0, 1, 1, 2, 2], [0, 0, 1]]),
        ([[1, 0, 0, 1, 1, 1, 1]], [[0, 0, 0, 1, 1, 2, 2], [0, 1, 1]]),
        ([[0, 0, 1, 1, 2, 3, 3]], [[0, 0, 1, 2, 3, 4, 4], [0, 0, 1, 1, 2]]),
        (
            [[0, 0, 0, 0, 0, 1, 1], [0, 1, 2, 3, 4, 5, 5], [0, 0, 1, 2, 2, 3, 3]],
            [[0, 1, 2, 3, 4, 5, 5], [0, 0, 1, 2, 2, 3], [0, 0, 1, 2], [0, 0, 1]],
        ),
    ],
    ids=["none", "of no use", "coarser", "coarser by majority", "finer and astride", "unsorted"],
)
def test_scales_are_made_to_nest(scales, expected):
    levels = nested_levels(torch.tensor([0, 0, 0, 1, 1, 2, 2]), list(map(torch.tensor, scales)))
    assert [level.tolist() for level in levels] == expected


def test_a_coarser_scale_that_no_cluster_follows_adds_no_level():
    labels, scale = torch.tensor([0, 0, 0, 1, 1, 1, 2, 2, 2]), torch.tensor([1] + [0] * 8)
    assert [level.tolist() for level in nested_levels(labels, [scale])] == [labels.tolist()]


@pytest.mark.parametrize("weight", ["auto", 0, 0.05, 0.5, 1])
def test_a_saved_model_keeps_its_levels_its_weight_and_its_predictions(weight, tmp_path):
    grown = planted_graph(400, 4000, 4, 24, mixing=0.2, signal=4)
    data = grown.subgraph(torch.arange(300))
    model = Neuromap(feature_weight=weight).fit(data)
    assert torch.equal(model.predict(data), model.labels_)
    model.save(tmp_path / "model.pt")
    loaded = Neuromap.load(tmp_path / "model.pt")
    assert (loaded.feature_weight, loaded.feature_weight_) == (weight, model.feature_weight_)
    torch.testing.assert_close(loaded.levels_, model.levels_)
    assert torch.equal(loaded.predict(data), model.labels_)
    assert torch.equal(loaded.predict(grown), model.predict(grown))
