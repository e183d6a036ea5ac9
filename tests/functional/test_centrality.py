import math

import pytest
import torch
from torch_geometric.utils import grid, remove_self_loops, to_undirected

from neuromap_pyg._graph.convert import to_graph
from neuromap_pyg._kernels.solvers import lanczos, perron
from neuromap_pyg.functional import ConvergenceError, _centrality, centrality, hits, pagerank
from neuromap_pyg.functional._centrality import MEASURES
from neuromap_pyg.functional._random_walk import visit_rates
from tests.graphs import dense_adjacency, random_graph


def l1(result, expected):
    return float(
        (result.cpu().double() - torch.as_tensor(expected, dtype=torch.float64)).abs().sum()
    )


def on(device, *tensors):
    return [None if tensor is None else tensor.to(device) for tensor in tensors]


def power_limit(matrix, start):
    for _ in range(24):
        matrix = matrix @ matrix
        matrix = matrix / matrix.max()
    return matrix @ start


def hits_oracle(matrix):
    authorities = power_limit(matrix.T @ matrix, matrix.sum(0))
    hubs = matrix @ authorities
    return hubs / hubs.sum(), authorities / authorities.sum()


def path(num_nodes):
    return torch.stack([torch.arange(num_nodes - 1), torch.arange(1, num_nodes)])


def twins():
    """Two copies of one graph, with the ids shuffled."""
    edge_index = random_graph(3, 40, 70)[0]
    shuffle = torch.randperm(80, generator=torch.Generator().manual_seed(0))
    return shuffle[torch.cat([edge_index, edge_index + 40], 1)]


HARD = {
    "star": to_undirected(torch.tensor([[0, 0, 0, 0], [1, 2, 3, 4]])),
    "directed cycle": torch.tensor([[0, 1, 2, 3], [1, 2, 3, 0]]),
    "path": to_undirected(path(150)),
    "grid": remove_self_loops(grid(6, 7)[0])[0],
    "twins": twins(),
    "undirected twins": to_undirected(twins()),
    "random": random_graph(0)[0],
}


@pytest.mark.parametrize("directed", [True, False])
@pytest.mark.parametrize("weighted", [True, False])
@pytest.mark.parametrize("damping", [0, 0.85, 0.99])
def test_pagerank_solves_its_equation(place, directed, weighted, damping):
    edge_index, weight = random_graph(1, directed=directed, weighted=weighted)
    jump = (torch.arange(30) % 3).float()
    matrix = dense_adjacency(edge_index, weight, 30)
    walk = (matrix / matrix.sum(1, keepdim=True)).where(matrix.sum(1, keepdim=True) > 0, jump / 30)
    expected = torch.linalg.solve(torch.eye(30) - damping * walk.T, jump.double())
    *links, jump = on(place, edge_index, weight, jump)
    result = pagerank(*links, 30, damping=damping, personalization=jump)
    assert result.device.type == place.type
    assert result.dtype == (torch.float64 if weighted else torch.float32)
    assert l1(result, expected / expected.sum()) < (1e-7 if weighted else 1e-6)


@pytest.mark.parametrize("directed", [True, False])
def test_visit_rates_gradients(place, directed):
    edge_index, weight = on(place, *random_graph(0, 8, 12, directed=directed))
    target = torch.linspace(0.1, 1, 8, dtype=torch.float64, device=place)

    def rates(weight, target):
        return visit_rates(to_graph(edge_index, weight, 8), target, 0.6, 1e-13)

    inputs = weight.requires_grad_(), target.requires_grad_()
    assert torch.autograd.gradcheck(rates, inputs, fast_mode=True, nondet_tol=1e-10)
    assert torch.autograd.gradcheck(
        lambda w: pagerank(edge_index, w, 8, scale="log"), weight, fast_mode=True, nondet_tol=1e-10
    )


def test_a_wrong_first_guess_does_no_harm(place):
    graph = to_graph(*on(place, *random_graph(2)), 30)
    target = torch.full((30,), 1 / 30, dtype=torch.float64, device=place)
    guessed = visit_rates(graph, target, 0.85, 1e-12, target.cumsum(0))
    torch.testing.assert_close(guessed, visit_rates(graph, target, 0.85, 1e-12), rtol=1e-9, atol=0)


@pytest.mark.parametrize("name", HARD)
def test_hits_reaches_the_limit_from_all_ones(place, name):
    size = int(HARD[name].max()) + 1
    expected = hits_oracle(dense_adjacency(HARD[name], None, size))
    for result, scores in zip(hits(HARD[name].to(place)), expected, strict=True):
        assert l1(result, scores) < 1e-6


@pytest.mark.parametrize("name", HARD)
def test_eigenvector_reaches_the_limit_from_all_ones(place, name):
    size = int(HARD[name].max()) + 1
    matrix = dense_adjacency(HARD[name], None, size)
    expected = power_limit(matrix.T + torch.eye(size), torch.ones(size).double())
    result = centrality(HARD[name].to(place), measure="eigenvector")
    assert l1(result, expected / expected.norm()) < 2e-6


