"""Compute a graph's flow once, for every batch that it will be part of."""

from torch_geometric.data import Data

from neuromap_pyg._graph.convert import to_graph
from neuromap_pyg.functional._flow import FlowSettings
from neuromap_pyg.transforms.base import GraphTransform, links_of, store_node_attr


class AddFlow(GraphTransform):
    """Store the flow on the graph; `Flow.from_data(batch)` then needs no iteration.

    Adds `node_flow` [N], and `flow_state` [N, 3 or 5], which `Flow.from_data` reads. Apply it
    after any transform that changes links or `edge_weight`. The arguments are `compute_flow`'s.
    """

    def __init__(
        self,
        *,
        teleportation: float = 0.15,
        teleport_to: str = "links",
        recorded: bool = False,
        markov_time: float = 1.0,
    ) -> None:
        self.settings = FlowSettings(teleportation, teleport_to, recorded, markov_time)
        self.teleportation, self.teleport_to = teleportation, teleport_to
        self.recorded, self.markov_time = recorded, markov_time

    def forward(self, data: Data) -> Data:
        graph = to_graph(*links_of(data, "edge_weight"), data.batch)
        walk = self.settings.walk(graph)
        store_node_attr(data, "node_flow", walk.node_flow.to(graph.dtype))
        store_node_attr(data, "flow_state", walk.pack(graph))
        return data
