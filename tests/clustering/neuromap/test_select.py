import networkx
import pytest
import torch
from torch.nn.functional import normalize, one_hot

from neuromap_pyg._graph.convert import to_graph
from neuromap_pyg.clustering._neuromap.select import Candidate, Judge, modularity_on, select
from tests.clustering.neuromap.graphs import clustered_rows, nested, seeded

DATA = nested(4, 60, to_any=0.2)
ACROSS = torch.arange(240) % 4


@pytest.mark.parametrize(
    ("scores", "tolerance", "place"),
    [
        ([0.5, 0.99, 1.0], 0.02, 1),
        ([0.5, 0.97, 1.0], 0.02, 2),
        ([0.5, 1.0, 1.0], 0.0, 1),
        ([-1.01, -1.0], 0.02, 0),
        ([-1.03, -1.0], 0.02, 1),
    ],
)
def test_the_first_that_ties_with_the_highest_is_kept(scores, tolerance, place):
    assert select(range(len(scores)), scores.__getitem__, tolerance) == place


def test_a_lone_option_is_not_scored():
    assert select(["only"], lambda _: pytest.fail("it was scored")) == "only"


def judge_of(rows):
    return Judge.of(to_graph(DATA.edge_index), torch.arange(240), normalize(rows))


def test_tied_features_are_not_rich():
    assert judge_of(torch.randn(240, 30, generator=seeded())).richness > 0.7
    assert judge_of(one_hot(ACROSS).float()).richness == 0
    assert judge_of(torch.ones(240, 3) * torch.tensor([1, 0, 0])).richness == 0


def test_agreement_counts_the_features_half():
    judge, graph = judge_of(clustered_rows(ACROSS)), networkx.Graph(DATA.edge_index.T.tolist())
    networkx.set_node_attributes(graph, dict(enumerate(ACROSS.tolist())), "label")
    on_links = networkx.attribute_assortativity_coefficient(graph, "label")
    assert judge.agreement(Candidate(ACROSS, 1)) == pytest.approx(on_links + 1 / 2)


@pytest.mark.parametrize(
    ("noise", "share", "have_a_say"),
    [(0.3, 0, False), (0.3, 0.5, True), (0, 0.5, False), (0, 1, True)],
    ids=["rich, across", "rich, partly along", "tied, partly along", "tied, along"],
)
def test_features_have_a_say_where_they_follow_the_links_clusters(noise, share, have_a_say):
    kinds = torch.where(torch.rand(240, generator=seeded()) < share, DATA.y, ACROSS)
    judge = judge_of(clustered_rows(kinds, noise=noise or 1e-3))
    links_alone, other = Candidate(DATA.y, 1), Candidate(kinds, 1)
    score = judge.against(links_alone)
    expected = judge.agreement(other) if have_a_say else modularity_on(judge.graph, kinds)
    assert score(other) == expected
    assert score(links_alone) == pytest.approx(0.85 * score(Candidate(DATA.y, 1)))
