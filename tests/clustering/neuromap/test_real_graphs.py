"""Floors on the default's AMI, a few points under what it reaches."""

import pytest

from neuromap_pyg import Neuromap
from neuromap_pyg.clustering import StructureWarning
from neuromap_pyg.datasets import read_graph
from neuromap_pyg.metrics import ami


@pytest.fixture
def score(real_data):
    def of(name, with_features):
        if not (path := real_data / "wide" / f"{name}.npz").exists():
            pytest.skip("needs the wide comparison's files")
        data = read_graph(path)
        if not with_features:
            data.x = None
        known = data.y >= 0
        return 100 * ami(data.y[known], Neuromap().fit_predict(data)[known])

    return of


@pytest.mark.parametrize(("name", "floor"), [("usps_knn10", 81), ("cora", 44), ("eurosis", 79)])
def test_on_links(name, floor, score):
    assert score(name, with_features=False) > floor


@pytest.mark.parametrize(("name", "floor"), [("acm", 68), ("cora", 56)])
def test_with_features(name, floor, score):
    assert score(name, with_features=True) > floor


def test_with_features_where_the_links_mislead(score):
    with pytest.warns(StructureWarning, match="links were set aside"):
        assert score("texas", with_features=True) > 27
