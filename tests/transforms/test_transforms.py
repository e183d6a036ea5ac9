import inspect

import numpy as np
import pytest
import torch
from torch_geometric import EdgeIndex
from torch_geometric.data import Batch, Data, HeteroData, InMemoryDataset
from torch_geometric.datasets import KarateClub
from torch_geometric.loader import DataLoader
from torch_geometric.transforms import Compose

from neuromap_pyg import transforms as T
from neuromap_pyg.functional import codelength, compute_flow, pagerank, similarity
from neuromap_pyg.transforms import _batch_slices
from tests.graphs import random_graph

TRANSFORMS = [
    T.AddPageRank(scale="log"),
    T.AddPageRank(None, personalization="prior"),
    T.AddHITS(),
    T.AddCentrality("eigenvector", None),
    T.AddEdgeSimilarity(),
    T.AddEdgeSimilarity("common_neighbors", None, weighted=True),
    T.AddSimilarEdges("cosine", top_k=2, fill_weight="score", mask_name="edge_added"),
    T.FilterEdgesBySimilarity("overlap", 0.3),
    T.CentralityLifting(0.2, influence=True),
]
every_transform = pytest.mark.parametrize("transform", TRANSFORMS, ids=lambda t: type(t).__name__)


def graphs():
    """Directed, undirected, with as many edges as nodes, without edges, and a single node."""
    torch.manual_seed(0)
    none = torch.empty(2, 0, dtype=torch.long)
    shapes = [
        (random_graph(0, 12, 40)[0], 12),
        (none, 3),
        (random_graph(1, 15, 25, directed=False)[0], 15),
        (torch.tensor([[0, 1, 2, 2], [1, 2, 0, 3]]), 4),
        (none, 1),
    ]
    return [
        Data(
            torch.randn(size, 2),
            edge_index,
            torch.randn(edge_index.size(1), 3),
            y=torch.tensor([size]),
            edge_weight=(edge_index.sum(0) % 3 + 1).float(),
            prior=torch.rand(size),
        )
        for edge_index, size in shapes
    ]


def assert_same(result, expected):
    assert type(result) is type(expected)
    torch.testing.assert_close(result.to_dict(), expected.to_dict(), check_device=False)


@every_transform
def test_a_batch_is_transformed_graph_by_graph_and_no_input_changes(place, transform):
    inputs = graphs()
    expected = [transform(data) for data in inputs]
    follow = {"follow_batch": ["edge_attr"]}
    batch = Batch.from_data_list(inputs, **follow).to(place)
    result = transform(batch)
    assert all(value.device.type == place.type for value in result.to_dict().values())
    assert_same(result, Batch.from_data_list(expected, **follow))
    for index, original in enumerate(graphs()):
        assert_same(result[index], expected[index])
        assert_same(batch[index], original)
        assert_same(inputs[index], original)


@every_transform
def test_repr_lists_every_argument(transform):
    assert all(
        f"{name}=" in repr(transform) for name in inspect.signature(type(transform)).parameters
    )
    assert repr(eval(repr(transform), vars(T).copy())) == repr(transform)


@every_transform
def test_other_containers_are_refused(transform):
    with pytest.raises(TypeError, match="not HeteroData"):
        transform(HeteroData())


class Stored(InMemoryDataset):
    processed_file_names = "data.pt"

    def __init__(self, root, **options):
        super().__init__(root, log=False, **options)
        self.load(self.processed_paths[0])

    def process(self):
        self.save(list(map(self.pre_transform, graphs())), self.processed_paths[0])


def test_pre_transform_and_weights_only(tmp_path):
    everything = Compose(TRANSFORMS)
    stored = Stored(tmp_path, pre_transform=everything)
    for result, data in zip(stored, graphs(), strict=True):
        assert_same(result, everything(data))
    torch.save(everything(graphs()[0]), tmp_path / "one.pt")
    assert_same(torch.load(tmp_path / "one.pt", weights_only=True), stored[0])


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("start", ["fork", "spawn"])
def test_loader_workers(start):
    everything = Compose(TRANSFORMS)
    expected = Batch.from_data_list([everything(data) for data in graphs()])
    dataset = InMemoryDataset(transform=everything)
    dataset.data, dataset.slices = dataset.collate(graphs())
    (batch,) = DataLoader(dataset, 5, num_workers=1, multiprocessing_context=start, timeout=300)
    assert_same(batch, expected)


def test_scores_are_appended_to_integer_features():
    data = KarateClub()[0]
    data.x = torch.arange(34)
    expected = torch.stack([data.x.float(), pagerank(data.edge_index)], 1)
    assert torch.equal(T.AddPageRank(None)(data).x, expected)


def test_weights_are_read_by_default_and_a_missing_attribute_is_named():
    data = graphs()[0]
    assert torch.equal(
        T.AddPageRank()(data).pagerank, pagerank(data.edge_index, data.edge_weight, 12)
    )
    plain = T.AddPageRank(edge_weight_attr=None)(data).pagerank
    assert torch.equal(plain, pagerank(data.edge_index, None, 12))
    with pytest.raises(ValueError, match="no attribute 'strength'"):
        T.AddPageRank(edge_weight_attr="strength")(data)


