import math
from itertools import combinations

import pytest
import torch
from torch_geometric.datasets import KarateClub

from neuromap_pyg._kernels.neighborhoods import two_hop
from neuromap_pyg.functional import similar_pairs, similarity, two_hop_pairs
from neuromap_pyg.functional._similarity import METRICS
from tests.graphs import dense_adjacency, random_graph

CASES = [(metric, False) for metric in METRICS] + [(metric, True) for metric in list(METRICS)[:5]]


def neighbor_weights(edge_index, weight, size, neighbors):
    matrix = dense_adjacency(edge_index, weight, size).fill_diagonal_(0)
    matrix = {"out": matrix, "in": matrix.T, "all": matrix.maximum(matrix.T)}[neighbors]
    rows = (matrix.sign() if weight is None else matrix).tolist()
    return [{node: value for node, value in enumerate(row) if value} for row in rows]


def oracle(sets, metric, u, v):
    def ratio(top, bottom):
        return top / bottom if bottom else 0.0

    a, b = sets[u], sets[v]
    both = sorted(a.keys() & b.keys())
    shared, sizes = sum(min(a[k], b[k]) for k in both), (sum(a.values()), sum(b.values()))
    norms = math.hypot(*a.values()) * math.hypot(*b.values())
    return {
        "jaccard": ratio(shared, sum(sizes) - shared),
        "overlap": ratio(shared, min(sizes)),
        "sorensen": ratio(2 * shared, sum(sizes)),
        "cosine": ratio(sum(a[k] * b[k] for k in both), norms),
        "common_neighbors": shared,
        "adamic_adar": sum(ratio(1, math.log(len(sets[k]) or 1)) for k in both),
        "resource_allocation": sum(ratio(1, len(sets[k])) for k in both),
    }[metric]


@pytest.mark.parametrize(("metric", "weighted"), CASES)
@pytest.mark.parametrize("neighbors", ["all", "out", "in"])
def test_matches_set_arithmetic(place, metric, weighted, neighbors):
    edge_index, weight = random_graph(0, 16, 60, weighted=weighted)
    sets = neighbor_weights(edge_index, weight, 16, neighbors)
    links = edge_index.to(place), weight.to(place) if weighted else None, 16
    everything = torch.cartesian_prod(torch.arange(16), torch.arange(16)).T
    for pairs, given in (edge_index, None), (everything, everything.to(place)):
        result = similarity(*links, metric=metric, pairs=given, neighbors=neighbors)
        expected = [oracle(sets, metric, u, v) for u, v in pairs.T.tolist()]
        assert result.tolist() == pytest.approx(expected)
        assert result.dtype == (torch.float64 if weighted else torch.float32)


@pytest.mark.parametrize(("metric", "weighted"), CASES)
@pytest.mark.parametrize(
    ("neighbors", "top_k", "threshold", "linked"),
    [("all", 2, None, False), ("out", None, 0.2501, False), ("in", 1, 0.1001, True)],
)
def test_similar_pairs(place, monkeypatch, metric, weighted, neighbors, top_k, threshold, linked):
    monkeypatch.setattr(two_hop, "_CHUNK_PATHS", 200)
    edge_index, weight = random_graph(1, 20, 50, weighted=weighted)
    sets, adjacent = (neighbor_weights(edge_index, weight, 20, way) for way in (neighbors, "all"))
    expected = {}
    for u in range(20):
        others = [v for v in range(20) if v != u and (linked or v not in adjacent[u])]
        scores = {v: oracle(sets, metric, u, v) for v in others}
        kept = [v for v in others if scores[v] > (threshold or 0)]
        for v in sorted(kept, key=lambda v: -round(scores[v], 9))[:top_k]:
            expected[min(u, v), max(u, v)] = scores[v]
    pairs, scores = similar_pairs(
        edge_index.to(place),
        weight.to(place) if weighted else None,
        20,
        metric=metric,
        top_k=top_k,
        threshold=threshold,
        neighbors=neighbors,
        linked=linked,
    )
    assert list(map(tuple, pairs.T.tolist())) == sorted(expected)
    assert scores.tolist() == pytest.approx([expected[pair] for pair in sorted(expected)])


@pytest.mark.parametrize("num_links", [0, 150])
def test_two_hop_pairs(place, num_links):
    edge_index = random_graph(2, 60, 150)[0][:, :num_links]
    sets = neighbor_weights(edge_index, None, 60, "all")
    expected = [[u, v] for u, v in combinations(range(60), 2) if sets[u].keys() & sets[v].keys()]
    result = two_hop_pairs(edge_index.to(place), 60)
    assert result.dtype == torch.int64
    assert result.T.tolist() == expected


def test_karate_club_in_every_form():
    edge_index, pair = KarateClub()[0].edge_index, torch.tensor([[32], [33]])
    dense = dense_adjacency(edge_index, None, 34)
    for adj in edge_index, edge_index.int(), dense, dense.to_sparse(), dense.to_sparse_csr():
        assert similarity(adj, pairs=pair).item() == pytest.approx(10 / 19)
        assert similarity(adj, pairs=pair, metric="overlap").item() == pytest.approx(10 / 12)
        by_edge = similarity(adj, metric="adamic_adar").float()
        torch.testing.assert_close(by_edge, similarity(edge_index, metric="adamic_adar"))


def test_a_result_beyond_memory_is_refused():
    leaves = torch.arange(1, 400_001)
    with pytest.raises(MemoryError, match=r"about \d\d,\d{3},\d{3},\d{3} two-hop pairs .* GB"):
        two_hop_pairs(torch.stack([torch.zeros_like(leaves), leaves]))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"metric": "dice"}, "metric must be one of"),
        ({"neighbors": "both"}, "neighbors must be one of"),
        ({"pairs": torch.tensor([[0], [9]])}, "pairs holds node id 9"),
        ({"metric": "adamic_adar", "edge_weight": torch.ones(1)}, "no weighted form"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(ValueError, match=message):
        similarity(torch.tensor([[0], [1]]), **options)


def test_against_igraph_and_networkx_on_a_real_graph(real_data):
    igraph, nx, np = map(pytest.importorskip, ["igraph", "networkx", "numpy"])
    links = np.loadtxt(real_data / "facebook-ego" / "facebook_combined.txt", dtype=np.int64)
    edge_index, some = torch.from_numpy(links.T), links[::2000].tolist()
    expected = igraph.Graph(edges=links.tolist()).similarity_jaccard(pairs=some, loops=False)
    assert similarity(edge_index)[::2000].tolist() == pytest.approx(expected)
    expected = [score for *_, score in nx.adamic_adar_index(nx.Graph(links.tolist()), some)]
    assert similarity(edge_index, metric="adamic_adar")[::2000].tolist() == pytest.approx(expected)


@pytest.mark.parametrize("factor", [1e-200, 1e200])
def test_cosine_ignores_the_scale_of_the_weights(place, factor):
    edge_index, weight = (part.to(place) for part in random_graph(0))
    expected = similarity(edge_index, weight.double(), metric="cosine")
    result = similarity(edge_index, weight.double() * factor, metric="cosine")
    torch.testing.assert_close(result, expected)
