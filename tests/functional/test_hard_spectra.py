"""Eigenvector centrality and HITS where the gap is tiny, tied, or the matrix far from symmetric."""

import networkx as nx
import numpy as np
import pytest
import scipy.sparse as sp
import torch
from numpy.testing import assert_allclose
from scipy.optimize import brentq
from scipy.sparse.csgraph import connected_components

from neuromap_pyg._kernels.solvers import lanczos, perron, power_limit
from neuromap_pyg.functional import centrality, hits


def path(size):
    return sp.eye_array(size, k=1).tocsr()


def link(size, source, target):
    return sp.csr_array(([1.0], ([source], [target])), shape=(size, size))


def ring(size):
    return path(size) + link(size, size - 1, 0)


def ring_with_chord(size):
    return ring(size) + link(size, 0, size // 2)


def random_links(size, degree, seed):
    return sp.random_array((size, size), density=degree / size, random_state=seed).tocsr()


def chain(*parts):
    """The last node of each part links to the first node of the next."""
    starts = np.cumsum([part.shape[0] for part in parts])
    joints = [link(starts[-1], start - 1, start) for start in starts[:-1]]
    return sum(joints, sp.csr_array(sp.block_diag(parts)))


def shuffled(matrix):
    order = np.random.default_rng(0).permutation(matrix.shape[0])
    return sp.csr_array(matrix)[order][:, order], order


def eigenvector(matrix, **options):
    matrix, order = shuffled(matrix)
    entries = matrix.tocoo()
    edge_index, weight = torch.tensor(np.stack(entries.coords)), torch.tensor(entries.data)
    scores = centrality(edge_index, weight, len(order), measure="eigenvector", **options)
    return scores.numpy()[order.argsort()]


def unit(vector):
    return vector / np.linalg.norm(vector)


def squared_power_limit(matrix):
    """(I + Aᵀ)ᵏ 1 for k = 2³², which is within about N / k of the limit."""
    power = np.eye(matrix.shape[0]) + matrix.toarray().T
    for _ in range(32):
        power = power @ power
        power /= power.max()
    return unit(power.sum(1))


@pytest.mark.parametrize("size", [60, 300, 20_000])
def test_ring_with_a_chord(size):
    # The two cycles have lengths `size` and `size − size // 2 + 1`.
    half, node = size // 2, np.arange(size)
    rate = brentq(
        lambda r: np.exp(-r * size) + np.exp(-r * (size - half + 1)) - 1, 0, 1, xtol=1e-20
    )
    expected = np.exp(-rate * node) + (node >= half) * np.exp(-rate * (node - half + 1))
    assert_allclose(eigenvector(ring_with_chord(size)), unit(expected), rtol=1e-9)


@pytest.mark.parametrize("factor", [1, 1e-200, 1e200])
def test_scores_that_span_more_than_float64(factor):
    weight = np.where(np.arange(4000) < 2000, 2, 0.5)
    expected = np.exp2(-abs(np.arange(4000.0) - 2000))
    result = eigenvector(sp.diags_array(weight * factor) @ ring(4000))
    assert_allclose(result, unit(expected), atol=1e-11)


def test_a_path_with_a_drift():
    node = np.arange(1, 501)
    expected = np.sin(node * np.pi / 501) * 2.0 ** (node / 2)
    assert_allclose(eigenvector(2 * path(500) + path(500).T), unit(expected), atol=1e-11)


def test_a_long_undirected_path():
    expected = np.sin(np.arange(1, 30_001) * np.pi / 30_001)
    assert_allclose(eigenvector(path(30_000) + path(30_000).T), unit(expected), atol=1e-8)


def test_a_large_acyclic_grid_has_one_end():
    grid = sp.kron(path(300), sp.eye_array(300)) + sp.kron(sp.eye_array(300), path(300))
    grid = sp.csr_array(grid)
    grid.eliminate_zeros()
    assert eigenvector(1e-3 * grid).nonzero()[0].tolist() == [300**2 - 1]


REDUCIBLE = {
    "equal cycles in a row": chain(ring(2), ring(3), path(3), ring(2), path(2)),
    "a heavy path after a cycle": chain(ring(2), 2 * path(100)),
    "a slightly weaker ring downstream": chain(ring_with_chord(140), ring_with_chord(142)),
    "a slightly stronger ring downstream": chain(ring_with_chord(142), ring_with_chord(140)),
    "ties with unequal inflow": sp.block_diag(
        [chain(path(4), ring_with_chord(9)), chain(3 * path(2), ring_with_chord(9).T, path(3))]
    ),
    "a clique beside a larger, weaker part": chain(random_links(200, 6, 0), np.ones((5, 5))),
    "period three": sp.kron(ring(3), random_links(70, 5, 1), format="csr"),
    "two random parts": chain(random_links(150, 6, 2), random_links(150, 6, 3)),
}


@pytest.mark.parametrize("name", REDUCIBLE)
def test_the_limit_of_power_iteration(name):
    assert_allclose(eigenvector(REDUCIBLE[name]), squared_power_limit(REDUCIBLE[name]), atol=1e-6)


def test_a_batch_of_all_of_them():
    sizes = torch.tensor([matrix.shape[0] for matrix in REDUCIBLE.values()])
    matrix = sp.block_diag(list(REDUCIBLE.values()))
    result = centrality(matrix, measure="eigenvector", batch=torch.repeat_interleave(sizes))
    assert_allclose(result, np.concatenate(list(map(eigenvector, REDUCIBLE.values()))), atol=1e-9)


def test_many_small_graphs():
    for seed in range(60):
        matrix = sp.csr_array(nx.to_scipy_sparse_array(nx.gnm_random_graph(12, 15, seed, True)))
        assert_allclose(eigenvector(1.0 * matrix), squared_power_limit(matrix), atol=1e-6)


def test_graphs_too_wide_to_factorise(monkeypatch):
    monkeypatch.setattr(perron, "_MAX_FACTOR_WORK", 0)
    monkeypatch.setattr(perron, "_QUICK_RESTARTS", 1)
    monkeypatch.setattr(power_limit, "_MAX_SWEEPS", 1)
    part = random_links(200, 4, 0) + ring(200)
    matrix = chain(part, 0.99 * part)
    assert_allclose(eigenvector(matrix), squared_power_limit(matrix), atol=1e-6)


def hits_limit(matrix):
    """The in-strengths, projected on the leading eigenvectors of the largest parts of AᵀA."""
    square, start = sp.csr_array(matrix.T @ matrix), matrix.sum(0)
    label = connected_components(square)[1]
    limit, value = np.zeros(len(label)), np.zeros(len(label))
    for part in np.argsort(-np.bincount(label))[:8]:
        nodes = np.flatnonzero(label == part)
        values, vectors = np.linalg.eigh(square[nodes][:, nodes].toarray())
        limit[nodes], value[nodes] = vectors[:, -1] * (vectors[:, -1] @ start[nodes]), values[-1]
    limit[value < value.max() * (1 - 1e-12)] = 0
    return limit / limit.sum()


@pytest.mark.parametrize("side", [30, 65, 100])
def test_hits_of_a_directed_grid(side):
    grid = sp.kron(path(side), sp.eye_array(side)) + sp.kron(sp.eye_array(side), path(side))
    grid = shuffled(grid)[0]
    grid.eliminate_zeros()
    hubs, authorities = hits(grid)
    expected = hits_limit(grid)
    assert abs(authorities.numpy() - expected).sum() < 1e-6
    assert abs(hubs.numpy() - grid @ expected / (grid @ expected).sum()).sum() < 1e-6


def test_hits_by_components_weighs_ties_as_the_iteration_does(monkeypatch):
    monkeypatch.setattr(lanczos, "leading_vector", lambda *_: None)
    edge_index = torch.tensor([[0, 0, 0, 0, 5, 6, 7, 8], [1, 2, 3, 4, 9, 9, 9, 9]])
    result = hits(edge_index, batch=torch.tensor([0] * 10 + [1] * 2)).authorities
    assert (8 * result).tolist() == pytest.approx([0, 1, 1, 1, 1, 0, 0, 0, 0, 4, 4, 4])
