import networkx
import pytest
import torch
from torch.testing import assert_close
from torch_geometric.data import Batch
from torch_geometric.nn import GCNConv, GINEConv, SAGEConv, aggr
from torch_geometric.transforms import GCNNorm, ToSparseTensor, ToUndirected, VirtualNode
from torch_geometric.utils import from_networkx

from neuromap_pyg.nn import HierarchyConv, HierarchyPooling
from neuromap_pyg.transforms import AddCommunityHierarchy
from tests.graphs import random_graph
from tests.pooled_graphs import assorted_graphs, summed_by_pair, with_features


@pytest.fixture(autouse=True)
def _seed():
    torch.manual_seed(0)


def transformed(directed=False):
    return [AddCommunityHierarchy(2)(graph) for graph in assorted_graphs(directed)]


def two_levels(data, pool):
    first = pool(data.x, data, 0, data.edge_attr)
    return first, pool(first.x, data, 1, first.edge_attr)


@pytest.mark.parametrize("directed", [False, True])
def test_each_level_sums_the_one_below(device, directed):
    below = batch = Batch.from_data_list(transformed(directed)).to(device)
    for out in two_levels(batch, HierarchyPooling()):
        members = torch.nn.functional.one_hot(out.cluster).double()
        assert_close((out.x, out.unpool(out.x)), (members.T @ below.x, members @ out.x))
        for name in "edge_weight", "edge_attr":
            expected = summed_by_pair(below.edge_index, getattr(below, name), out.cluster)
            assert_close((out.edge_index, getattr(out, name)), expected)
        assert torch.equal(out.batch[out.cluster], below.batch)
        below = out


@pytest.mark.parametrize("directed", [False, True])
def test_a_batch_equals_its_graphs(directed):
    graphs, pool = transformed(directed), HierarchyPooling("mean")
    singles = [two_levels(graph, pool) for graph in graphs]
    for level, out in enumerate(two_levels(Batch.from_data_list(graphs), pool)):
        parts = [each[level] for each in singles]
        for name in "x", "edge_weight", "edge_attr":
            assert_close(getattr(out, name), torch.cat([getattr(part, name) for part in parts]))
        assert out.batch.bincount().tolist() == [len(part.x) for part in parts]


@pytest.mark.parametrize(
    "build",
    [
        lambda: "max",
        lambda: "median",
        lambda: ["mean", "std"],
        lambda: aggr.SoftmaxAggregation(learn=True),
        lambda: aggr.LSTMAggregation(5, 4),
        lambda: aggr.AttentionalAggregation(torch.nn.Linear(5, 1)),
        lambda: aggr.Set2Set(5, 2),
    ],
)
def test_any_aggregation_sees_each_module_alone(build):
    data, pool = transformed()[1], HierarchyPooling(build()).double()
    out = pool(data.x, data)
    # PyG pads an LSTM's input to the largest module, which the others' results then depend on.
    is_lstm = isinstance(pool.aggr, aggr.LSTMAggregation)
    for module in [int(out.cluster.bincount().argmax())] if is_lstm else range(len(out.x)):
        assert_close(out.x[module], pool.aggr(data.x[out.cluster == module], dim=0)[0])


def test_links_in_another_order_and_learned_weights():
    data, pool = transformed(directed=True)[1], HierarchyPooling()
    expected = pool(data.x, data, edge_attr=data.edge_attr)
    order = torch.randperm(data.num_edges)
    data.edge_index, weight = data.edge_index[:, order], data.edge_weight[order].requires_grad_()
    out = pool(data.x, data, edge_attr=data.edge_attr[order], edge_weight=weight)
    assert_close(out, expected)
    assert_close(torch.autograd.grad(out.edge_weight.sum(), weight)[0], torch.ones_like(weight))


def test_the_links_may_become_a_matrix_afterwards():
    data = transformed()[3]
    assert_close(*(HierarchyPooling()(data.x, each) for each in (data, ToSparseTensor()(data))))


def exchange_two_targets(data):
    """Every degree stays the same."""
    data.edge_index[1, [0, -1]] = data.edge_index[1, [-1, 0]]
    return data


@pytest.mark.parametrize(
    "change",
    [
        exchange_two_targets,
        lambda data: data.update({"edge_index": data.edge_index.flip(0)}),
        lambda data: data.update({"edge_weight": data.edge_weight.flip(0)}),
        lambda data: data.update({"edge_weight": None}),
        GCNNorm(add_self_loops=False),
        ToUndirected(),
        VirtualNode(),
    ],
)
def test_a_change_after_the_transform_is_refused(device, change):
    data = with_features(networkx.ring_of_cliques(4, 4))
    data.edge_weight = 1 + torch.rand(data.num_edges)
    changed = change(AddCommunityHierarchy()(data))
    batch = Batch.from_data_list([changed] * 3).to(device)
    with pytest.raises(ValueError, match="apply it last"):
        HierarchyPooling()(batch.x, batch)


