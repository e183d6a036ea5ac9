import gzip
import io
import json
import os
import pickle
import shutil
import socket
import sys
import urllib.error
import urllib.request
import zipfile

import numpy as np
import pytest
import scipy.sparse
import torch
from torch_geometric.datasets import AttributedGraphDataset

from neuromap_pyg.datasets import (
    DatasetUnavailable,
    load_dataset,
    load_graph,
    load_ogb,
    planted_graph,
)

FEATURES = [[1.0, 0.0], [0.0, 1.0], [1.0, 1.0]]
WIKI_CS = {
    "features": [[0.5], [1.0], [2.0]],
    "labels": [0, 1, 1],
    "links": [[1, 2], [2], []],
    **{key: [[True, False, False]] for key in ("train_masks", "val_masks", "stopping_masks")},
    "test_mask": [False, False, True],
}


class Response(io.BytesIO):
    def __init__(self, content, length=None):
        super().__init__(content)
        self.headers = {"Content-Length": str(length or len(content))}


@pytest.fixture(autouse=True)
def web(monkeypatch):
    """A pretend network of file names and responses. Prompts and unsafe loads fail the test."""
    responses, load = {}, torch.load

    def urlopen(url, timeout):
        assert url.startswith("https://")
        if url.rpartition("/")[2] not in responses:
            raise urllib.error.URLError("no route")
        return responses.pop(url.rpartition("/")[2])

    def safe_load(*args, **kwargs):
        assert kwargs.get("weights_only") is not False
        return load(*args, **kwargs)

    monkeypatch.setattr(urllib.request, "urlopen", urlopen)
    monkeypatch.setattr(socket, "getaddrinfo", lambda *_, **__: pytest.fail("used the network"))
    monkeypatch.setattr("builtins.input", lambda *_: pytest.fail("prompted"))
    monkeypatch.setattr(torch, "load", safe_load)
    return responses


@pytest.fixture
def ogb():
    # Not importorskip: importing ogb directly asks PyPI for its latest version.
    from importlib.util import find_spec

    if find_spec("ogb") is None:
        pytest.skip("needs ogb")


def write_arxiv(folder, num_nodes=60, num_edges=200, num_features=4):
    """A generated directed graph in the layout of ogbn-arxiv."""
    data = planted_graph(num_nodes, num_edges, 3, num_features, directed=True)
    tables = {
        "raw/edge": data.edge_index.T,
        "raw/node-feat": data.x,
        "raw/node-label": data.y,
        "raw/node_year": data.y + 2000,
        "raw/num-node-list": [num_nodes],
        "raw/num-edge-list": [num_edges],
        "split/time/train": range(10),
        "split/time/valid": range(10, 20),
        "split/time/test": range(20, num_nodes),
    }
    for name, values in tables.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        packing = {"method": "gzip", "compresslevel": 1}
        frame = pytest.importorskip("pandas").DataFrame(np.asarray(values))
        frame.to_csv(folder / f"{name}.csv.gz", header=False, index=False, compression=packing)
    (folder / "RELEASE_v1.txt").write_text("release 1")
    return data


def zipped(folder):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for path in folder.rglob("*"):
            archive.write(path, path.relative_to(folder.parent))
    return content.getvalue()


def files_in(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file())


@pytest.mark.usefixtures("ogb")
@pytest.mark.parametrize("release_note", [True, False])
def test_an_ogb_node_set_loads_twice(tmp_path, release_note):
    expected = write_arxiv(tmp_path / "ogb" / "ogbn_arxiv")
    if not release_note:
        (tmp_path / "ogb" / "ogbn_arxiv" / "RELEASE_v1.txt").unlink()
    listed = set(torch.serialization.get_safe_globals())
    for _ in range(2):
        dataset = load_ogb("ogbn-arxiv", tmp_path / "ogb")
        assert torch.equal(dataset[0].edge_index, expected.edge_index)
        assert torch.equal(dataset[0].x, expected.x)
        assert dataset.get_idx_split()["valid"].tolist() == list(range(10, 20))
    assert torch.equal(load_graph("ogbn-arxiv", tmp_path).y, expected.y)
    assert pickle.dumps(dataset)  # as a DataLoader's spawned workers need
    assert set(torch.serialization.get_safe_globals()) == listed
    assert sys.modules["ogb.version"].check_outdated is None


