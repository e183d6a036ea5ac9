"""Compute a graph's flow once, for every batch that it will be part of."""

from dataclasses import asdict
from typing import Any

from torch_geometric.data import Batch, Data
from torch_geometric.transforms import BaseTransform

from neuromap_pyg.functional.flow import FlowSettings
from neuromap_pyg.functional.graph import to_graph


class AddFlow(BaseTransform):
    """Store the flow on the graph; `Flow.from_data(batch)` then needs no iteration.

    Adds `node_flow` [N], and `flow_state` [N, 3 or 5], which `Flow.from_data` reads. Apply it
    after any transform that changes links or `edge_weight`.

    Args:
        **flow_settings: `teleportation`, `teleport_to`, `recorded` and `markov_time`.
    """

    def __init__(self, **flow_settings: Any) -> None:
        self.settings = FlowSettings(**flow_settings)

    def forward(self, data: Data) -> Data:
        if isinstance(data, Batch):
            return Batch.from_data_list([self(graph) for graph in data.to_data_list()])
        graph = to_graph(data.edge_index, data.edge_weight, data.num_nodes)
        walk = self.settings.walk(graph)
        data.node_flow, data.flow_state = walk.node_flow.to(graph.dtype), walk.pack(graph)
        return data

    def __repr__(self) -> str:
        settings = ", ".join(f"{key}={value!r}" for key, value in asdict(self.settings).items())
        return f"AddFlow({settings})"
