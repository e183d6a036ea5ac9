"""Graphs, an oracle, and what must hold of every guided fit."""

from itertools import accumulate

import pytest
import torch
from torch_geometric.data import Data
from torch_geometric.utils import to_dense_adj

from neuromap_pyg.clustering import MapEquationSearch, Neuromap
from neuromap_pyg.functional import codelength, compute_flow
from tests.clustering.neuromap.graphs import clustered_rows, seeded, undirected
from tests.map_equation_oracle import dense_codelength, dense_flow

METHODS = pytest.mark.parametrize("method", [Neuromap, MapEquationSearch])


def blocks(y, mixing=0.1, links=6, features=False, seed=0):
    """Each node draws `links` others, from its own block but for the share `mixing`."""
    generator = seeded(seed)
    is_inside = (y[:, None] == y).double()
    weight = (1 - mixing) * is_inside / is_inside.sum(1, keepdim=True) + mixing / len(y)
    target = torch.multinomial(weight, links, replacement=True, generator=generator)
    edge_index = torch.stack([torch.arange(len(y)).repeat_interleave(links), target.flatten()])
    data = undirected(edge_index, y, clustered_rows(y, noise=1.5) if features else None)
    return Data(x=data.x, edge_index=data.edge_index, num_nodes=len(y))


def equal_blocks(count, size=40):
    return torch.arange(count).repeat_interleave(size)


def first_of_each(y, count, classes=None):
    """`y` at the first `count` nodes of these classes, and -1 elsewhere."""
    known = torch.full_like(y, -1)
    for id in y.unique().tolist() if classes is None else classes:
        known[(y == id).nonzero().flatten()[:count]] = id
    return known


def oracle_bits(data, labels, **settings):
    weight = None if data.edge_weight is None else data.edge_weight.cpu()
    matrix = to_dense_adj(data.edge_index.cpu(), None, weight, data.num_nodes)[0].double()
    members = torch.nn.functional.one_hot(labels.cpu().unique(return_inverse=True)[1]).double()
    return float(dense_codelength(*dense_flow(matrix, **settings), members))


def check_consistent(model, data, folder):
    """Every result speaks of the ids in `labels_`, and does so after saving too."""
    labels = model.labels_
    assert labels.dtype == torch.long
    assert labels.device == data.edge_index.device
    partitions = accumulate(model.levels_, lambda nodes, parents: parents[nodes])
    assert any(torch.equal(labels, partition) for partition in partitions)
    if isinstance(model, MapEquationSearch):
        bits = codelength(compute_flow(data).double(), model.levels_)
        assert model.codelength_ == pytest.approx(float(bits))
        return
    assert model.codelength_ == pytest.approx(oracle_bits(data, labels))
    shares = model.assignments_.to_dense()
    assert shares.shape == (len(labels), labels.max() + 1)
    assert torch.equal(shares.argmax(1), labels)
    torch.testing.assert_close(shares.sum(1), torch.ones_like(shares[:, 0]))
    assert torch.equal(model.memberships().indices()[1].unique(), labels.unique())
    assert torch.equal(model.predict(data), labels)
    model.save(folder / "model.pt")
    loaded = Neuromap.load(folder / "model.pt")
    assert loaded.get_params() == model.get_params()
    assert loaded.changes_ == model.changes_
    assert torch.equal(loaded.predict(data), labels)