@pytest.mark.usefixtures("ogb")
def test_a_directed_graph_with_as_many_nodes_and_links_as_arxiv(tmp_path):
    expected = write_arxiv(tmp_path / "ogbn_arxiv", 169_343, 1_166_243, num_features=1)
    data = load_graph("ogbn-arxiv", tmp_path)
    assert all(torch.equal(data[key], expected[key]) for key in ("edge_index", "x", "y"))


@pytest.mark.usefixtures("ogb")
@pytest.mark.parametrize("folder", ["ogbn_arxiv_pyg", "ogb/ogbn_arxiv_pyg"])
def test_an_ogb_graph_has_its_split_and_comes_in_both_directions(tmp_path, folder):
    arcs = set(map(tuple, write_arxiv(tmp_path / folder).edge_index.T.tolist()))
    data = load_graph("ogbn-arxiv", tmp_path, undirected=True, download=False)
    assert list(map(tuple, data.edge_index.T.tolist())) == sorted(arcs | {(v, u) for u, v in arcs})
    parts = data.train_mask + 2 * data.val_mask + 3 * data.test_mask
    assert parts.tolist() == [1] * 10 + [2] * 10 + [3] * 40
    assert data.node_year.shape == (60, 1)
    shutil.rmtree(tmp_path / folder / "split")
    data = load_graph("ogbn-arxiv", tmp_path, download=False)
    assert (data.num_edges, "train_mask" in data) == (len(arcs), False)


@pytest.mark.usefixtures("ogb")
def test_link_splits_of_numpy_arrays_load_safely(tmp_path):
    folder = tmp_path / "ogbl_ddi"
    write_arxiv(folder)
    (folder / "split" / "target").mkdir()
    for part in ("train", "valid", "test"):
        torch.save({"edge": np.array([[0, 1]])}, folder / "split" / "target" / f"{part}.pt")
    dataset = load_ogb("ogbl-ddi", tmp_path)
    assert dataset.get_edge_split()["test"]["edge"].tolist() == [[0, 1]]
    torch.save({"edge": Response}, folder / "split" / "target" / "test.pt")
    with pytest.raises(pickle.UnpicklingError):
        dataset.get_edge_split()


@pytest.mark.usefixtures("ogb")
def test_a_download_fills_in_and_replaces_nothing(tmp_path, web):
    expected = write_arxiv(tmp_path / "server" / "arxiv")
    folder = tmp_path / "root" / "ogbn_arxiv"
    folder.mkdir(parents=True)
    (folder / "RELEASE_v1.txt").write_text("my notes")
    content = zipped(tmp_path / "server" / "arxiv")
    for broken in (None, Response(content[:99], len(content)), Response(b"<html>")):
        web.update({"arxiv.zip": broken} if broken else {})
        with pytest.raises(DatasetUnavailable, match=r"(?s)raw.edge\.csv\.gz.*unzip https.*arxiv"):
            load_ogb("ogbn-arxiv", folder.parent)
        assert files_in(folder.parent) == [os.path.join("ogbn_arxiv", "RELEASE_v1.txt")]
    web["arxiv.zip"] = Response(content)
    assert torch.equal(load_ogb("ogbn-arxiv", folder.parent)[0].x, expected.x)
    assert (folder / "RELEASE_v1.txt").read_text() == "my notes"


@pytest.mark.usefixtures("ogb")
def test_another_release_is_refused_and_kept(tmp_path):
    write_arxiv(tmp_path / "ogbn_arxiv")
    (tmp_path / "ogbn_arxiv" / "RELEASE_v1.txt").rename(tmp_path / "ogbn_arxiv" / "RELEASE_v0.txt")
    before = files_in(tmp_path)
    with pytest.raises(DatasetUnavailable, match="another release"):
        load_ogb("ogbn-arxiv", tmp_path)
    assert files_in(tmp_path) == before
    with pytest.raises(ValueError, match="ogbn-products"):
        load_ogb("ogbn-arxive", tmp_path)


