import numpy as np
import pytest

from neuromap_pyg.datasets import GraphFileError, read_graph


def read(tmp_path, text, **options):
    (tmp_path / "points.csv").write_text(text)
    return read_graph(tmp_path / "points.csv", format="points", **options)


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("1.5,2\n3,4\n", ["0", "1"]),
        ("x,y\n1.5,2\n3,4\n", ["0", "1"]),
        ("Ann\t1.5\t2\nBob\t3\t4\n", ["Ann", "Bob"]),
        ("a,id,b\n1.5,007,2\n3,8,4\n", ["007", "8"]),
        (",0,1\n5,1.5,2\n6,3,4\n", ["5", "6"]),
        ("name,0,1\nAnn,1.5,2\nBob,3,4\n", ["Ann", "Bob"]),
        ("cell_id,acid,b\n1001,1.5,2\n1002,3,4\n", ["0", "1"]),
        ("Unnamed: 0,CustomerID,a,b\n0,71,1.5,2\n1,72,3,4\n", ["0", "1"]),
        ("a;b;note\n1,5;2;tall\n3;4;short\n", ["0", "1"]),
    ],
)
def test_rows_are_points_under_their_names(tmp_path, text, names):
    data = read(tmp_path, text)
    assert data.x.tolist() == [[1.5, 2], [3, 4]]
    assert data.node_names == names
    assert "edge_index" not in data


@pytest.mark.parametrize(("title", "labels"), [("class", None), ("y", "y"), ("kind", "kind")])
def test_classes_are_no_features(tmp_path, title, labels):
    data = read(tmp_path, f"a,{title}\n0.5,7\n1,7\n2,9\n3,9\n", labels=labels)
    assert data.x.tolist() == [[0.5], [1], [2], [3]]
    assert data.y.tolist() == [0, 0, 1, 1]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a,b\n1,2\n3,\n", "line 3.*feature b is missing"),
        ("id,a\nAnn,1\nAnn,2\n", "'Ann' has a row already"),
        ("id,note\nAnn,tall\nBob,short\n", "no column holds features"),
    ],
)
def test_a_broken_table_is_named(tmp_path, text, cause):
    with pytest.raises(GraphFileError, match=cause):
        read(tmp_path, text)


def test_arrays_without_links_are_points(tmp_path):
    np.savez(tmp_path / "points.npz", x=np.eye(3))
    assert "edge_index" not in read_graph(tmp_path / "points.npz")


def test_the_numbers_that_pandas_gives_columns_are_no_point(tmp_path):
    assert read(tmp_path, "0,1,2\n0.5,2,1\n3,4,5\n").x.tolist() == [[0.5, 2, 1], [3, 4, 5]]


def test_y_beside_x_is_a_coordinate(tmp_path):
    grid = read(tmp_path, "x,y\n0,0\n1,0\n0,1\n1,1\n")
    assert grid.x.tolist() == [[0, 0], [1, 0], [0, 1], [1, 1]]
