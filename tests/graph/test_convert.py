import networkx
import numpy as np
import pytest
import scipy.sparse
import torch
from torch_geometric import EdgeIndex
from torch_geometric.data import Data
from torch_geometric.transforms import ToSparseTensor
from torch_geometric.utils import from_networkx

from neuromap_pyg import Neuromap, functional, metrics, nn
from neuromap_pyg._graph.convert import to_single_graph
from neuromap_pyg.clustering import MapEquationSearch
from neuromap_pyg.transforms import AddPageRank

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
        (Data(pos=torch.ones(3, 2)), "edge_index"),
        (Data(x=torch.ones(2, 2), edge_index=torch.tensor([[0], [1]]), num_nodes=3), "x must"),
    ],
)
def test_bad_input(data, message):
    with pytest.raises(ValueError, match=message):
        MapEquationSearch().fit(data)


def forms_of(matrix):
    """One directed, weighted graph in every form, as the arguments `adj` and `edge_weight`."""
    dense_matrix = torch.tensor(matrix)
    edge_index = dense_matrix.nonzero().T
    weight, size = dense_matrix[tuple(edge_index)], len(matrix)
    return {
        "edge_index": (edge_index, weight),
        "weights [E, 1]": (edge_index, weight[:, None]),
        "Data": (Data(edge_index=edge_index, edge_weight=weight, num_nodes=size), None),
        "Data [E, 1]": (Data(edge_index=edge_index, edge_weight=weight[:, None]), None),
        "Data and weights": (Data(edge_index=edge_index, num_nodes=size), weight),
        "Data.adj_t": (Data(adj_t=dense_matrix.T.to_sparse_csr(), num_nodes=size), None),
        "dense": (dense_matrix, None),
        "COO": (dense_matrix.to_sparse(), None),
        "NumPy": (matrix, None),
        "SciPy": (scipy.sparse.csr_matrix(matrix), None),
        "NetworkX": (networkx.from_numpy_array(matrix, create_using=networkx.DiGraph), None),
    }


RNG = np.random.default_rng(0)
WEIGHTED = RNG.random((12, 12)) * (RNG.random((12, 12)) < 0.4) * (1 - np.eye(12))
LABELS = torch.arange(12) % 3
X, S = torch.tensor(RNG.random((12, 4))), torch.tensor(RNG.random((12, 3))).softmax(1)
ENCODER, POOLING = nn.Encoder("gcn", 4, 8, 3).double().eval(), nn.CommunityPooling(4, 3).double()
CALLERS = {
    "compute_flow": lambda *graph: functional.compute_flow(*graph).node_flow,
    "pagerank": functional.pagerank,
    "similarity": functional.similarity,
    "fixed loss": lambda *graph: nn.MapEquationLoss(*graph)(S),
    "pooling": lambda *graph: nn.MapEquationPooling()(X, S, *graph).adj,
    "CommunityPooling": lambda *graph: POOLING(X, *graph).s,
    "Encoder": lambda *graph: ENCODER(X, *graph),
    "modularity": lambda adj, weight: metrics.modularity(adj, LABELS, weight),
}


@pytest.mark.parametrize("form", forms_of(WEIGHTED))
def test_every_caller_takes_every_form(form):
    forms = forms_of(WEIGHTED)
    for name, call in CALLERS.items():
        if (name, form) == ("Encoder", "COO"):  # it reads that as adj_t, as PyG's layers do
            continue
        torch.testing.assert_close(call(*forms[form]), call(*forms["edge_index"]), msg=name)
    adj, weight = forms[form]
    if weight is None:
        assert (dense(adj) == WEIGHTED).all()
        assert MapEquationSearch().fit(adj).codelength_ == pytest.approx(
            MapEquationSearch().fit(WEIGHTED).codelength_
        )


def four_groups():
    """A complete graph whose groups show in the weights alone."""
    graph = networkx.complete_graph(40)
    weights = {(u, v): 100 if u // 10 == v // 10 else 1 for u, v in graph.edges}
    networkx.set_edge_attributes(graph, weights, "weight")
    return graph


def test_weights_are_edge_weight_else_weight_else_a_flat_float_edge_attr():
    graph = four_groups()
    data, expected = from_networkx(graph), networkx.to_numpy_array(graph)
    assert metrics.ami(torch.arange(40) // 10, Neuromap().fit_predict(data)) == 1
    data.edge_attr = 3.0 * data.weight
    assert (dense(data) == expected).all()
    data.edge_weight = 2 * data.weight
    assert (dense(data) == 2 * expected).all()
    del data.edge_weight, data.weight
    assert (dense(data) == 3 * expected).all()
    ranks = torch.tensor(list(networkx.pagerank(graph).values()))
    torch.testing.assert_close(AddPageRank()(data).pagerank, ranks)
    data.edge_attr[0] = -1
    with pytest.raises(ValueError, match="edge_attr must be non-negative"):
        dense(data)


@pytest.mark.parametrize(
    "other",
    [
        {"weight": torch.rand(4)},  # of the nodes
        {"weight": 18.02},
        {"edge_attr": torch.tensor([2, 3, 4])},  # kinds of link
        {"edge_attr": torch.rand(3, 2)},
    ],
)
def test_other_attributes_are_no_weights(other):
    data = Data(edge_index=torch.tensor([[0, 1, 2], [1, 2, 3]]), num_nodes=4, **other)
    assert (dense(data) == np.eye(4, k=1)).all()


def test_a_lone_column_of_edge_attr_is_refused_with_both_ways_out():
    data = from_networkx(four_groups(), group_edge_attrs=["weight"])
    data.edge_attr = data.edge_attr.float()
    for call in (Neuromap().fit, lambda data: metrics.modularity(data, torch.arange(40))):
        with pytest.raises(ValueError, match=r"edge_weight = data.edge_attr.* del data.edge_attr"):
            call(data)
    data.edge_weight = data.edge_attr[:, 0]
    assert dense(data).max() == 100


def test_weights_left_beside_adj_t_are_refused():
    data = from_networkx(four_groups())
    with pytest.raises(ValueError, match="attr='weight'"):
        dense(ToSparseTensor()(data))
    assert dense(ToSparseTensor(attr="weight")(data)).max() == 100


def test_an_edge_index_keeps_its_isolated_last_nodes():
    edge_index = EdgeIndex([[0, 1], [1, 0]], sparse_size=(5, 5))
    for form in (edge_index, Data(edge_index=edge_index)):
        assert dense(form).shape == (5, 5)
        assert len(functional.pagerank(form)) == 5
