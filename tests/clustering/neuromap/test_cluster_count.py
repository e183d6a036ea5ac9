"""How many clusters a head finds, and what happens when it affords no more."""

import pytest

from neuromap_pyg import Neuromap
from neuromap_pyg.clustering import StructureWarning
from neuromap_pyg.clustering._neuromap import cluster_count
from neuromap_pyg.clustering._neuromap.constants import CONSTANTS
from neuromap_pyg.datasets import planted_graph
from neuromap_pyg.metrics import ami
from tests.clustering.neuromap.graphs import clustered_rows, count, nested, with_x


def many(number):
    data = nested(number, 10)
    return with_x(data, clustered_rows(data.y))


@pytest.fixture
def low_ceiling(monkeypatch):
    monkeypatch.setattr(cluster_count, "_MAX_LOGITS", 0)


def test_hundreds_of_clear_communities_are_all_found():
    data = many(200)
    model = Neuromap().fit(data)
    assert model.used_features_
    assert count(model.labels_) == 200
    assert ami(data.y, model.labels_) > 0.99


@pytest.mark.usefixtures("low_ceiling")
class TestAtTheCeiling:
    def test_it_is_not_silent(self):
        with pytest.warns(StructureWarning, match="more than the 64 clusters.*max_clusters"):
            labels = Neuromap(feature_weight=0.15).fit_predict(many(100))
        assert count(labels) == CONSTANTS.width

    def test_the_links_take_over(self):
        data = many(100)
        with pytest.warns(StructureWarning, match="more communities than a head affords"):
            model = Neuromap().fit(data)
        assert model.feature_weight_ == 0
        assert count(model.labels_) == 100

    def test_max_clusters_raises_it(self):
        model = Neuromap(max_clusters=150).fit(many(100))
        assert model.used_features_
        assert count(model.labels_) == 100

    def test_a_cap_that_was_asked_for_is_no_news(self, recwarn):
        assert count(Neuromap(max_clusters=64, feature_weight=0.15).fit_predict(many(100))) == 64
        assert not recwarn.list

    def test_a_few_clusters_are_no_news(self, recwarn):
        data = planted_graph(1100, 6000, 4, 16, mixing=0.1, signal=8)
        assert count(Neuromap().fit_predict(data)) == 4
        assert not recwarn.list


def test_a_given_markov_time_is_the_one_trained_at():
    data = planted_graph(300, 1800, 4, 24, mixing=0.1, signal=4)
    model = Neuromap(markov_time=2).fit(data)
    assert model.used_features_
    assert model.markov_time_ == 2
    assert ami(data.y, model.labels_) > 0.95


def test_the_constants_fit_on_a_page():
    assert len(CONSTANTS._fields) <= 15
