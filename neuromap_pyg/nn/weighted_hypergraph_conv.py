"""A hypergraph convolution with a weight per incidence."""

import torch
from torch import Tensor
from torch_geometric.nn import Linear
from torch_geometric.utils import scatter

from neuromap_pyg._graph.per_graph import divide


class WeightedHypergraphConv(torch.nn.Module):
    """X' = D⁻¹ H B⁻¹ Hᵀ X Θ + b, for a weighted incidence matrix H.

    After `Bai, Zhang and Torr, 2021 <https://arxiv.org/abs/1901.08150>`__. D and B hold the row and
    column sums of H, so both steps are weighted means. With weights of 1 it equals PyG's
    `HypergraphConv`, whose parameters it can load.

    Args:
        in_channels: The width of the input.
        out_channels: The width of the output.
        bias: Whether to learn b.

    Example:
        >>> import torch
        >>> hyperedge_index = torch.tensor([[0, 1, 1, 2], [0, 0, 1, 1]])
        >>> WeightedHypergraphConv(5, 2)(torch.ones(3, 5), hyperedge_index, torch.rand(4)).shape
        torch.Size([3, 2])
    """

    def __init__(self, in_channels: int, out_channels: int, bias: bool = True) -> None:
        super().__init__()
        self.lin = Linear(in_channels, out_channels, bias=False, weight_initializer="glorot")
        self.bias = torch.nn.Parameter(torch.zeros(out_channels)) if bias else None

    def reset_parameters(self) -> None:
        self.lin.reset_parameters()
        if self.bias is not None:
            torch.nn.init.zeros_(self.bias)

    def forward(
        self,
        x: Tensor,
        hyperedge_index: Tensor,
        incidence_weight: Tensor | None = None,
        num_hyperedges: int | None = None,
    ) -> Tensor:
        """From `x` [N, in], `hyperedge_index` [2, I] and non-negative weights [I] to [N, out].

        `num_hyperedges` spares a wait for the device.
        """
        node, hyperedge = hyperedge_index
        if incidence_weight is None:
            incidence_weight = torch.ones_like(node, dtype=torch.float32)
        if incidence_weight.shape != node.shape:
            raise ValueError(
                f"incidence_weight must have shape {tuple(node.shape)}, "
                f"not {tuple(incidence_weight.shape)}"
            )
        if num_hyperedges is None:
            num_hyperedges = int(hyperedge.max()) + 1 if len(hyperedge) else 0
        pooled = _mean(self.lin(x), node, hyperedge, incidence_weight, num_hyperedges)
        out = _mean(pooled, hyperedge, node, incidence_weight, x.size(0))
        return out if self.bias is None else out + self.bias


def _mean(x: Tensor, source: Tensor, target: Tensor, weight: Tensor, size: int) -> Tensor:
    share = divide(weight, scatter(weight, target, dim_size=size).index_select(0, target))
    return scatter(x.index_select(0, source) * share.to(x.dtype)[:, None], target, dim_size=size)