def traced_karate():
    data = KarateClub()[0]
    data.edge_attr, data.names = data.edge_index.T.clone(), list(range(156))
    data.edge_weight, data.array = torch.full((156,), 2.0), np.arange(156)
    return T.AddEdgeSimilarity()(data)


def test_filtering_keeps_attributes_aligned():
    data = traced_karate()
    result = T.FilterEdgesBySimilarity("jaccard", 0.2)(data)
    kept = (data.edge_jaccard > 0.1999).nonzero()[:, 0]
    assert (result.edge_jaccard == 0.2).any()
    assert torch.equal(result.edge_index, data.edge_index[:, kept])
    assert torch.equal(result.edge_attr, result.edge_index.T)
    assert result.names == result.array.tolist() == kept.tolist()


def test_added_edges_follow_the_old_ones():
    data = traced_karate()
    result = T.AddSimilarEdges(top_k=1, mask_name="edge_added")(data)
    new = result.edge_added
    assert new.tolist() == [False] * 156 + [True] * (result.num_edges - 156)
    assert torch.equal(result.edge_attr, result.edge_index.T * ~new[:, None])
    assert torch.equal(result.edge_weight, 2 - new.float())
    assert torch.equal(result.edge_jaccard, similarity(data.edge_index, pairs=result.edge_index))
    assert len(result.names) == len(result.array) == result.num_edges > 156
    assert Data(edge_index=result.edge_index, num_nodes=34).is_undirected()
    assert result.edge_index.unique(dim=1).size(1) == result.num_edges


def test_similarity_as_the_weights_of_the_map_equation():
    data = T.AddEdgeSimilarity(attr_name="edge_weight")(KarateClub()[0])
    flows = compute_flow(data.edge_index, data.edge_weight), compute_flow(data.edge_index)
    assert codelength(flows[0], data.y) < codelength(flows[1], data.y)


def test_reweighting_keeps_every_link_and_the_graphs_own_weights():
    triangle_and_tail = torch.tensor([[0, 1, 2, 2], [1, 2, 0, 3]])
    data = Data(edge_index=triangle_and_tail, num_nodes=4)
    reweight = T.AddEdgeSimilarity(attr_name="edge_weight", reweight=True)
    assert reweight(data).edge_weight.tolist() == pytest.approx([4 / 3, 5 / 4, 5 / 4, 1])
    data.edge_weight = torch.tensor([3.0, 4, 8, 7])
    assert reweight(data).edge_weight.tolist() == pytest.approx([4, 5, 10, 7])


def test_the_copy_owns_its_store_and_respects_a_subclass():
    class Counted(Data):
        def __copy__(self):
            copy = super().__copy__()
            copy.copied = True
            return copy

    data = KarateClub()[0]
    data.edge_attrs()  # fills PyG's record of attribute kinds
    result = T.AddEdgeSimilarity()(data)
    assert result.is_edge_attr("edge_jaccard")
    assert "edge_jaccard" not in data.edge_attrs()
    assert T.AddPageRank()(Counted(edge_index=data.edge_index, num_nodes=34)).copied


@pytest.mark.parametrize("convert", [torch.Tensor.int, EdgeIndex])
def test_filtering_keeps_the_type_of_edge_index(convert):
    data, transform = KarateClub()[0], T.FilterEdgesBySimilarity("jaccard", 0.1)
    given = convert(data.edge_index)
    result = transform(Data(edge_index=given, num_nodes=34)).edge_index
    assert (type(result), result.dtype) == (type(given), given.dtype)
    assert result.tolist() == transform(data).edge_index.tolist()


@pytest.mark.parametrize("influence", [False, True])
@pytest.mark.parametrize(("width", "learned"), [(3, False), (3, True), (5000, False)])
def test_hyperedge_features_are_sums_over_the_members(place, width, learned, influence):
    x = torch.rand(34, width + 1, device=place)[:, 1:].requires_grad_(learned)
    data = Data(x, KarateClub()[0].edge_index.to(place))
    lifted = T.CentralityLifting(0.2, influence=influence)(data)
    torch.testing.assert_close(lifted.hyperedge_attr, lifted.incidence_hyperedges.to_dense().T @ x)
    assert lifted.hyperedge_attr.requires_grad == learned


def test_pyg_keeps_the_private_record_of_a_batch_that_we_edit():
    batch = Batch.from_data_list([Data(edge_index=torch.tensor([[0], [1]]), num_nodes=2)] * 2)
    advice = "PyG has changed how a Batch splits; adapt transforms/_batch_slices.py"
    private = {name for name in vars(batch.stores[0]) if name.startswith("_")}
    assert private - {"_mapping", "_parent", "_cached_attr"} == set(_batch_slices._RECORD), advice
    assert batch._slice_dict["edge_index"].tolist() == [0, 1, 2], advice
    assert batch._inc_dict["edge_index"].tolist() == [0, 2], advice
    assert isinstance(Batch(_base_cls=T.LiftedData), T.LiftedData), advice