def test_eigenvector_of_an_acyclic_graph_lies_where_the_longest_paths_end(place):
    edge_index = torch.tensor([[0, 1, 0], [1, 2, 3]], device=place)
    assert centrality(edge_index, measure="eigenvector").tolist() == [0, 0, 1, 0]


def test_eigenvector_of_a_long_path():
    expected = torch.sin(torch.arange(1, 10_001).double() * math.pi / 10_001)
    result = centrality(to_undirected(path(10_000)), measure="eigenvector")
    assert l1(result, expected / expected.norm()) < 1e-6 * result.sum()


@pytest.mark.parametrize("tiled_nodes", [0, 60])
def test_large_graphs_take_the_threaded_loop(monkeypatch, tiled_nodes):
    monkeypatch.setattr(lanczos, "_TILED_NODES", tiled_nodes)
    monkeypatch.setattr(lanczos, "_THREADED_ENTRIES", 0)
    edge_index, weight = random_graph(5, 60, 200)
    expected = hits_oracle(dense_adjacency(edge_index, weight, 60))
    assert l1(hits(edge_index, weight, 60).hubs, expected[0]) < 1e-10


def test_degrees(place):
    edge_index, weight = random_graph(0)
    matrix = dense_adjacency(edge_index, weight, 30)
    sums = {"out_degree": matrix.sum(1), "in_degree": matrix.sum(0)}
    for measure, expected in {**sums, "degree": sum(sums.values())}.items():
        assert l1(centrality(*on(place, edge_index, weight), 30, measure=measure), expected) == 0


@pytest.mark.parametrize("measure", MEASURES)
@pytest.mark.parametrize("directed", [True, False])
def test_a_batch_is_scored_graph_by_graph(place, measure, directed):
    first, second = (random_graph(seed, 12, 40, directed=directed)[0] for seed in (0, 1))
    graphs = [(first, 12), (first[:, :0], 1), (second, 12), (first[:, :0], 3)]
    batch = torch.tensor([0] * 12 + [1] + [3] * 12 + [4] * 3)
    edge_index, batch = on(place, torch.cat([first, second + 13], 1), batch)
    for scale in None, "max":
        result = centrality(edge_index, measure=measure, batch=batch, scale=scale)
        alone = [centrality(e.to(place), None, n, measure=measure, scale=scale) for e, n in graphs]
        torch.testing.assert_close(result, torch.cat(alone))


def test_graphs_without_links(place):
    empty = torch.empty(2, 0, dtype=torch.long, device=place)
    for measure in "pagerank", "hub", "authority":
        assert centrality(empty, None, 4, measure=measure).tolist() == [0.25] * 4
    assert all(len(centrality(empty, measure=measure, scale="log")) == 0 for measure in MEASURES)


def test_scales(place):
    star = HARD["star"].to(place)
    expected = {
        "mean": [2.5, 0.625],
        "max": [1, 0.25],
        "log": [math.log(3.5), math.log(1.625)],
        "standard": [2, -0.5],
    }
    for scale, values in expected.items():
        assert centrality(star, measure="degree", scale=scale)[:2].tolist() == pytest.approx(values)
    assert not pagerank(HARD["directed cycle"].to(place), scale="standard").any()


