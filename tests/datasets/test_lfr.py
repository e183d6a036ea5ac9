import numpy as np
import pytest
import torch
from scipy.stats import ks_2samp
from torch_geometric.loader import DataLoader

from neuromap_pyg.datasets import LFRDataset, lfr_graph


def crosses(edge_index, memberships):
    """Whether the ends of each link have no community in common."""
    first, second = memberships.reshape(len(memberships), -1)[edge_index]
    return ~((first[:, :, None] == second[:, None]) & (first[:, :, None] >= 0)).any(2).any(1)


def assert_as_promised(data, num_nodes, avg_degree, max_degree, mu, directed):
    source, target = data.edge_index
    keys = source * num_nodes + target
    assert data.num_nodes == len(data.y) == num_nodes
    assert (source != target).all()
    assert (keys.diff() > 0).all()
    assert directed or torch.equal(keys, (target * num_nodes + source).sort().values)
    assert len(keys) / num_nodes == pytest.approx(avg_degree, rel=0.05)
    assert target.bincount().max() <= max_degree
    mixing = crosses(data.edge_index, data.get("memberships", data.y)).double().mean()
    assert abs(mixing - mu) <= max(0.01, (2 - directed) / len(keys)) + 1e-12
    assert data.y.bincount().min() > 0 or "memberships" in data


@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize("avg_degree", [7, 14])
@pytest.mark.parametrize("mu", [0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 1])
def test_the_papers_grid(mu, avg_degree, directed):
    for seed in range(2):
        data = lfr_graph(1000, avg_degree, 63, mu, directed=directed, seed=seed)
        assert_as_promised(data, 1000, avg_degree, 63, mu, directed)
        assert data.is_directed() == directed
        assert not data.has_isolated_nodes()


def test_any_parameters_give_a_graph_as_promised_or_an_error():
    rng, made = np.random.default_rng(0), 0
    for seed in range(60):
        num_nodes = int(rng.integers(2, 150))
        max_degree = int(rng.integers(1, max(num_nodes // rng.choice([1, 5, 10]), 2)))
        request = num_nodes, rng.uniform(1, max_degree), max_degree, rng.random()
        directed = seed % 2 == 1
        try:
            data = lfr_graph(*request, directed=directed, seed=seed)
        except ValueError as error:
            if "no simple graph" not in str(error) and "mean of at least" not in str(error):
                raise
        else:
            assert_as_promised(data, *request, directed)
            made += 1
    assert made >= 40


def test_the_seed_decides_the_graph_and_ids_reveal_nothing():
    first, again, other = (lfr_graph(500, 10, 30, 0.2, seed=seed) for seed in (1, 1, 2))
    assert torch.equal(first.edge_index, again.edge_index)
    assert torch.equal(first.y, again.y)
    assert not torch.equal(first.y, other.y)
    assert (first.y.diff() == 0).double().mean() < 0.15


@pytest.mark.parametrize("exponent", [1, 2, 3])
def test_degrees_follow_their_power_law(exponent):
    data = lfr_graph(20_000, 20, 60, 0.4, degree_exponent=exponent)
    counts = data.edge_index[1].bincount().bincount()[20:55].double()
    slope = np.polyfit(np.log(np.arange(20, 55)), counts.log(), 1)[0]
    assert slope == pytest.approx(-exponent, abs=0.1)


def test_community_sizes_follow_their_power_law():
    data = lfr_graph(40_000, 5, 10, 0.4, min_community=10, max_community=80, size_exponent=2)
    sizes = data.y.bincount()
    assert (sizes.min(), sizes.max()) == (10, pytest.approx(79, abs=1))
    expected = (1 / 9.5 - 1 / 20.5) / (1 / 9.5 - 1 / 80.5)
    assert (sizes <= 20).double().mean() == pytest.approx(expected, abs=0.04)


@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize("count", [2, 4])
def test_overlapping_nodes_are_in_distinct_communities(count, directed):
    data = lfr_graph(600, 16, 40, 0.2, directed=directed, num_overlapping=90, num_memberships=count)
    assert_as_promised(data, 600, 16, 40, 0.2, directed)
    distinct = [len(set(row) - {-1}) for row in data.memberships.tolist()]
    assert sorted(distinct) == [1] * 510 + [count] * 90
    assert torch.equal(data.y, data.memberships[:, 0])


@pytest.mark.parametrize(
    ("request_", "options", "cause"),
    [
        ((100, 30, 20, 0.1), {}, "avg_degree <= max_degree"),
        ((100, 10, 100, 0.1), {}, "max_degree < num_nodes"),
        ((100, 10, 20, 1.5), {}, "from 0 to 1"),
        ((100, 10, 20, float("nan")), {}, "from 0 to 1"),
        ((1000, 2, 500, 0.1), {}, "mean of at least"),
        ((100, 10, 20, 0.1), {"max_community": 5}, "do not fit"),
        ((100, 10, 20, 0.1), {"min_community": 40, "max_community": 45}, "cannot add up"),
        ((100, 10, 20, 0.5), {"min_community": 100}, "no simple graph"),
        ((60, 20, 30, 0.1), {"num_overlapping": 1, "num_memberships": 9}, "too few communities"),
        ((100, 10, 20, 0.1), {"degree_exponent": -2}, "from 0 to 10"),
        ((10**9, 10, 20, 0.1), {}, "must be below"),
    ],
)
def test_impossible_parameters_are_named(request_, options, cause):
    with pytest.raises(ValueError, match=cause):
        lfr_graph(*request_, **options)


def test_the_data_set_holds_seeded_graphs_for_each_mixing():
    dataset = LFRDataset(200, 8, 20, [0.1, 0.4], num_graphs=2, seed=5, directed=True)
    assert [graph.mu.item() for graph in dataset] == [0.1, 0.1, 0.4, 0.4]
    expected = lfr_graph(200, 8, 20, 0.4, directed=True, seed=6)
    assert torch.equal(dataset[3].edge_index, expected.edge_index)
    assert next(iter(DataLoader(dataset, batch_size=4))).num_nodes == 800


def statistics(edge_index, y):
    nx = pytest.importorskip("networkx")
    graph = nx.Graph(edge_index.T.tolist())
    degree = edge_index[1].bincount()
    mixing = edge_index[1].bincount(crosses(edge_index, y).double()) / degree
    return degree, edge_index[0].bincount().numpy(), mixing.numpy(), nx.transitivity(graph)


@pytest.mark.parametrize(
    ("name", "mu", "size_exponent"),
    [("undirected_n1000_mu0.3", 0.3, 1), ("directed_n1000", 0.1, 3)],
)
def test_statistics_match_the_original_generators(real_data, name, mu, size_exponent):
    edge_index, y = (
        torch.from_numpy(np.loadtxt(real_data / "lfr" / name / file, dtype=np.int64)).T - 1
        for file in ("network.dat", "community.dat")
    )
    degree, out_degree, mixing, transitivity = statistics(edge_index, y[1])
    low, high = map(int, y[1].bincount().aminmax())
    options = {"directed": name.startswith("directed"), "min_community": low, "max_community": high}
    options["size_exponent"] = size_exponent  # not recorded; this gives as many communities
    data = lfr_graph(1000, edge_index.size(1) / 1000, int(degree.max()), mu, **options)
    ours = statistics(data.edge_index, data.y)
    assert ks_2samp(ours[0], degree).statistic < 0.08
    assert ours[1].std() == pytest.approx(out_degree.std(), rel=0.35)
    assert ours[2].std() == pytest.approx(mixing.std(), abs=0.015)
    assert ours[3] == pytest.approx(transitivity, rel=0.15)
