"""The flow of a random walker: what the map equation describes."""

import math
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import torch
from torch import Tensor

from neuromap_pyg._graph.convert import GraphLike, links_of_data, to_graph
from neuromap_pyg._graph.graph import Graph
from neuromap_pyg._graph.ranks import Ranks
from neuromap_pyg._kernels.map_equation.formula import LEAST_FLOW
from neuromap_pyg._kernels.sparse.csr import Csr
from neuromap_pyg._kernels.sparse.propagate import reciprocal
from neuromap_pyg.functional._random_walk import visit_rates

_VISIT_TOLERANCE = 1e-11

#: The columns of `Flow.masses`; the last two exist under recorded teleportation only.
NODE, OUT, IN, SOURCE, TARGET = range(5)


@dataclass(frozen=True, eq=False, repr=False)
class Flow:
    """Node flow p and link flow F of a graph, or of each graph of a batch.

    Made by `compute_flow`. The values are held in float64 whatever `dtype` says, so converting a
    flow loses nothing: `dtype` is the type of `node_flow` and the least type of a codelength.

    Example:
        >>> import torch
        >>> from neuromap_pyg.functional import compute_flow
        >>> compute_flow(torch.tensor([[0, 1], [1, 0]])).double()
        Flow(num_nodes=2, num_graphs=1, dtype=torch.float64, device=cpu)
    """

    #: Symmetric, and F + Fᵀ once multiplied by `link_unit`. An undirected, unweighted graph thus
    #: stores no value per link.
    link_counts: Csr
    link_unit: Tensor  #: [B]
    masses: Tensor  #: [N, 3 or 5]: p, F 1, Fᵀ 1, and the recorded teleportation's t and v
    #: [B, 3, R + 1]: turns a cluster's R masses and its link counts with itself into the flow
    #: that enters it along links, the flow that exits it, and the latter plus its node flow.
    to_words: Tensor
    node_entropy: Tensor  #: [B]: −Σ p log2 p, the codelength of a single cluster
    node_ptr: Tensor  #: [B + 1]
    batch: Tensor | None
    dtype: torch.dtype
    adjacency: Csr  #: A, which pooling coarsens
    is_symmetric: bool  #: whether A is
    ranks: Ranks

    @property
    def node_flow(self) -> Tensor:
        """The visit rate p of each node [N]. It sums to 1 in each graph that has links."""
        return self.masses[:, NODE].to(self.dtype, copy=True)

    @property
    def out_flow(self) -> Tensor:
        """The flow along the links that leave each node, float64 [N]."""
        return self.masses[:, OUT]

    @property
    def recorded(self) -> bool:
        return self.masses.size(1) > SOURCE

    @property
    def links(self) -> Csr:
        """F + Fᵀ in float64, self-loops included."""
        counts = self.link_counts
        unit = self.link_unit if self.batch is None else self.link_unit[self.batch][counts.rows()]
        return counts.with_weight(counts.values(torch.float64) * unit)

    @property
    def num_nodes(self) -> int:
        return self.masses.size(0)

    @property
    def num_graphs(self) -> int:
        return self.link_unit.size(0)

    @property
    def device(self) -> torch.device:
        return self.masses.device

    def to(self, *args: Any, **kwargs: Any) -> "Flow":
        """The flow on another device or with another result type; arguments as `Tensor.to`."""
        probe = torch.empty(0, dtype=self.dtype, device=self.device).to(*args, **kwargs)
        parts = {name: part for name, part in vars(self).items() if isinstance(part, Tensor | Csr)}
        copies = {id(part): part.to(probe.device) for part in parts.values()}  # keeps sharing
        moved: dict[str, Any] = {name: copies[id(part)] for name, part in parts.items()}
        return replace(self, **moved, dtype=torch.promote_types(probe.dtype, torch.float32))

    def double(self) -> "Flow":
        return self.to(torch.float64)

    def float(self) -> "Flow":
        return self.to(torch.float32)

    @staticmethod
    def from_data(data: Any) -> "Flow":
        """The flow that the `AddFlow` transform stored on a `Data` or on the graphs of a batch."""
        if "flow_state" not in data:
            raise ValueError("the data holds no flow; apply the AddFlow transform first")
        graph = Graph.from_links(links_of_data(data))
        return _assemble(graph, Walk.unpack(data.flow_state.double(), graph))

    def __repr__(self) -> str:
        return (
            f"Flow(num_nodes={self.num_nodes}, num_graphs={self.num_graphs}, "
            f"dtype={self.dtype}, device={self.device})"
        )


