"""The paths that only graphs of over 65,536 nodes take, beside SciPy."""

import numpy as np
import pytest
import scipy.sparse
import torch
from scipy.sparse.csgraph import dijkstra

from neuromap_pyg._kernels.solvers.tiled_matrix import TiledMatrix
from neuromap_pyg.functional import nearest_centers, similar_pairs, similarity

N = 140_000


@pytest.fixture(scope="module")
def matrix():
    """Symmetric and without loops, with many triangles, a hub and empty rows."""
    rng = np.random.default_rng(0)
    row = rng.integers(20, N - 20, 2 * N)
    col = row + rng.integers(1, 5, 2 * N)
    row[:300] = 0
    ids = rng.permutation(N)
    links = scipy.sparse.csr_array((np.ones(2 * N), (ids[row], ids[col])), (N, N))
    return ((links + links.T) > 0).astype(np.float64)


def edge_index_of(matrix):
    return torch.from_numpy(np.stack(matrix.nonzero())).long()


@pytest.mark.parametrize("weighted", [False, True])
def test_a_tiled_product(matrix, weighted):
    rng, matrix = np.random.default_rng(1), scipy.sparse.triu(matrix, format="csr")
    weight = rng.random(matrix.nnz if weighted else 1)
    matrix.data[:] = weight
    vector, out = rng.random(N), np.full(N, np.nan)
    TiledMatrix(matrix.indptr.astype(np.int64), matrix.indices, weight).multiply(vector, out)
    np.testing.assert_allclose(out, matrix @ vector, rtol=1e-13)


def test_common_neighbors_of_links_and_of_two_hop_pairs(matrix):
    edge_index, shared = edge_index_of(matrix), matrix @ matrix
    found = similarity(edge_index, num_nodes=N, metric="common_neighbors")
    np.testing.assert_array_equal(found, shared[tuple(edge_index.numpy())])
    pairs, counts = similar_pairs(edge_index, num_nodes=N, metric="common_neighbors", linked=True)
    found = scipy.sparse.csr_array((counts.numpy(), tuple(pairs.numpy())), (N, N))
    assert (found != scipy.sparse.triu(shared, 1)).nnz == 0


def test_distances_to_the_nearest_center(matrix):
    found = nearest_centers(edge_index_of(matrix), num_nodes=N, ratio=0.001, num_nearest=1)
    expected = dijkstra(matrix, indices=found.center_index.numpy(), min_only=True)
    assert found.hyperedge_index.size(1) == N
    np.testing.assert_array_equal(found.distance, expected[found.hyperedge_index[0].numpy()])
