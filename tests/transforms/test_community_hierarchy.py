import networkx
import pytest
import torch
from torch.testing import assert_close
from torch_geometric.data import Batch, Data, InMemoryDataset
from torch_geometric.loader import DataLoader
from torch_geometric.utils import from_networkx

from neuromap_pyg.clustering import search_modules
from neuromap_pyg.datasets import lfr_graph
from neuromap_pyg.functional import codelength, compute_flow
from neuromap_pyg.nn import HierarchyPooling
from neuromap_pyg.transforms import AddCommunityHierarchy, CentralityLifting, LiftedData
from tests.pooled_graphs import are_connected, assorted_graphs, with_features


def assert_same(first, second):
    assert_close(first.to_dict(), second.to_dict())


@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize("size", [100, 1000])  # either side of where the full search takes over
@pytest.mark.parametrize("markov_time", [0.7, 1.0, 2.0])
def test_modules_are_connected_and_as_short_as_the_searchs(directed, size, markov_time):
    data = lfr_graph(size, 6, 15, 0.15, directed=directed, seed=0)
    found = AddCommunityHierarchy(markov_time=markov_time)(data).community_id_0
    flow = compute_flow(data, markov_time=markov_time)
    assert are_connected(data.edge_index, found)
    assert codelength(flow, found) < 1.02 * codelength(flow, search_modules(flow))


@pytest.mark.parametrize("unit", [1e-30, 1.0, 1e30])
def test_weights_decide_in_any_unit(unit):
    data = with_features(networkx.cycle_graph(12))
    wanted = (torch.arange(12) + 1) % 12 // 3
    data.edge_weight = unit * (1 + 9 * (wanted[data.edge_index].diff(dim=0)[0] == 0).double())
    assert torch.equal(AddCommunityHierarchy()(data).community_id_0, wanted)


@pytest.mark.parametrize("directed", [False, True])
def test_levels_shrink_until_each_component_is_a_node(directed):
    for graph in assorted_graphs(directed):
        below = data = AddCommunityHierarchy(5)(graph)
        links = networkx.empty_graph(graph.num_nodes)
        links.add_edges_from(graph.edge_index.T.tolist())
        components = networkx.number_connected_components(links)
        for level in range(5):
            out = HierarchyPooling()(below.x, data, level)
            assert are_connected(below.edge_index, out.cluster)
            assert len(out.x) < len(below.x) or len(out.x) == components
            below = out
        assert len(below.x) == components


@pytest.mark.parametrize("directed", [False, True])
def test_a_batch_is_transformed_graph_by_graph_and_splits_again(device, directed):
    graphs, transform = assorted_graphs(directed), AddCommunityHierarchy(2)
    batch = Batch.from_data_list(graphs).to(device)
    for part, graph in zip(transform(batch).to_data_list(), graphs, strict=True):
        assert_same(part.cpu(), transform(graph))
    assert "community_id_0" not in batch


def test_a_second_run_replaces_all_levels():
    data = with_features(networkx.ring_of_cliques(9, 4))
    deep = AddCommunityHierarchy(3)(data)
    assert_same(AddCommunityHierarchy()(deep), AddCommunityHierarchy()(data))
    assert "community_id_2" in deep


def test_the_class_of_the_data_stays():
    data = CentralityLifting()(with_features(networkx.ring_of_cliques(3, 4)))
    assert type(AddCommunityHierarchy()(data)) is LiftedData


def test_as_a_cached_pre_transform_and_in_forked_workers(tmp_path):
    graphs, transform = assorted_graphs(directed=False), AddCommunityHierarchy(2)

    class Cached(InMemoryDataset):
        processed_file_names = ("data.pt",)

        def process(self):
            self.save([self.pre_transform(graph) for graph in graphs], self.processed_paths[0])

    cached = Cached(tmp_path, pre_transform=transform, log=False)
    cached.load(cached.processed_paths[0])
    expected = Batch.from_data_list([transform(graph) for graph in graphs])
    assert_same(next(iter(DataLoader(cached, len(graphs)))), expected)
    with pytest.warns(UserWarning, match="pre_transform"):
        Cached(tmp_path, pre_transform=AddCommunityHierarchy(2, markov_time=2.0), log=False)

    torch.save(transform(graphs[1]), tmp_path / "graph.pt")
    assert_same(torch.load(tmp_path / "graph.pt", weights_only=True), transform(graphs[1]))

    cached.transform = transform
    loader = DataLoader(cached, len(graphs), num_workers=1, multiprocessing_context="fork")
    assert_same(next(iter(loader)), expected)


def test_a_graph_without_an_edge_index_is_its_nodes():
    assert AddCommunityHierarchy()(Data(num_nodes=3)).community_id_0.tolist() == [0, 1, 2]


def test_bad_arguments_are_named():
    with pytest.raises(ValueError, match="num_levels"):
        AddCommunityHierarchy(0)
    with pytest.raises(ValueError, match="markov_time"):
        AddCommunityHierarchy(markov_time=0)
    data = from_networkx(networkx.path_graph(3)).update({"edge_weight": -torch.ones(4)})
    with pytest.raises(ValueError, match="non-negative"):
        AddCommunityHierarchy()(data)