def test_failing_to_converge_is_an_error(monkeypatch):
    monkeypatch.setattr(lanczos, "_MAX_STEPS", 3)
    monkeypatch.setattr(perron, "_POWER_STEPS", 1)
    monkeypatch.setattr(perron, "_NEWTON_STEPS", 1)
    with pytest.raises(ConvergenceError, match="eigenvalues are too close"):
        hits(to_undirected(path(50)))
    cycle = torch.stack([torch.arange(50), (torch.arange(50) - 1) % 50])
    with pytest.raises(ConvergenceError, match="lower the damping"):
        visit_rates(to_graph(cycle), torch.full((50,), torch.nan).double(), 0.85, 1e-6)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"damping": 1}, "damping"),
        ({"scale": "unit"}, "scale must be one of"),
        ({"tolerance": 0}, "tolerance"),
        ({"personalization": torch.zeros(5)}, "positive value"),
        ({"personalization": torch.ones(4)}, "shape"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(ValueError, match=message):
        pagerank(HARD["star"], **options)


def test_against_networkx():
    nx = pytest.importorskip("networkx")
    graph = nx.karate_club_graph()
    matrix = torch.from_numpy(nx.to_numpy_array(graph))
    assert l1(pagerank(matrix), list(nx.pagerank(graph, tol=1e-14, max_iter=999).values())) < 1e-10
    assert l1(hits(matrix).hubs, list(nx.hits(graph)[0].values())) < 1e-7


@pytest.mark.filterwarnings("ignore::RuntimeWarning:igraph", "ignore:.*zero:RuntimeWarning")
@pytest.mark.parametrize("name", ["wiki-vote/Wiki-Vote.txt", "ca-grqc/ca-GrQc.txt"])
def test_against_igraph_on_real_graphs(real_data, name):
    igraph, np = pytest.importorskip("igraph"), pytest.importorskip("numpy")
    links = np.loadtxt(real_data / name, dtype=np.int64)
    edge_index, peer = torch.from_numpy(links.T), igraph.Graph(edges=links.tolist(), directed=True)
    assert l1(pagerank(edge_index), peer.pagerank()) < 1e-6
    authorities = torch.tensor(peer.authority_score(), dtype=torch.float64)
    assert l1(hits(edge_index).authorities, authorities / authorities.sum()) < 1e-6
    scores = centrality(edge_index, measure="eigenvector").double()
    image = torch.zeros_like(scores).index_add(0, edge_index[1], scores[edge_index[0]])
    assert l1(image / image.norm(), scores) < 1e-5


@pytest.mark.parametrize("seed", range(6))
def test_eigenvector_of_acyclic_graphs_beside_a_cycle(seed, place):
    edge_index, weight = random_graph(seed)
    forward = edge_index[0] < edge_index[1]
    edge_index, weight = edge_index[:, forward], weight[forward].double()
    edge_index = torch.cat([edge_index, edge_index[:, :1].flip(0)], 1)  # a cycle, but of weight 0
    weight = torch.cat([weight, torch.zeros(1)])
    matrix = torch.as_tensor(dense_adjacency(edge_index, weight, 30)).double()
    expected = torch.ones(30).double()
    while (image := matrix.T @ expected).any():
        expected = image
    edge_index = torch.cat([edge_index, torch.tensor([[30, 31], [31, 30]])], 1)
    weight, batch = torch.cat([weight, torch.ones(2)]), (torch.arange(32) >= 30).long()
    edge_index, weight, batch = on(place, edge_index, weight, batch)
    result = centrality(edge_index, weight, measure="eigenvector", batch=batch)
    assert l1(result[:30], expected / expected.norm()) < 1e-10
    assert l1(result[30:], [0.5**0.5] * 2) < 1e-10


def test_eigenvector_of_a_long_directed_path():
    assert centrality(path(60_000), measure="eigenvector").nonzero().tolist() == [[59_999]]


def test_eigenvector_of_a_large_grid(monkeypatch):
    monkeypatch.setattr(lanczos, "_MAX_STEPS", 1500)
    monkeypatch.delattr(_centrality, "_by_components")  # Lanczos alone must get there
    side = torch.sin(torch.arange(1, 413).double() * math.pi / 413)
    ids = torch.arange(412**2).view(412, 412)
    links = [torch.stack([part[:-1].flatten(), part[1:].flatten()]) for part in (ids, ids.T)]
    result = centrality(to_undirected(torch.cat(links, 1)), measure="eigenvector")
    assert l1(result, side.outer(side).flatten() / side.dot(side)) < 1e-6 * result.sum()


@pytest.mark.parametrize("measure", ["hub", "authority", "eigenvector"])
@pytest.mark.parametrize("factor", [1e-200, 1e200])
def test_the_scale_of_the_weights_does_not_matter(place, measure, factor):
    edge_index, weight = on(place, *random_graph(0))
    weight, batch = weight.double(), torch.arange(60, device=place) // 30
    expected = centrality(edge_index, weight, 30, measure=measure).cpu()
    assert l1(centrality(edge_index, weight * factor, 30, measure=measure), expected) < 1e-10
    both = torch.cat([edge_index, edge_index + 30], 1), torch.cat([weight, weight * factor])
    assert l1(centrality(*both, batch=batch, measure=measure), expected.repeat(2)) < 1e-10


def test_eigenvector_of_a_defective_eigenvalue():
    links = pytest.importorskip("networkx").gnm_random_graph(60, 80, seed=5, directed=True).edges
    edge_index = torch.tensor(list(links)).T
    power = torch.eye(60).double() + dense_adjacency(edge_index, None, 60).T
    for _ in range(30):
        power = power @ power / power.max() ** 2
    expected = torch.nn.functional.normalize(power.sum(1), dim=0).float()
    scores = centrality(edge_index, num_nodes=60, measure="eigenvector")
    torch.testing.assert_close(scores, expected, atol=1e-6, rtol=0)


def test_inside_a_compiled_function_and_with_arrays_for_tensors():
    edge_index = torch.tensor([[0, 0], [1, 2]])
    hubs = torch.compile(lambda: hits(edge_index)[0] * 2, backend="eager")()
    assert hubs.tolist() == [2, 0, 0]
    with pytest.raises(TypeError, match="edge_weight must be a torch tensor"):
        pagerank(edge_index, [1.0, 2.0])