@torch.compiler.disable
def compute_flow(
    adj: GraphLike,
    edge_weight: Tensor | None = None,
    num_nodes: int | None = None,
    *,
    batch: Tensor | None = None,
    batch_size: int | None = None,
    teleportation: float = 0.15,
    teleport_to: str = "links",
    recorded: bool = False,
    markov_time: float = 1.0,
) -> Flow:
    r"""The flow of a random walker with teleportation, as in Infomap's directed model.

    With T the row-normalised adjacency matrix and v the teleportation target, the visit rates are
    :math:`r \propto (I - (1 - \alpha) T^\top)^{-1} v` and the link flow is
    :math:`F \propto \mathrm{diag}(r) T` (`Lambiotte and Rosvall, 2012
    <https://arxiv.org/abs/1112.5252>`__). With the defaults, an undirected graph has
    :math:`F = A / \sum A`. Gradients reach the weights.

    Args:
        adj: A `Data`, an `edge_index` [2, E], a NetworkX graph, or a matrix A [N, N] whose entry
            (i, j) is the link i → j. PyG's `adj_t` is its transpose: pass the `Data` that holds it.
        edge_weight: Non-negative weights [E] for an `edge_index`. Repeated links add up.
        num_nodes: N; by default what `adj` or `batch` states, or the largest id plus one.
        batch: The graph of each node [N]. Each graph gets its own flow.
        batch_size: B, which `batch` cannot show if the last graphs are empty. A `Batch` states it.
        teleportation: The probability α of a jump at each step.
        teleport_to: Whether jumps land on `"links"`, by weight, or on `"nodes"`, uniformly.
        recorded: Whether jumps count as steps that the code must describe.
        markov_time: A factor on F. Above 1 it favours fewer, larger clusters.

    Returns:
        A `Flow`, on the graph's device.

    Example:
        >>> import torch
        >>> compute_flow(torch.tensor([[0, 1, 1, 2], [1, 0, 2, 1]])).node_flow
        tensor([0.2500, 0.5000, 0.2500])
    """
    settings = FlowSettings(teleportation, teleport_to, recorded, markov_time)
    graph = to_graph(adj, edge_weight, num_nodes, batch)
    if batch_size is not None:
        graph = graph.with_batch_size(batch_size)
    return _assemble(graph, settings.walk(graph))


class Walk(NamedTuple):
    link_factor: Tensor  #: [N]: F = diag(link_factor) A
    node_flow: Tensor
    teleport: Tensor | None  #: [N, 2]: t and v
    factor_is_even: bool  #: whether `link_factor` is one number per graph

    def pack(self, graph: Graph) -> Tensor:
        """[N, 3 or 5], a node attribute that PyG can batch and store. Column 0 ties it to A."""
        state = torch.stack([graph.outgoing.row_sums(), self.link_factor, self.node_flow], 1)
        return state if self.teleport is None else torch.cat([state, self.teleport], 1)

    @staticmethod
    def unpack(state: Tensor, graph: Graph) -> "Walk":
        strength, factor, node_flow = state[:, :3].unbind(1)
        found = graph.outgoing.row_sums()
        if len(found) != len(state) or not torch.allclose(strength, found, rtol=1e-6, atol=0):
            raise ValueError("the links have changed since AddFlow ran; apply it last")
        first = factor[:1] if graph.batch is None else factor[graph.node_ptr[graph.batch]]
        teleport = state[:, 3:] if state.size(1) > 3 else None
        return Walk(factor, node_flow, teleport, bool((factor == first).all()))