def test_wiki_cs_is_downloaded_once_and_stays_directed(tmp_path, web):
    web["data.json"] = Response(json.dumps(WIKI_CS).encode())
    with pytest.raises(DatasetUnavailable, match="turned off"):
        load_graph("wiki_cs", tmp_path, download=False)
    for root in (tmp_path, tmp_path, tmp_path / "wikics"):
        assert load_graph("Wiki-CS", root).edge_index.tolist() == [[0, 0, 1], [1, 2, 2]]
    assert load_graph("wiki_cs", tmp_path, undirected=True).num_edges == 6


def npz_bytes(**arrays):
    content = io.BytesIO()
    np.savez(content, **arrays)
    return content.getvalue()


def webkb_files(name):
    split = npz_bytes(train_mask=[1, 0, 0], val_mask=[0, 1, 0], test_mask=[0, 0, 1])
    return {
        "out1_node_feature_label.txt": b"id\tx\ty\n0\t1,0\t0\n1\t0,1\t1\n2\t1,1\t1\n",
        "out1_graph_edges.txt": b"from\tto\n0\t1\n1\t2\n",
        **{f"{name}_split_0.6_0.2_{fold}.npz": split for fold in range(10)},
    }


def blogcatalog_files(name):
    features, content = io.BytesIO(), io.BytesIO()
    scipy.sparse.save_npz(features, scipy.sparse.csr_matrix(FEATURES))
    with zipfile.ZipFile(content, "w") as archive:
        archive.writestr(f"{name}.attr/attrs.npz", features.getvalue())
        archive.writestr(f"{name}.attr/edgelist.txt", "0\t1\n1\t2\n")
        archive.writestr(f"{name}.attr/labels.txt", "0 1\n1 2\n2 2\n")
    drive_id = AttributedGraphDataset.datasets[name]
    return {f"download?id={drive_id}&confirm=t#{name}.zip": content.getvalue()}


def facebook_files(name):
    return {"facebook.npz": npz_bytes(features=FEATURES, target=[0, 1, 1], edges=[[0, 1], [1, 2]])}


def citeseer_files(name):
    matrices = {"attr": FEATURES, "adj": np.eye(3, k=1)}
    arrays = {
        f"{prefix}_{part}": getattr(scipy.sparse.csr_matrix(matrix), part)
        for prefix, matrix in matrices.items()
        for part in ("data", "indices", "indptr", "shape")
    }
    return {"citeseer.npz": npz_bytes(labels=[0, 1, 1], **arrays)}


def email_files(name):
    return {
        "email-Eu-core.txt.gz": gzip.compress(b"0 1\n1 2\n"),
        "email-Eu-core-department-labels.txt.gz": gzip.compress(b"0 0\n1 1\n2 1\n"),
    }


@pytest.mark.parametrize(
    ("name", "served"),
    [
        ("texas", webkb_files),
        ("wisconsin", webkb_files),
        ("cornell", webkb_files),
        ("blogcatalog", blogcatalog_files),
        ("facebook_pages", facebook_files),
        ("citeseer_full", citeseer_files),
        ("email_eu", email_files),
    ],
)
def test_a_set_of_pygs_is_downloaded_once_with_its_links_as_listed(tmp_path, web, name, served):
    web.update({file: Response(content) for file, content in served(name).items()})
    for download in (True, False):
        data = load_graph(name, tmp_path, download=download)
        assert data.edge_index.tolist() == [[0, 1], [1, 2]]
        assert data.y.tolist() == [0, 1, 1]
        assert data.x is None if name == "email_eu" else data.x.tolist() == FEATURES
    assert not web


