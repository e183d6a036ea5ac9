"""Find a graph's modules, and the modules of those, once for all epochs."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch_geometric.data import Batch, Data

from neuromap_pyg._coarsening.hierarchy import StoredLevel, count_levels, key_of
from neuromap_pyg._coarsening.levels import find_levels
from neuromap_pyg._graph.checks import check_positive
from neuromap_pyg._graph.convert import links_of_data
from neuromap_pyg.functional._flow import FlowSettings
from neuromap_pyg.transforms._batch_slices import record_slices
from neuromap_pyg.transforms.base import GraphTransform


@dataclass(eq=False)
class AddCommunityHierarchy(GraphTransform):
    """Store modules with a short `codelength <https://arxiv.org/abs/0707.0609>`__, for pooling.

    `HierarchyPooling` and `HierarchyConv` read them. Level 0 holds the modules of the graph, and
    each further level the modules of the graph of modules before it. Every module is connected. The
    search follows weights and direction, and runs on the CPU. It ignores features, and self-loops
    too, so that each level pools further.

    It adds `community_id_0` [N], each node's module within its own graph, and further keys that
    start with `community_`. Apply it after any transform that changes nodes, links or weights.

    Args:
        num_levels: How many levels to store.
        markov_time: Above 1 it favours fewer, larger modules.

    Example:
        >>> import networkx as nx
        >>> from torch_geometric.utils import from_networkx
        >>> AddCommunityHierarchy()(from_networkx(nx.ring_of_cliques(3, 4))).community_id_0
        tensor([0, 0, 0, 0, 1, 1, 1, 1, 2, 2, 2, 2])
    """

    num_levels: int = 1
    markov_time: float = 1.0

    def __post_init__(self) -> None:
        check_positive(self.num_levels, "num_levels")
        FlowSettings(markov_time=self.markov_time)

    def forward(self, data: Data) -> Data:
        links = links_of_data(data)
        for level in range(self.num_levels, count_levels(data)):
            for field in StoredLevel._fields:
                del data[key_of(field, level)]
        found = find_levels(links, self.num_levels, self.markov_time)
        for level, of_graphs in enumerate(found):
            for field, parts in zip(StoredLevel._fields, zip(*of_graphs, strict=True), strict=True):
                _store(data, key_of(field, level), parts, links.edge_index.device)
        return data


def _store(data: Data, key: str, of_graphs: tuple[Tensor, ...], device: torch.device) -> None:
    joined = of_graphs[0] if len(of_graphs) == 1 else torch.cat(of_graphs)
    data[key] = joined.to(device)
    if isinstance(data, Batch):
        lengths = torch.tensor([len(part) for part in of_graphs])
        record_slices(data, key, torch.repeat_interleave(lengths))
