"""Compute a graph's flow once, for every batch that it will be part of."""

from dataclasses import dataclass

from torch_geometric.data import Data

from neuromap_pyg._graph.convert import links_of_data
from neuromap_pyg._graph.graph import Graph
from neuromap_pyg.functional._flow import FlowSettings
from neuromap_pyg.transforms.base import GraphTransform, store_node_attr


@dataclass(eq=False, kw_only=True)
class AddFlow(GraphTransform):
    """Store the `flow <https://arxiv.org/abs/1112.5252>`__, so that batches need no iteration.

    Adds `node_flow` [N], and `flow_state` [N, 3 or 5], which `Flow.from_data` reads. Apply it
    after any transform that changes links or weights.

    Args:
        teleportation: The probability of a jump at each step.
        teleport_to: Whether jumps land on "links", by weight, or on "nodes", uniformly.
        recorded: Whether jumps count as steps that the code must describe.
        markov_time: A factor on the link flow. Above 1 it favours fewer, larger clusters.

    Example:
        >>> from torch_geometric.datasets import KarateClub
        >>> AddFlow()(KarateClub()[0]).node_flow[:3]
        tensor([0.1026, 0.0577, 0.0641])
    """

    teleportation: float = 0.15
    teleport_to: str = "links"
    recorded: bool = False
    markov_time: float = 1.0

    def __post_init__(self) -> None:
        self.settings = FlowSettings(
            self.teleportation, self.teleport_to, self.recorded, self.markov_time
        )

    def forward(self, data: Data) -> Data:
        graph = Graph.from_links(links_of_data(data))
        walk = self.settings.walk(graph)
        store_node_attr(data, "node_flow", walk.node_flow.to(graph.dtype))
        store_node_attr(data, "flow_state", walk.pack(graph))
        return data
