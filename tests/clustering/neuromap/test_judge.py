"""How candidates that weigh the features differently are compared."""

import networkx
import pytest
import torch
from scipy.stats import entropy
from sklearn.linear_model import LinearRegression
from torch.nn.functional import normalize, one_hot

from neuromap_pyg._graph.convert import to_graph
from neuromap_pyg.clustering._neuromap.judge import Judge
from neuromap_pyg.clustering._neuromap.select import Candidate, modularity_on
from tests.clustering.neuromap.graphs import clustered_rows, nested, seeded

DATA = nested(4, 60, to_any=0.2)
ACROSS = torch.arange(240) % 4
PLANTED = Candidate(DATA.y, 1)


def judge_of(rows, num_features=32):
    return Judge.of(to_graph(DATA.edge_index), torch.arange(240), normalize(rows), num_features)


def test_tied_or_few_features_are_not_rich():
    noise = torch.randn(240, 30, generator=seeded())
    assert judge_of(noise).is_rich
    assert not judge_of(noise, num_features=15).is_rich
    assert not judge_of(one_hot(ACROSS).float()).is_rich
    assert not judge_of(torch.ones(240, 3) * torch.tensor([1, 0, 0])).is_rich


def test_agreement_counts_the_features_half():
    judge, graph = judge_of(clustered_rows(ACROSS)), networkx.Graph(DATA.edge_index.T.tolist())
    networkx.set_node_attributes(graph, dict(enumerate(ACROSS.tolist())), "label")
    on_links = networkx.attribute_assortativity_coefficient(graph, "label")
    assert judge.agreement(Candidate(ACROSS, 1)) == pytest.approx(on_links + 1 / 2)


def divergence(matrix, labels):
    """Of the weight between nodes of one label, from that in the configuration model."""
    same, strength = labels[:, None] == labels, matrix.sum(1)
    seen, expected = ([m[same].sum(), m[~same].sum()] for m in (matrix, strength.outer(strength)))
    return entropy(seen, expected)


@pytest.mark.parametrize("labels", [DATA.y, DATA.y // 2, DATA.y.roll(20)])
def test_information_is_the_divergence_from_chance(labels):
    judge = judge_of(clustered_rows(DATA.y, noise=2))
    links, near = (
        torch.tensor(graph.outgoing.to_scipy().toarray())
        for graph in (judge.graph, judge.neighbors)
    )
    expected = divergence(links, labels) + 0.15 * divergence(near, labels)
    assert judge.information(Candidate(labels, 1)) == pytest.approx(expected)


def test_one_cluster_and_clusters_that_links_avoid_hold_no_information():
    judge = judge_of(clustered_rows(DATA.y))
    for labels in (torch.zeros(240, dtype=torch.long), torch.arange(240)):
        assert judge.information(Candidate(labels, 1)) == 0


@pytest.mark.parametrize(
    ("noise", "share", "have_a_say"),
    [(0.3, 0, False), (0.3, 0.5, True), (0, 0.5, False), (0, 1, True)],
    ids=["rich, across", "rich, partly along", "tied, partly along", "tied, along"],
)
def test_features_have_a_say_where_they_follow_the_links_clusters(
    noise, share, have_a_say, monkeypatch
):
    kinds = torch.where(torch.rand(240, generator=seeded()) < share, DATA.y, ACROSS)
    judge, across = judge_of(clustered_rows(kinds, noise=noise or 1e-3)), Candidate(ACROSS, 1)
    assert judge.is_clearer(PLANTED, across)
    # Now agreement prefers what modularity does not.
    monkeypatch.setattr(Judge, "agreement", lambda _, candidate: float(candidate is across))
    assert judge.is_clearer(PLANTED, across) != have_a_say


@pytest.mark.parametrize(("moved", "is_clearer"), [(0, False), (8, False), (40, True)])
def test_the_links_alone_must_win_by_more_than_they_may_overfit(moved, is_clearer):
    judge, labels = judge_of(clustered_rows(ACROSS)), DATA.y.roll(moved // 4)
    kept = modularity_on(judge.graph, labels) / modularity_on(judge.graph, DATA.y)
    assert judge.is_clearer(PLANTED, Candidate(labels, 1)) == is_clearer == (kept < 0.85)


def test_the_links_see_more_only_where_the_features_bear_their_split_out():
    joined = Candidate(DATA.y // 2, 1)
    judge = judge_of(clustered_rows(DATA.y))
    assert judge.sees_more(PLANTED, joined)
    assert not judge.sees_more(PLANTED, PLANTED)
    for rows in (clustered_rows(joined.labels, noise=1), clustered_rows(DATA.y, noise=2)):
        assert not judge_of(rows).sees_more(PLANTED, joined)
        assert judge_of(rows).sees_more(PLANTED, Candidate(joined.labels, 1, is_at_ceiling=True))


def test_the_explained_variance_is_the_adjusted_r_squared():
    judge, groups = judge_of(clustered_rows(DATA.y, noise=1)), one_hot(DATA.y).numpy()
    rows = judge.rows.numpy()
    residual = rows - LinearRegression().fit(groups, rows).predict(groups)
    expected = 1 - residual.var(0).sum() / rows.var(0).sum() * (240 - 1) / (240 - 4)
    assert judge._explained(PLANTED) == pytest.approx(expected, abs=1e-5)
