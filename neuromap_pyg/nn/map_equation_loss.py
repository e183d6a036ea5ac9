"""The map equation as a loss."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict
from typing import Any, Self

import torch
from torch import Tensor
from torch_geometric.data import HeteroData

from neuromap_pyg._graph.convert import GraphLike
from neuromap_pyg._graph.typed import joined_by_type, type_counts
from neuromap_pyg.functional._flow import Flow, FlowSettings, compute_flow
from neuromap_pyg.functional._map_equation import bits_of_sums, codelength
from neuromap_pyg.nn.assignment_memory import AssignmentMemory, checked_rows, distinct_rows


class MapEquationLayer(torch.nn.Module):
    """Holds the flow settings, and the flow of a fixed graph where one is given.

    The flow follows `.to()`. It is derived from the graph, so it is not in the `state_dict`.
    """

    def __init__(
        self,
        adj: GraphLike | Flow | None = None,
        edge_weight: Tensor | None = None,
        num_nodes: int | None = None,
        *,
        batch: Tensor | None = None,
        from_logits: bool = False,
        **flow_settings: Any,
    ) -> None:
        super().__init__()
        self.from_logits = from_logits
        self.settings = asdict(FlowSettings(**flow_settings))
        if isinstance(adj, Flow) and flow_settings:
            raise ValueError("a computed flow has its settings; pass them to compute_flow")
        if any(isinstance(part, torch.nn.Parameter) for part in (adj, edge_weight)):
            raise ValueError("a fixed graph cannot be learned: pass its weights with each call")
        self.flow: Flow | None = None
        self._type_counts = type_counts(adj) if isinstance(adj, HeteroData) else None
        if adj is not None:
            self.flow = flow_of(adj, edge_weight, num_nodes, batch, self.settings)

    def _graph(self, given: GraphLike | Flow | None) -> GraphLike | Flow:
        if given is not None:
            return given
        if self.flow is None:
            raise ValueError("the layer has no graph: pass edge_index when you create or call it")
        return self.flow

    def _rows(self, values: Any, given: GraphLike | Flow | None, name: str) -> Any:
        return rows_of(values, self._type_counts if given is None else given, name)

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Self:
        # As buffers, the float64 values would be rounded for good by `.float()` or `.half()`.
        if self.flow is not None:
            self.flow = self.flow.to(fn(self.flow.masses.new_empty(0, dtype=self.flow.dtype)))
        return super()._apply(fn, recurse)

    def extra_repr(self) -> str:
        graph = "" if self.flow is None else f"num_nodes={self.flow.num_nodes}, "
        return f"{graph}from_logits={self.from_logits}"


class MapEquationLoss(MapEquationLayer):
    """The codelength of assignments, in bits; over a batch, its mean.

    From `The Map Equation Goes Neural <https://arxiv.org/abs/2310.01144>`__. See
    `functional.codelength` for the formula.

    With `n_id` it scores a mini-batch of nodes against the whole graph. The other nodes count with
    the assignments that they had in their last batch, which the layer remembers in training mode.

    Args:
        adj: The fixed graph, in any form that `compute_flow` takes, or its `Flow`. A matrix is A,
            not `adj_t`. Leave it out to pass a graph with each call, as learned weights must be.
        edge_weight: Its weights [E].
        num_nodes: Its node count.
        batch: The graph of each of its nodes [N].
        from_logits: Whether `s` holds logits, not probabilities.
        **flow_settings: `teleportation`, `teleport_to`, `recorded` and `markov_time`.

    Example:
        >>> from torch_geometric.datasets import KarateClub
        >>> data = KarateClub()[0]
        >>> MapEquationLoss(data)(data.y)
        tensor(4.3135)
        >>> loss, s = MapEquationLoss(data), data.x[data.y, :4]  # the classes, one-hot
        >>> for n_id in data.y.argsort().split(10):
        ...     bits = loss(s[n_id], n_id=n_id)
        >>> bits  # by now it has seen every node
        tensor(4.3135)
    """

    _memory: AssignmentMemory | None = None

    def reset_parameters(self) -> None:
        """Forget the assignments of earlier mini-batches, as a new model needs."""
        self._memory = None

    def forward(
        self,
        s: Tensor | Sequence[Tensor] | Mapping[str, Tensor],
        edge_index: GraphLike | Flow | None = None,
        edge_weight: Tensor | None = None,
        batch: Tensor | None = None,
        *,
        batch_size: int | None = None,
        n_id: Tensor | None = None,
    ) -> Tensor:
        """The loss, a scalar, of `s`: assignments [N, K], labels [N] or a list of levels.

        Without a fixed graph, `edge_index` is a graph in any form or a `Flow`, with `edge_weight`
        [E] and `batch` [N] as above. `batch_size` counts the graphs, where the last may be empty.
        For a `HeteroData`, `s` may be a dictionary with each node type's rows.

        With `n_id` [n], `s` [n, K] holds the rows of those nodes of the fixed graph. The result is
        the whole graph's codelength, and its gradient is that for these rows.
        """
        rows = self._rows(s, edge_index, "s")
        if n_id is not None:
            given = edge_index, edge_weight, batch, batch_size
            if self.flow is None or any(part is not None for part in given):
                raise ValueError(
                    "n_id names nodes of the whole graph: pass that graph when you create the "
                    "loss, and only s and n_id when you call it"
                )
            return self._mini_batch_codelength(self.flow, checked_rows(self.flow, rows, n_id), n_id)
        finest = rows[0] if isinstance(rows, list | tuple) else rows
        graph = self._graph(edge_index)
        flow = flow_of(graph, edge_weight, len(finest), batch, self.settings, batch_size)
        return mean_codelength(flow, rows, self.from_logits)

    @torch.compiler.disable
    def _mini_batch_codelength(self, flow: Flow, s: Tensor, n_id: Tensor) -> Tensor:
        dtype = torch.promote_types(flow.dtype, s.dtype)
        nodes, rows = distinct_rows(s, n_id, self.from_logits, dtype)
        if self._memory is None:
            self._memory = AssignmentMemory(flow, s.size(1), dtype)
        elif self._memory.s.size(1) != s.size(1):
            raise ValueError(
                f"s has {s.size(1)} clusters, but earlier batches had {self._memory.s.size(1)}; "
                "give each model its own loss, or call reset_parameters() to forget them"
            )
        memory = self._memory.to(flow.device, dtype)
        sums = memory.sums_with(flow, nodes, rows, remember=self.training)
        return bits_of_sums(sums, flow.to_words, flow.node_entropy).squeeze(0).to(dtype)

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Self:
        super()._apply(fn, recurse)
        if self.flow is not None and self._memory is not None:
            self._memory.to(self.flow.device, self.flow.dtype)
        return self


def rows_of(values: Any, graph: Any, name: str) -> Any:
    """`values`, or a dictionary's for each node type of `graph`, type by type."""
    rows = joined_by_type(graph, values, name)
    if isinstance(rows, Mapping):
        raise TypeError(f"{name} may be a dictionary only of the node types of a HeteroData")
    return rows


def flow_of(
    adj: GraphLike | Flow,
    edge_weight: Tensor | None,
    num_nodes: int | None,
    batch: Tensor | None,
    settings: dict[str, Any],
    batch_size: int | None = None,
) -> Flow:
    """The flow of a layer's graph. Beside a computed one, other arguments must agree with it."""
    if not isinstance(adj, Flow):
        return compute_flow(
            adj, edge_weight, num_nodes, batch=batch, batch_size=batch_size, **settings
        )
    is_its_batch = batch is None or (adj.batch is not None and torch.equal(batch, adj.batch))
    if edge_weight is not None or not is_its_batch or batch_size not in (None, adj.num_graphs):
        raise ValueError(
            "edge_weight and batch go with the edge_index that they describe: "
            "pass them to compute_flow, or to the layer when you create it"
        )
    return adj


def mean_codelength(flow: Flow, s: Tensor | Sequence[Tensor], from_logits: bool) -> Tensor:
    bits = codelength(flow, s, from_logits=from_logits)
    return bits if flow.batch is None else bits.mean()
