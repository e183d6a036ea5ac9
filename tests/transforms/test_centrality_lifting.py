import numpy as np
import pytest
import torch
from scipy.sparse.csgraph import shortest_path
from torch_geometric.data import Batch, Data
from torch_geometric.nn import HypergraphConv
from torch_geometric.utils import to_undirected

from neuromap_pyg._kernels.neighborhoods import nearest_sources
from neuromap_pyg.functional import nearest_centers, pagerank
from neuromap_pyg.functional._centrality import MEASURES
from neuromap_pyg.nn import WeightedHypergraphConv
from neuromap_pyg.transforms import CentralityLifting
from tests.graphs import dense_adjacency, random_graph


def example():
    edges = [[0, 0, 0, 0, 1, 1, 2, 2, 2, 2, 3, 5, 5], [1, 2, 4, 7, 2, 4, 3, 4, 5, 7, 6, 6, 7]]
    x = torch.tensor([1.0, 5, 10, 50, 100, 500, 1000, 5000])[:, None]
    return Data(x, to_undirected(torch.tensor(edges)))


def all_pairs_oracle(lengths, scores, ratio, num_nearest, cover, direction):
    distance = shortest_path(
        lengths.T.copy() if direction == "in" else lengths, "FW", direction != "all"
    )
    order = sorted(range(len(scores)), key=lambda node: -round(scores[node], 9))
    centers = order[: int(ratio * (len(scores) - 1)) + 1]
    for node in order if cover else []:
        if np.isinf(distance[node, centers]).all():
            centers.append(node)
    centers.sort()
    members = {}
    for node, row in enumerate(distance[:, centers]):
        nearest = np.argsort(row.round(9), kind="stable")[: 1 if node in centers else num_nearest]
        members |= {(node, int(k)): row[k] for k in nearest if np.isfinite(row[k])}
    return centers, members


def assert_matches(result, centers, members):
    assert result.center_index.tolist() == centers
    found = zip(
        map(tuple, result.hyperedge_index.T.tolist()), result.distance.tolist(), strict=True
    )
    assert dict(found) == pytest.approx(members)


@pytest.mark.parametrize("direction", ["out", "in", "all"])
@pytest.mark.parametrize("kind", ["plain", "weights", "lengths"])
@pytest.mark.parametrize(("num_nearest", "cover"), [(1, True), (2, False), (3, True), (99, True)])
def test_matches_all_pairs_paths(place, monkeypatch, direction, kind, num_nearest, cover):
    monkeypatch.setattr(nearest_sources, "_CHUNK_OFFERS", 150)
    edge_index, eighths = random_graph(num_nearest, 60, 130)
    values = (eighths * 8 % 4 + 1) * (
        3 if kind == "weights" else 0.1
    )  # sums that tie but for noise
    if kind == "plain":
        edge_index = edge_index.unique(dim=1)
    weight = values if kind == "weights" else None
    lengths = (1 / dense_adjacency(edge_index, weight, 60)).nan_to_num(posinf=0).numpy()
    if kind == "lengths":
        for entry in values.argsort(descending=True):
            lengths[tuple(edge_index[:, entry].tolist())] = values[entry]
    scores = pagerank(dense_adjacency(edge_index, weight, 60)).tolist()
    result = nearest_centers(
        edge_index.to(place),
        weight.to(place) if kind == "weights" else None,
        60,
        ratio=0.1,
        num_nearest=num_nearest,
        cover=cover,
        direction=direction,
        edge_length=values.to(place) if kind == "lengths" else None,
    )
    assert_matches(result, *all_pairs_oracle(lengths, scores, 0.1, num_nearest, cover, direction))


def test_matches_all_pairs_paths_on_a_real_graph(real_data):
    links = np.loadtxt(real_data / "lfr" / "overlapping_n150_mu0.3" / "network.dat", dtype=np.int64)
    edge_index = torch.from_numpy(links[:, :2].T - 1)
    matrix = dense_adjacency(edge_index, None, 150)
    expected = all_pairs_oracle(matrix.numpy(), pagerank(matrix).tolist(), 0.05, 2, True, "out")
    assert_matches(nearest_centers(edge_index), *expected)


