import re
import runpy
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest
import torch
from torch.testing import assert_close
from torch_geometric.data import Batch
from torch_geometric.utils import remove_self_loops

from neuromap_pyg.nn import HierarchyPooling
from neuromap_pyg.transforms import AddCommunityHierarchy
from tests.pooled_graphs import assorted_graphs

ROOT = Path(__file__).parents[2]
needs_tgp = pytest.mark.skipif(find_spec("tgp") is None, reason="needs the extra tgp")


@pytest.fixture
def graphs():
    torch.manual_seed(0)
    graphs = [graph for graph in assorted_graphs(directed=False) if graph.num_nodes]
    for graph in graphs:
        graph.x = graph.x.float()
        del graph.edge_weight
    return graphs


def test_without_the_library_the_error_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "tgp.connect", None)
    with pytest.raises(ImportError, match=r"neuromap-pyg\[tgp\]"):
        runpy.run_path(str(ROOT / "neuromap_pyg/nn/tgp.py"))


@needs_tgp
def test_the_hierarchy_pooler_equals_the_layer(graphs):
    from neuromap_pyg.nn.tgp import HierarchyPooler

    batch = AddCommunityHierarchy(markov_time=2.0)(Batch.from_data_list(graphs))
    expected, pooler = HierarchyPooling()(batch.x, batch), HierarchyPooler(markov_time=2.0)
    out = pooler(x=batch.x, adj=batch.edge_index, batch=batch.batch)
    assert_close((out.x, out.batch), (expected.x, expected.batch))
    links = remove_self_loops(expected.edge_index, expected.edge_weight)
    assert_close((out.edge_index, out.edge_weight), links)
    assert_close(pooler(x=out.x, so=out.so, lifting=True), expected.unpool(out.x))
    assert pooler.is_precoarsenable
    assert not pooler.has_loss


@needs_tgp
@pytest.mark.parametrize("drops_loops", [False, True])
def test_pre_coarsening_gives_the_levels_of_the_transform(graphs, drops_loops):
    from tgp.data import PoolDataLoader, PreCoarsening

    from neuromap_pyg.nn.tgp import HierarchyPooler

    pooler = HierarchyPooler(remove_self_loops=drops_loops)
    coarsened = [PreCoarsening([pooler] * 2)(graph) for graph in graphs]
    theirs = next(iter(PoolDataLoader(coarsened, len(graphs))))
    ours, x = AddCommunityHierarchy(2)(Batch.from_data_list(graphs)), theirs.x
    for level, coarse in enumerate(theirs.pooled_data):
        expected = HierarchyPooling()(x, ours, level)
        x, _ = pooler.reduce(x=x, so=coarse.so)
        links = expected.edge_index, expected.edge_weight
        assert_close((x, coarse.batch), (expected.x, expected.batch))
        assert_close(
            (coarse.edge_index, coarse.edge_weight),
            remove_self_loops(*links) if drops_loops else links,
        )


@needs_tgp
def test_the_community_pooler_equals_the_layer_with_its_gradients(graphs):
    from neuromap_pyg.nn.tgp import CommunityPooler

    batch, pooler = Batch.from_data_list(graphs), CommunityPooler(5, 8, remove_self_loops=False)
    out = pooler(x=batch.x, adj=batch.edge_index, batch=batch.batch)
    layer = pooler.selector.pool(batch.x, batch.edge_index, batch=batch.batch)
    lifted = pooler(x=out.x, so=out.so, lifting=True)
    results = []
    for parts in [
        (out.x, out.edge_weight, out.loss["codelength"], lifted),
        (layer.x, layer.edge_weight, layer.loss, layer.unpool(layer.x)),
    ]:
        total = sum(part.square().mean() for part in parts)
        results.append((*parts, *torch.autograd.grad(total, list(pooler.parameters()))))
    assert_close(*results, atol=1e-4, rtol=1e-4)
    assert_close((out.edge_index, out.batch), (layer.edge_index, layer.batch))
    assert pooler.has_loss
    assert not pooler.is_precoarsenable


@needs_tgp
def test_the_manuals_example_runs():
    page, names = (ROOT / "docs/pooling.md").read_text(encoding="utf-8"), {}
    exec(re.search(r"^```py\n(.*?)^```", page, re.DOTALL | re.MULTILINE)[1], names)
    assert len(names["x"]) < len(names["batch"].x)
