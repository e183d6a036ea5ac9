"""The clusterers' own plumbing, beside that of scikit-learn's base class."""

import pytest
import torch
from sklearn.base import BaseEstimator, clone
from sklearn.cluster import KMeans
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils.validation import check_is_fitted
from torch_geometric.datasets import KarateClub
from torch_geometric.utils import to_undirected

from neuromap_pyg.clustering import Clusterer, MapEquationSearch, Neuromap


class Arguments:
    def __init__(self, inner, seed=0, *, rate=1.0):
        self.inner, self.seed, self.rate = inner, seed, rate


def test_arguments_behave_as_in_scikit_learn():
    ours, theirs = (
        type("Method", (Arguments, base), {"_cluster": None})(KMeans(3), seed=2)
        for base in (Clusterer, BaseEstimator)
    )
    for changes in {}, {"rate": 1, "seed": 0}, {"inner__n_clusters": 5, "inner": KMeans(tol=0)}:
        ours, theirs = (clone(method).set_params(**changes) for method in (ours, theirs))
        assert repr(ours) == repr(theirs)
        for deep in False, True:
            found, expected = (method.get_params(deep).items() for method in (ours, theirs))
            assert repr(sorted(found)) == repr(sorted(expected))
    with pytest.raises(ValueError, match="no argument 'sead'; it takes inner, rate, seed"):
        ours.set_params(sead=1)


def test_a_method_without_arguments():
    method = type("Plain", (Clusterer,), {"_cluster": None})()
    assert (repr(clone(method)), method.get_params()) == ("Plain()", {})


def test_a_pipeline_fits_predicts_and_shows_itself():
    links = KarateClub()[0].edge_index[:, 3:]
    pipeline = make_pipeline(FunctionTransformer(to_undirected), Neuromap())
    with pytest.raises(NotFittedError):
        check_is_fitted(pipeline)
    labels = pipeline.set_params(neuromap__num_clusters=2).fit_predict(links)
    assert torch.equal(labels, Neuromap(2).fit_predict(to_undirected(links)))
    assert torch.equal(pipeline.predict(links), labels)
    assert "Neuromap(num_clusters=2)" in repr(pipeline)
    assert "Neuromap" in pipeline._repr_html_()


def test_a_grid_search_picks_by_the_score():
    edge_index, nodes = KarateClub()[0].edge_index, list(range(34))
    matrix = torch.zeros(34, 34).index_put_(tuple(edge_index), torch.tensor(1.0)).numpy()
    search = GridSearchCV(
        MapEquationSearch(),
        {"markov_time": [5.0, 0.5]},
        scoring=lambda method, _: float(method.labels_.max()),
        cv=[(nodes, nodes)],
    )
    assert search.fit(matrix).best_params_ == {"markov_time": 0.5}
