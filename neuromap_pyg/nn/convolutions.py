"""Graph convolutions on one sparse product each, equal to PyG's on unweighted graphs.

Messages follow the links, from source to target. Each layer names the matrix it aggregates with
(`operator`), so that an encoder builds it once. Weights are stored [in, out]: the layout that a
product with sparse features reads without a copy.
"""

from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor, nn
from torch_geometric.utils import softmax

from neuromap_pyg._graph.features import Features, num_channels, times
from neuromap_pyg._graph.graph import Graph
from neuromap_pyg._kernels.sparse.csr import Csr
from neuromap_pyg._kernels.sparse.propagate import Propagator
from neuromap_pyg._kernels.sparse.spmm import spmm


@dataclass
class Signal:
    """Features `x` on a graph's matrix."""

    x: Features
    matrix: Csr | None
    fixed: bool = False  #: whether they serve many forward passes
    generator: torch.Generator | None = None  #: for dropout; by default torch's global one

    @property
    def operator(self) -> Csr:
        if self.matrix is None:
            raise ValueError("this encoder passes messages, so it needs a graph")
        return self.matrix

    def carrying(self, x: Tensor) -> "Signal":
        """Other features on the same graph."""
        return Signal(x, self.matrix, generator=self.generator)

    def dropout(self, values: Tensor, share: float, training: bool) -> Tensor:
        """`torch.nn.functional.dropout`, which takes no generator."""
        if not training or share == 0:
            return values
        draws = torch.rand(
            values.shape, generator=self.generator, dtype=torch.float32, device=values.device
        )
        return values * draws.ge_(share).div_(1 - share).to(values.dtype)

    def aggregated_times(self, weight: Tensor) -> Tensor:
        """`operator @ x @ weight`, in the cheaper order."""
        if isinstance(self.x, Tensor) and (self.fixed or num_channels(self.x) < weight.size(1)):
            return self._aggregated @ weight
        return spmm(self.operator, times(self.x, weight))

    @cached_property
    def _aggregated(self) -> Tensor:
        assert isinstance(self.x, Tensor)
        return spmm(self.operator, self.x)


class Dense(nn.Module):
    """`x W + b`, initialised as `torch.nn.Linear` is."""

    def __init__(self, in_channels: int, out_channels: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.empty(in_channels, out_channels))
        self.bias = nn.Parameter(torch.empty(out_channels))
        Dense.reset_parameters(self)

    def reset_parameters(self, generator: torch.Generator | None = None) -> None:
        bound = self.weight.size(0) ** -0.5
        for parameter in self.parameters(recurse=False):
            nn.init.uniform_(parameter, -bound, bound, generator)

    @staticmethod
    def operator(graph: Graph, dtype: torch.dtype) -> Csr | None:
        return None

    def forward(self, signal: Signal) -> Tensor:
        return times(signal.x, self.weight).add_(self.bias)


class GCNLayer(Dense):
    """`D^(-1/2) Â D^(-1/2) x W + b`, where `Â` gives a self-loop to each node without one."""

    def __init__(self, in_channels: int, out_channels: int) -> None:
        super().__init__(in_channels, out_channels)
        GCNLayer.reset_parameters(self)

    def reset_parameters(self, generator: torch.Generator | None = None) -> None:
        nn.init.xavier_uniform_(self.weight, generator=generator)
        nn.init.zeros_(self.bias)

    @staticmethod
    def operator(graph: Graph, dtype: torch.dtype) -> Csr:
        looped = _with_loops(graph.incoming, dtype, keep=1, add=0)
        return Propagator.symmetric(looped).matrix(dtype)

    def forward(self, signal: Signal) -> Tensor:
        return signal.aggregated_times(self.weight).add_(self.bias)


class GINLayer(Dense):
    """A two-layer MLP, with batch norm and SELU, of `(Aᵀ + I) x`."""

    def __init__(self, in_channels: int, out_channels: int) -> None:
        super().__init__(in_channels, out_channels)
        self.norm = nn.BatchNorm1d(out_channels)
        self.out = nn.Linear(out_channels, out_channels)

    def reset_parameters(self, generator: torch.Generator | None = None) -> None:
        super().reset_parameters(generator)
        bound = self.out.in_features**-0.5
        for parameter in self.out.parameters():
            nn.init.uniform_(parameter, -bound, bound, generator)

    @staticmethod
    def operator(graph: Graph, dtype: torch.dtype) -> Csr:
        return _with_loops(graph.incoming, dtype, keep=1, add=1)

    def forward(self, signal: Signal) -> Tensor:
        hidden = signal.aggregated_times(self.weight).add_(self.bias)
        return self.out(torch.selu_(self.norm(hidden)))


class SAGELayer(Dense):
    """`mean(x of the in-neighbours) W + x W_root + b`; the mean is weighted by the links."""

    def __init__(self, in_channels: int, out_channels: int) -> None:
        super().__init__(in_channels, out_channels)
        self.root_weight = nn.Parameter(torch.empty(in_channels, out_channels))
        self.reset_parameters()

    @staticmethod
    def operator(graph: Graph, dtype: torch.dtype) -> Csr:
        return Propagator.mean(graph.incoming).matrix(dtype)

    def forward(self, signal: Signal) -> Tensor:
        root = times(signal.x, self.root_weight)
        return signal.aggregated_times(self.weight).add_(root).add_(self.bias)


class GATLayer(Dense):
    """One attention head over the in-neighbours and the node itself.

    A link's weight multiplies its attention before that is normalised.
    """

    def __init__(self, in_channels: int, out_channels: int, dropout: float = 0.0) -> None:
        super().__init__(in_channels, out_channels)
        self.attention = nn.Parameter(torch.empty(out_channels, 2))  # as source, as target
        self.dropout = dropout
        self.reset_parameters()

    def reset_parameters(self, generator: torch.Generator | None = None) -> None:
        nn.init.xavier_uniform_(self.weight, generator=generator)
        nn.init.zeros_(self.bias)
        bound = (6 / (1 + self.weight.size(1))) ** 0.5
        nn.init.uniform_(self.attention, -bound, bound, generator)

    @staticmethod
    def operator(graph: Graph, dtype: torch.dtype) -> Csr:
        return _with_loops(graph.incoming, dtype, keep=0, add=1)

    def forward(self, signal: Signal) -> Tensor:
        links, hidden = signal.operator, times(signal.x, self.weight)
        rows = links.rows()
        source, target = (hidden @ self.attention).unbind(1)
        score = source.index_select(0, links.col) + target.index_select(0, rows)
        score = nn.functional.leaky_relu(score, 0.2) + links.values(hidden.dtype).log()
        attention = softmax(score, rows, num_nodes=links.num_rows)
        attention = signal.dropout(attention, self.dropout, self.training)
        return spmm(links.with_weight(attention), hidden) + self.bias


def _with_loops(links: Csr, dtype: torch.dtype, keep: int, add: int) -> Csr:
    """Existing self-loops become `keep * weight + add`; the other nodes get one of weight 1."""
    row, col, weight = links.rows(), links.col.long(), links.values(dtype)
    is_loop = row == col
    loop_weight = weight.new_ones(links.num_rows)
    loop_weight = loop_weight.index_put((row[is_loop],), keep * weight[is_loop] + add)
    nodes = torch.arange(links.num_rows, device=links.device)
    return Csr.from_entries(
        torch.cat([row, nodes]),
        torch.cat([col, nodes]),
        torch.cat([weight * ~is_loop, loop_weight]),
        (links.num_rows, links.num_rows),
    )