@pytest.mark.parametrize(
    ("options", "features"),
    [({}, [5106, 1560]), ({"influence": True}, [5106, 1060]), ({"features": "center"}, [1, 10])],
)
def test_worked_example(place, options, features):
    data = CentralityLifting(ratio=0.2, num_nearest=1, **options)(example().to(place))
    assert data.center_index.tolist() == [0, 2]
    assert data.incidence_hyperedges.to_dense().argmax(1).tolist() == [0, 0, 1, 1, 0, 1, 1, 0]
    assert data.x_hyperedges.flatten().tolist() == features
    assert data["x_0"] is data.x


@pytest.mark.parametrize("measure", MEASURES)
def test_equal_scores_go_to_the_lower_ids(place, measure):
    shuffle = torch.randperm(101, generator=torch.Generator().manual_seed(0))
    cycle = to_undirected(torch.stack([shuffle, shuffle.roll(1)])).to(place)
    result = nearest_centers(cycle, ratio=0.29, centrality=measure)
    assert result.center_index.tolist() == list(range(30))


def test_own_scores_and_links_of_weight_zero():
    data = example()
    data.score = -torch.arange(8).roll(3)
    assert CentralityLifting(0.2, centrality="score")(data).center_index.tolist() == [3, 4]
    data.edge_weight = (data.edge_index != 6).all(0).float()
    assert CentralityLifting(0.2, centrality="score")(data).center_index.tolist() == [3, 4, 6]
    with pytest.raises(ValueError, match="unless it names a node attribute"):
        CentralityLifting(centrality="rank")(data)


def test_subgraph_keeps_the_hyperedges_of_its_centres():
    data = CentralityLifting(ratio=0.5, influence=True)(example())
    nodes = torch.tensor([7, 5, 3, 2, 1])
    part = data.subgraph(nodes)
    columns = [data.center_index.tolist().index(node) for node in nodes[part.center_index]]
    assert sorted(columns) == torch.isin(data.center_index, nodes).nonzero()[:, 0].tolist()
    whole = data.incidence_hyperedges.to_dense()
    assert torch.equal(part.incidence_hyperedges.to_dense(), whole[nodes][:, columns])
    assert torch.equal(part.hyperedge_attr, data.hyperedge_attr[columns])


def test_as_many_incidences_as_nodes_are_no_node_attribute():
    data = CentralityLifting(ratio=0.2, num_nearest=1)(example())
    assert data.node_attrs() == ["x"]
    assert data.subgraph(torch.arange(8) != 0).hyperedge_index.tolist() == [[1, 2, 4, 5], [0] * 4]


def test_models_may_assign_to_the_derived_names():
    data = CentralityLifting()(example())
    data.x_0 = data.x * 2
    assert torch.equal(data.x_0, example().x * 2)


def test_own_batching_rules_are_not_lost_silently():
    class Pair(Data):
        def __inc__(self, *args):
            return 0

    with pytest.raises(TypeError, match="derive it from"):
        CentralityLifting()(Pair(**example().to_dict()))


def test_convolutions(device):
    torch.manual_seed(0)
    graphs = [CentralityLifting(ratio, influence=True)(example()) for ratio in (0.2, 0.5)]
    batch = Batch.from_data_list(graphs).to(device)
    x = torch.randn(16, 3, device=device)
    theirs, ours = HypergraphConv(3, 2).to(device), WeightedHypergraphConv(3, 2).to(device)
    torch.nn.init.normal_(theirs.bias)
    ours.load_state_dict(theirs.state_dict())
    torch.testing.assert_close(ours(x, batch.hyperedge_index), theirs(x, batch.hyperedge_index))
    h = torch.block_diag(*(graph.incidence_hyperedges.to_dense() for graph in graphs)).to(device)
    expected = (h / h.sum(1, keepdim=True)) @ (h / h.sum(0)).T @ ours.lin(x) + ours.bias
    torch.testing.assert_close(ours(x, batch.hyperedge_index, batch.incidence_weight), expected)
