"""Batches of a fixed list of graphs. On molecules, PyG's collation takes four times as long."""

import torch
from torch import Tensor
from torch_geometric.data import Batch, Data


class Collator:
    """`Batch.from_data_list`, but what holds for all batches is worked out once.

    Its batches of plain graphs cannot be split into these again.
    """

    def __init__(self, graphs: list[Data]) -> None:
        self.graphs = graphs
        stores = [graph.to_dict() for graph in graphs]
        self.columns: dict[str, list[Tensor]] = {}
        if _is_plain(graphs[0]) and all(store.keys() == stores[0].keys() for store in stores):
            self.columns = {key: [store[key] for store in stores] for key in stores[0]}
            self.num_nodes = torch.tensor([x.size(0) for x in self.columns["x"]])
            self.num_links = torch.tensor([links.size(1) for links in self.columns["edge_index"]])

    def __call__(self, indices: Tensor) -> Batch:
        chosen = indices.tolist()
        if not self.columns:
            return Batch.from_data_list([self.graphs[i] for i in chosen])
        joined = {
            key: torch.cat([column[i] for i in chosen], 1 if key == "edge_index" else 0)
            for key, column in self.columns.items()
        }
        num_nodes = self.num_nodes[indices]
        ptr = torch.nn.functional.pad(num_nodes.cumsum(0), (1, 0))
        joined["edge_index"] += ptr[:-1].repeat_interleave(self.num_links[indices])
        return Batch(**joined, batch=torch.repeat_interleave(num_nodes), ptr=ptr)


def _is_plain(graph: Data) -> bool:
    """Whether it is dense tensors, which PyG would only stack row upon row, and an `edge_index`."""
    others = graph.to_dict()
    if type(graph) is not Data or "x" not in others or others.pop("edge_index", None) is None:
        return False
    return all(
        isinstance(value, Tensor)
        and value.layout == torch.strided
        and value.dim() > 0
        and graph.__cat_dim__(key, value) == 0
        and graph.__inc__(key, value) == 0
        for key, value in others.items()
    )
