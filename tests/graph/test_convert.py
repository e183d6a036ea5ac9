import numpy as np
import pytest
import scipy.sparse
import torch
from torch_geometric.data import Data

from neuromap_pyg._graph.convert import to_single_graph
from neuromap_pyg.clustering import MapEquationSearch

MATRIX = np.array([[0, 2, 0], [0, 0, 1], [3, 0, 0]])


def dense(data):
    return to_single_graph(data).outgoing.to_scipy().toarray()


@pytest.mark.parametrize("dtype", [np.uint8, np.int64, np.float32, bool])
def test_matrices_of_any_real_type(dtype):
    matrix = MATRIX.astype(dtype)
    for form in (matrix, scipy.sparse.csc_matrix(matrix), scipy.sparse.lil_array(matrix)):
        assert (dense(form) == matrix).all()


def test_two_rows_of_integers_are_an_edge_index():
    assert (dense(np.array([[0, 1], [1, 2]])[::-1]) == [[0, 0, 0], [1, 0, 0], [0, 1, 0]]).all()


def test_adj_t_is_the_transpose():
    adj_t = torch.tensor(MATRIX.T.copy()).float().to_sparse_csr()
    assert (dense(Data(adj_t=adj_t, num_nodes=3)) == MATRIX).all()


def test_networkx_nodes_keep_their_order_and_parallel_edges_add_up():
    networkx = pytest.importorskip("networkx")
    graph = networkx.MultiGraph([("z", "a"), ("z", "a", {"weight": 2.5})])
    graph.add_node("m")
    assert (dense(graph) == [[0, 3.5, 0], [3.5, 0, 0], [0, 0, 0]]).all()
    with pytest.raises(ValueError, match="no nodes"):
        MapEquationSearch().fit(networkx.Graph())


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (scipy.sparse.eye(2, 3), "square"),
        (MATRIX * 1j, "real"),
        (Data(x=torch.ones(3, 2)), "edge_index"),
        (Data(x=torch.ones(2, 2), edge_index=torch.tensor([[0], [1]]), num_nodes=3), "x must"),
    ],
)
def test_bad_input(data, message):
    with pytest.raises(ValueError, match=message):
        MapEquationSearch().fit(data)