def test_one_rewired_link_among_many_is_refused():
    data = AddCommunityHierarchy()(from_networkx(networkx.ring_of_cliques(40, 10)))
    batch = Batch.from_data_list([data] * 100)
    batch.edge_index[1, 0] = 200
    with pytest.raises(ValueError, match="links or their weights have changed"):
        HierarchyPooling()(torch.ones(batch.num_nodes, 1), batch)


def test_an_upper_level_that_was_taken_for_edge_attributes_is_refused():
    """PyG goes by length, and here there are as many modules as links."""
    data = AddCommunityHierarchy(2)(with_features((torch.tensor([[0, 1], [1, 0]]), None, 3)))
    with pytest.raises(ValueError, match="apply it last"):
        two_levels(data.sort(sort_by_row=False), HierarchyPooling())


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32, torch.float64])
def test_another_order_of_nodes_or_another_precision_is_no_change(dtype):
    data = AddCommunityHierarchy()(with_features((*random_graph(0, 50, 120), 50), torch.float32))
    expected = HierarchyPooling()(data.x, data)
    data = data.subgraph(torch.randperm(50))
    data.edge_weight = data.edge_weight.to(dtype)
    out = HierarchyPooling()(data.x, data)
    assert_close((out.x, out.edge_weight), (expected.x, expected.edge_weight))


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
@pytest.mark.parametrize("name", ["sum", "mean"])
def test_a_large_module_is_pooled_right_in_half_precision(device, dtype, name):
    data = AddCommunityHierarchy()(from_networkx(networkx.star_graph(4095))).to(device)
    x = torch.full((4096, 16), 0.5, dtype=dtype, device=device)
    assert_close(HierarchyPooling(name)(x, data).x, x[:1] * (4096 if name == "sum" else 1))


@pytest.mark.filterwarnings("ignore::UserWarning")  # Inductor's tuning advice
def test_compiles_as_one_graph_for_batches_of_any_size(device):
    pool = HierarchyPooling("mean")
    between = HierarchyConv(GINEConv(torch.nn.Linear(5, 5), edge_dim=3)).to(device, torch.float64)

    def step(data):
        first, second = two_levels(data, pool)
        x = first.unpool(second.unpool(second.x)) + between(data.x, data, data.edge_attr)
        return x, second.edge_attr, second.edge_index, second.batch

    backend = "inductor" if device.type == "cuda" else "aot_eager"
    compiled = torch.compile(step, fullgraph=True, dynamic=True, backend=backend)
    for graphs in transformed(), transformed(directed=True)[1:5]:
        batch = Batch.from_data_list(graphs).to(device)
        x = batch.x.requires_grad_()
        results = [function(batch) for function in (step, compiled)]
        assert_close(*[(*out, *torch.autograd.grad(out[0].square().sum(), x)) for out in results])


@pytest.mark.parametrize("level", [0, 1])
def test_a_convolution_between_modules_gets_what_it_takes(device, level):
    batch = Batch.from_data_list(transformed()).to(device)
    levels = two_levels(batch, HierarchyPooling("mean"))[: level + 1]
    top = levels[-1]
    for conv, edge_attr, per_link in [
        (GCNConv(5, 2), None, [top.edge_weight]),
        (SAGEConv(5, 2), None, []),
        (GINEConv(torch.nn.Linear(5, 2), edge_dim=3), batch.edge_attr, [top.edge_attr]),
    ]:
        layer = HierarchyConv(conv, level=level).to(device, torch.float64)
        expected = conv(top.x, top.edge_index, *per_link)
        for out in reversed(levels):
            expected = out.unpool(expected)
        assert_close(layer(batch.x, batch, edge_attr), expected)


def test_misuse_is_named():
    plain, pool = with_features(networkx.ring_of_cliques(4, 4)), HierarchyPooling()
    data = AddCommunityHierarchy()(plain)
    rewired = data.clone()
    rewired.edge_index[:, 0] = torch.tensor([2, 10])
    fewer_nodes, fewer_links = data.subgraph(torch.arange(9)), data.edge_subgraph(torch.arange(9))
    for arguments, message in [
        ((plain.x, plain), "apply AddCommunityHierarchy first"),
        ((data.x, data, 1), "num_levels=1"),
        ((data.x[1:], data), r"shape \[16, F\]"),
        ((data.x.to_sparse(), data), "dense features"),
        ((data.x, data, 0, data.edge_attr[1:]), "a row for each"),
        ((fewer_nodes.x, fewer_nodes), "apply it last"),
        ((data.x, fewer_links), "apply it last"),
    ]:
        with pytest.raises(ValueError, match=message):
            pool(*arguments)
    with pytest.raises(ValueError, match="links have changed"):
        pool(data.x, rewired, edge_weight=data.edge_weight)
    with pytest.raises(TypeError, match="a Data or a Batch"):
        pool(data.x, data.edge_index)
    with pytest.raises(ValueError, match=r"\[4, ...\]"):
        pool(data.x, data).unpool(data.x)