def test_a_gzipped_file_that_is_cut_short_is_not_kept(tmp_path, web):
    web["email-Eu-core.txt.gz"] = Response(gzip.compress(b"0 1\n1 2\n")[:-9])
    with pytest.raises(DatasetUnavailable, match=r"gunzip https.*email-Eu-core\.txt\.gz"):
        load_graph("email_eu", tmp_path)
    assert files_in(tmp_path) == []


def test_a_tu_set_is_downloaded(tmp_path, web):
    (tmp_path / "TOY").mkdir()
    (tmp_path / "TOY" / "TOY_A.txt").write_text("1, 2\n2, 1\n3, 4\n4, 3\n")
    (tmp_path / "TOY" / "TOY_graph_indicator.txt").write_text("1\n1\n2\n2\n")
    web["TOY.zip"] = Response(zipped(tmp_path / "TOY"))
    assert load_dataset("tu/TOY", tmp_path / "root")[1].edge_index.tolist() == [[0, 1], [1, 0]]
    with pytest.raises(ValueError, match="2 graphs"):
        load_graph("tu/TOY", tmp_path / "root")


def test_a_read_only_root_and_an_interrupted_run_leave_no_cache(tmp_path, monkeypatch):
    (tmp_path / "raw").mkdir()
    (tmp_path / "raw" / "data.json").write_text(json.dumps(WIKI_CS))

    def half_save(_, file):
        file.write(b"half")
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(torch, "save", half_save)
        with pytest.raises(KeyboardInterrupt):
            load_graph("wiki_cs", tmp_path)
    monkeypatch.setattr(os, "access", lambda *_: False)
    assert load_graph("wiki_cs", tmp_path).y.tolist() == [0, 1, 1]
    assert files_in(tmp_path) == [os.path.join("raw", "data.json")]


@pytest.mark.parametrize(
    ("name", "file", "url"),
    [
        ("cora", "planetoid/Cora/raw/ind.cora.allx", "master/data/ind.cora.allx"),
        ("computers", "amazon/Computers/raw/", "data/npz/amazon_electronics_computers.npz"),
        ("physics", "coauthor/Physics/raw/", "data/npz/ms_academic_phy.npz"),
        ("cora_ml", "citation-full/cora_ml/raw/cora_ml.npz", "master/data/cora_ml.npz"),
        ("texas", "webkb/texas/raw/", "master/new_data/texas/out1_graph_edges.txt"),
        ("cornell", "webkb/cornell/raw/", "master/splits/cornell_split_0.6_0.2_9.npz"),
    ],
)
def test_offline_the_error_says_which_files_go_where(tmp_path, name, file, url):
    with pytest.raises(DatasetUnavailable) as error:
        load_dataset(name, tmp_path)
    assert str(tmp_path / file) in str(error.value)
    assert url in str(error.value)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("folder", "name", "counts"),
    [
        ("planetoid", "cora", (1, 2708, 2 * 5278)),
        ("citation-full", "cora_ml", (1, 2995, 8416)),
        ("amazon", "photo", (1, 7650, 2 * 119_081)),
        ("tu", "tu/MUTAG", (188, 3371, 2 * 3721)),
        ("ogb", "ogbg-molbace", (1513, 51_577, 2 * 55_768)),
        ("ogb", "ogbl-ddi", (1, 4267, 2 * 1_067_911)),
    ],
)
def test_real_data_sets_have_their_published_counts(request, data_root, folder, name, counts):
    if folder == "ogb":
        request.getfixturevalue("ogb")
    for root in (data_root(folder), data_root(folder).parent):
        dataset = load_dataset(name, root)
        nodes, edges = np.sum([(graph.num_nodes, graph.num_edges) for graph in dataset], axis=0)
        assert (len(dataset), nodes, edges) == counts
    if name == "ogbg-molbace":
        assert [len(part) for part in dataset.get_idx_split().values()] == [1210, 151, 152]
    if name == "ogbl-ddi":
        with pytest.raises(DatasetUnavailable, match="no split"):
            dataset.get_edge_split()
