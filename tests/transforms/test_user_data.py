"""Transforms on data as PyG's users store it: sparse, with other names for weights, in batches."""

import pytest
import torch
from torch.testing import assert_close
from torch_geometric import EdgeIndex
from torch_geometric.data import Batch, Data
from torch_geometric.datasets import KarateClub
from torch_geometric.transforms import ToSparseTensor
from torch_geometric.utils import coalesce

from neuromap_pyg import transforms as T
from neuromap_pyg.functional import Flow, compute_flow, pagerank
from tests.transforms.test_transforms import TRANSFORMS, assert_same, every_transform, graphs

LAYOUTS = {
    "coo": torch.Tensor.to_sparse_coo,
    "csr": torch.Tensor.to_sparse_csr,
    "sparse rows": lambda values: values.to_sparse(1),
}
ON_EDGES = (T.AddEdgeSimilarity, T.AddSimilarEdges, T.FilterEdgesBySimilarity)
WITH_FEATURES = [*TRANSFORMS, T.AddHITS(None), T.CentralityLifting(features="center")]


def each(transforms):
    return pytest.mark.parametrize("transform", transforms, ids=lambda t: type(t).__name__)


@each(WITH_FEATURES)
@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("batched", [False, True])
def test_sparse_features_stay_sparse(transform, layout, batched):
    dense = Batch.from_data_list(graphs()) if batched else graphs()[0]
    dense.x, dense.edge_attr = dense.x.relu(), dense.edge_attr.relu()
    data = dense.clone()
    data.x, data.edge_attr = LAYOUTS[layout](dense.x), LAYOUTS[layout](dense.edge_attr)
    result, expected = transform(data), transform(dense)
    for key in {"x", "edge_attr", "hyperedge_attr"} & set(expected.keys()):
        assert result[key].layout == data.x.layout
        assert_close(result[key].to_dense(), expected[key])


def test_features_too_wide_to_be_dense():
    nodes, width = torch.arange(50_000), 10**7
    x = torch.sparse_coo_tensor(torch.stack([nodes, nodes * 7]), nodes * 0 + 1, (50_000, width))
    data = Data(x, torch.stack([nodes, nodes // 2]))
    assert T.AddPageRank(None)(data).x.values().sum() == pytest.approx(50_001)
    lifted = T.CentralityLifting()(data)
    assert lifted.hyperedge_attr.values().sum() == lifted.hyperedge_index.size(1)
    part = lifted.subgraph(nodes[:10])
    assert part.hyperedge_attr.shape == (10, width)


@each([*TRANSFORMS[:5], *TRANSFORMS[6:], T.AddFlow(), T.AddSimilarEdges(top_k=1)])
@pytest.mark.parametrize("key", ["weight", "edge_attr"])
def test_weights_under_another_name(transform, key):
    def renamed(data):
        data[key] = data.pop("edge_weight")
        return data

    for data in graphs():
        del data.edge_attr
        assert_same(transform(renamed(data.clone())), renamed(transform(data)))


def test_weights_survive_a_second_column_and_give_the_stored_flow():
    data = graphs()[0]
    weight = data.edge_attr = data.pop("edge_weight")
    flow = Flow.from_data(T.AddFlow()(data))
    assert_close(flow.node_flow, compute_flow(data.edge_index, weight, 12).node_flow)
    result = T.AddEdgeSimilarity(attr_name=None)(data)
    assert result.edge_attr.shape == (40, 2)
    assert_close(pagerank(result), pagerank(data.edge_index, weight, 12))


def test_lengths_are_not_read_as_weights():
    data = graphs()[0]
    data.edge_attr = data.pop("edge_weight") ** 4
    expected = T.CentralityLifting(0.4, edge_length_attr="edge_attr", edge_weight_attr=None)(data)
    assert_same(T.CentralityLifting(0.4, edge_length_attr="edge_attr")(data), expected)


@every_transform
def test_graphs_without_nodes_in_a_batch(transform):
    first = graphs()[0]
    empty = first.subgraph(torch.arange(0))
    inputs = [empty, first, empty, graphs()[2], empty]
    results = transform(Batch.from_data_list(inputs)).to_data_list()
    for result, data in zip(results, inputs, strict=True):
        assert_same(result, transform(data))


@each([T.AddPageRank(), T.AddFlow(), T.AddSimilarEdges(top_k=1), *TRANSFORMS[-2:]])
def test_isolated_last_nodes_of_an_edge_index(transform):
    edge_index = KarateClub()[0].edge_index
    result = transform(Data(edge_index=EdgeIndex(edge_index, sparse_size=(40, 40))))
    expected = transform(Data(edge_index=edge_index, num_nodes=40))
    assert result.num_nodes == 40
    assert all(
        result[key].tolist() == expected[key].tolist() for key in set(result.keys()) - {"num_nodes"}
    )


@every_transform
def test_adj_t_is_read_as_pyg_reads_it_or_refused(transform):
    data = graphs()[0]
    del data.edge_attr
    data.edge_index, data.edge_weight = coalesce(data.edge_index, data.edge_weight)
    sparse = ToSparseTensor(layout=torch.sparse_csr)(data)
    if isinstance(transform, ON_EDGES):
        sparse.edge_index = data.edge_index
        with pytest.raises(ValueError, match="before ToSparseTensor"):
            transform(sparse)
    else:
        result, expected = transform(sparse).to_dict(), transform(data).to_dict()
        del result["adj_t"], expected["edge_index"], expected["edge_weight"]
        assert_close(result, expected)


@each([T.AddPageRank(edge_weight_attr="cost"), T.CentralityLifting(edge_length_attr="cost")])
def test_edge_attributes_are_not_matched_with_a_matrix(transform):
    data = KarateClub()[0]
    data.cost = torch.arange(1.0, 157)
    with pytest.raises(ValueError, match="before ToSparseTensor"):
        transform(ToSparseTensor(layout=torch.sparse_csr)(data))


@each([T.AddSimilarEdges(top_k=1), T.FilterEdgesBySimilarity(threshold=0.2)])
def test_pairs_for_link_prediction_are_no_edge_attributes(transform):
    data = KarateClub()[0]
    data.pos_edge_label_index, data.pos_edge_label = data.edge_index.flip(1), torch.ones(156)
    result = transform(data)
    assert result.pos_edge_label_index is data.pos_edge_label_index
    assert result.pos_edge_label is data.pos_edge_label


def test_a_batch_whose_lists_would_go_stale_is_refused():
    data = KarateClub()[0]
    data.names = list(map(str, range(156)))
    with pytest.raises(ValueError, match="'names' as a list"):
        T.FilterEdgesBySimilarity()(Batch.from_data_list([data, data]))


@every_transform
def test_no_random_state_changes(transform):
    data, state = graphs()[0], torch.get_rng_state()
    transform(data)
    assert torch.equal(torch.get_rng_state(), state)