@dataclass(frozen=True)
class FlowSettings:
    """The checked keywords of `compute_flow`."""

    teleportation: float = 0.15
    teleport_to: str = "links"
    recorded: bool = False
    markov_time: float = 1.0

    def __post_init__(self) -> None:
        if not 0 < self.teleportation <= 1:
            raise ValueError(f"teleportation must be in (0, 1], not {self.teleportation}")
        if self.teleport_to not in ("links", "nodes"):
            raise ValueError(f"teleport_to must be 'links' or 'nodes', not {self.teleport_to!r}")
        if not 0 < self.markov_time < math.inf:
            raise ValueError(f"markov_time must be positive and finite, not {self.markov_time}")

    def walk(self, graph: Graph) -> Walk:
        strength = graph.outgoing.row_sums()
        if graph.dtype == torch.float64 and not graph.graph_total(strength).isfinite().all():
            raise ValueError("the weights add up to more than float64 holds; scale them down")
        damping, known_rates = 1 - self.teleportation, None
        if self.teleport_to == "nodes":
            target = _shares(graph, torch.ones_like(strength))
        elif graph.is_symmetric and not graph.requires_grad and not self.recorded:
            unit = reciprocal(graph.graph_total(strength)).expand_as(strength)
            return Walk(unit * self.markov_time, strength * unit, None, True)
        else:
            target = _shares(graph, graph.incoming.row_sums() if self.recorded else strength)
            known_rates = target.detach() / self.teleportation if graph.is_symmetric else None
        rates = _shares(graph, visit_rates(graph, target, damping, _VISIT_TOLERANCE, known_rates))
        linked = strength > 0
        if self.recorded:
            source = torch.where(linked, self.teleportation * rates, rates)
            factor = damping * self.markov_time * rates * reciprocal(strength)
            return Walk(factor, rates, torch.stack([source, target], 1), False)
        factor = _shares(graph, rates * linked) * reciprocal(strength)
        arriving = _arriving(graph, factor)
        return Walk(factor * self.markov_time, arriving, None, False)


def safe_log2(x: Tensor) -> Tensor:
    """Clamping inside the logarithm is what keeps the gradient of x log2 x finite at 0."""
    return x.clamp_min(LEAST_FLOW).log2()


def plogp(x: Tensor) -> Tensor:
    return x * safe_log2(x)


def _assemble(graph: Graph, walk: Walk) -> Flow:
    links, factor = graph.outgoing, walk.link_factor
    out_flow = links.row_sums() * factor
    undirected = walk.factor_is_even and graph.is_symmetric and not graph.requires_grad
    unit = factor.new_ones(graph.num_graphs)
    if undirected and links.weight is None and graph.num_nodes:
        first_nodes = graph.node_ptr[:-1].clamp_max(graph.num_nodes - 1)
        unit = 2 * factor.index_select(0, first_nodes)
    else:
        links = _scaled(links, factor.index_select(0, links.rows()))
        if undirected:
            unit = 2 * unit
        else:
            incoming = graph.incoming
            per_link = graph.ranks.gather(factor).index_select(0, incoming.col)
            links = links.plus(_scaled(incoming, per_link))
    in_flow = out_flow if undirected else _arriving(graph, factor)
    masses = torch.stack([walk.node_flow, out_flow, in_flow], 1)
    if walk.teleport is not None:
        masses = torch.cat([masses, walk.teleport], 1)
    terms = plogp(walk.node_flow)
    if graph.batch is None:
        entropy = -graph.graph_total(terms).unsqueeze(0)
    else:
        entropy = torch.zeros_like(unit).index_add(0, graph.batch, terms, alpha=-1)
    to_words = unit.new_zeros(graph.num_graphs, 3, masses.size(1) + 1)
    to_words[:, :, :3] = unit.new_tensor([[0, 0, 1], [0, 1, 0], [1, 1, 0]])
    to_words[:, :, -1] = unit.unsqueeze(1) / -2
    return Flow(
        link_counts=links,
        link_unit=unit,
        masses=masses,
        to_words=to_words,
        node_entropy=entropy,
        node_ptr=graph.node_ptr,
        batch=graph.batch,
        dtype=graph.dtype,
        adjacency=graph.outgoing,
        is_symmetric=graph.is_symmetric,
        ranks=graph.ranks,
    )


def _arriving(graph: Graph, link_factor: Tensor) -> Tensor:
    return graph.ranks.product(graph.incoming, link_factor.unsqueeze(1)).squeeze(1)


def _scaled(links: Csr, per_link: Tensor) -> Csr:
    return links.with_weight(per_link if links.weight is None else per_link.mul_(links.weight))


def _shares(graph: Graph, values: Tensor) -> Tensor:
    return values * reciprocal(graph.graph_total(values))
