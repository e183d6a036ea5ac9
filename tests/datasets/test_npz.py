from pathlib import Path

import numpy as np
import pytest
import scipy.sparse
import torch

from neuromap_pyg.datasets import GraphFileError, read_graph

PATH = [[0, 1, 1, 2], [1, 0, 2, 1]]
CSR = {"x_data": [1.0, 2.0], "x_indices": [4, 0], "x_indptr": [0, 1, 1, 2], "x_shape": [3, 5]}


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def read(options=None, **arrays):
    np.savez_compressed("graph.npz", **arrays)
    return read_graph("graph.npz", **options or {})


def test_links_weights_features_and_classes_with_gaps():
    x = np.arange(8.0).reshape(4, 2)
    ends = np.array(PATH, np.int32)
    data = read(edge_index=ends, edge_weight=[2, 2, 0.5, 0.5], x=x, y=[10, -1, 3, 10], pos=x)
    assert (data.num_nodes, data.edge_index.dtype) == (4, torch.int64)
    assert data.edge_index.tolist() == PATH
    assert data.edge_weight.tolist() == [2, 2, 0.5, 0.5]
    assert torch.equal(data.x, torch.from_numpy(x).float())
    assert (data.y.tolist(), data.class_names) == ([1, -1, 0, 1], ["3", "10"])
    assert "2 features, 2 classes, 1 node without one. Ignored pos." in data.summary


def test_sparse_features_stay_sparse():
    x = read(edge_index=PATH, **CSR).x
    assert x.is_sparse
    assert x.to_dense().tolist() == [[0, 0, 0, 0, 1], [0] * 5, [2, 0, 0, 0, 0]]


@pytest.mark.parametrize(
    ("stated", "asked", "num_arcs"),
    [({}, None, 2), ({"directed": True}, None, 2), ({"directed": False}, None, 4), ({}, False, 4)],
)
def test_links_listed_one_way_are_directed_unless_said_otherwise(stated, asked, num_arcs):
    assert read({"directed": asked}, edge_index=[[0, 1], [1, 2]], **stated).num_edges == num_arcs


def test_points_and_typed_graphs():
    points = read(x=np.ones((5, 2)))
    assert (points.num_nodes, points.num_edges) == (5, 0)
    assert read(edge_index=PATH, node_type=[0, 2, 1]).node_type.tolist() == [0, 2, 1]


def test_a_table_replaces_the_files_classes():
    Path("classes.csv").write_text("id,class\n0,a\n1,a\n2,b\n")
    assert read({"labels": "classes.csv"}, edge_index=PATH, y=[0, 1, 1]).y.tolist() == [0, 0, 1]
    Path("classes.csv").write_text("id,class\n0,a\n1,a\n2,b\n7,b\n")
    with pytest.raises(GraphFileError, match="no row for '7'"):
        read({"labels": "classes.csv"}, edge_index=PATH, **CSR)


@pytest.mark.parametrize("layout", ["csr", "csc", "coo"])
def test_a_scipy_matrix(layout):
    matrix = scipy.sparse.coo_array([[0, 3, 0], [0, 0, 0], [0, 0, 0]])
    scipy.sparse.save_npz("matrix.npz", matrix.asformat(layout))
    data = read_graph("matrix.npz")
    assert (data.num_nodes, data.edge_index.tolist()) == (3, [[0], [1]])
    assert data.edge_weight.tolist() == [3]
    scipy.sparse.save_npz("matrix.npz", matrix.tocsr()[:2])
    with pytest.raises(GraphFileError, match="square"):
        read_graph("matrix.npz")


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"edge_index": np.transpose(PATH)}, r"edge_index must hold integers in the shape \[2, E"),
        ({"edge_index": [[0.5], [1]]}, "not float64"),
        ({"edge_index": [[0], [-1]]}, "holds -1"),
        ({"edge_index": [[0], [10**12]]}, "too many"),
        ({"y": [0, 1]}, "holds 2, but the nodes are 0 to 1"),
        ({"y": [0, 1], "num_nodes": 3}, r"y must hold integers in the shape \[3\]"),
        ({"y": [0, 1, -2]}, "-1 is unknown"),
        ({"y": np.array([0, None, 1])}, "y must be a plain array"),
        ({"edge_weight": [1, 1]}, r"edge_weight .* \[4\]"),
        ({"edge_weight": [1, 1, -1, -1]}, "one is -1"),
        ({"edge_weight": [1, 1, np.nan, 1]}, "one is nan"),
        ({"x": np.ones((4, 1)), "y": [0, 1, 1]}, "4 rows for 3 nodes"),
        ({"x": np.full((3, 1), np.nan)}, "NaN"),
        ({"x_data": [1.0], "x_indices": [0]}, "lack x_indptr, x_shape"),
        (CSR | {"x_indices": [5, 0]}, "not valid CSR"),
        (CSR | {"x_indptr": [0, 2, 1, 2]}, "not valid CSR"),
        (CSR | {"x": np.ones((3, 1))}, "keep one"),
    ],
)
def test_a_bad_array_is_named(arrays, message):
    with pytest.raises(GraphFileError, match=rf"graph\.npz: .*{message}"):
        read(**{"edge_index": PATH} | arrays)


def test_other_damaged_and_oversized_files_are_refused():
    with pytest.raises(GraphFileError, match=r"expected edge_index or x.*\['adjacency'\]"):
        read(adjacency=np.eye(2))
    with pytest.raises(GraphFileError, match="max_bytes"):
        read({"max_bytes": 10_000}, edge_index=PATH, x=np.zeros((3, 10_000)))
    Path("graph.npz").write_bytes(Path("graph.npz").read_bytes()[:100])
    with pytest.raises(GraphFileError, match=r"not a readable \.npz"):
        read_graph("graph.npz")


def test_a_real_file_has_its_published_counts(real_data):
    if not (path := real_data / "wide" / "cora.npz").exists():
        pytest.skip("needs the wide comparison's files")
    data = read_graph(path)
    assert (data.x.shape, data.num_edges, len(data.class_names)) == ((2708, 1433), 2 * 5278, 7)
