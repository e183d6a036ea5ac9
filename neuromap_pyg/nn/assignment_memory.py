"""The cluster sums of a whole graph, from the assignments of a mini-batch of its nodes.

The other nodes keep the assignments that they last had. When a batch's rows change by D, the mass
sums change by `massesᵀ D`, and each cluster's links with itself by `Σ_i D_i (Y_i + Y'_i)`, where Y
and Y' are the batch's rows of `links @ S` before and after. So a step reads only the batch's links.
Rounding errors scale with D, not with the sums, and those are float64: they need no recount.
"""

from collections.abc import Sequence
from typing import Self

import torch
from torch import Tensor

from neuromap_pyg._graph.checks import check_same_device, is_integer
from neuromap_pyg._kernels.map_equation.cluster_sums import checked_probabilities
from neuromap_pyg._kernels.runtime.private.huge_pages import new_matrix
from neuromap_pyg._kernels.sparse.csr import Csr
from neuromap_pyg._kernels.sparse.spmm import product
from neuromap_pyg.functional._assignments import as_scores
from neuromap_pyg.functional._flow import Flow


class AssignmentMemory:
    """Each node's last probabilities `s` [N, K], uniform at first, and their `soft_sums`."""

    @torch.inference_mode(False)  # a first call in that mode must not lock out training
    def __init__(self, flow: Flow, num_clusters: int, dtype: torch.dtype) -> None:
        uniform = flow.masses.new_tensor(1 / num_clusters, dtype=dtype)
        self.s = new_matrix(uniform, flow.num_nodes, num_clusters).fill_(uniform)
        masses = flow.masses.sum(0) * uniform.double()
        within = flow.link_counts.row_sums().sum(0, keepdim=True) * uniform.double().square()
        self.sums = torch.cat([masses, within]).view(1, -1, 1).repeat(1, 1, num_clusters)

    @torch.inference_mode(False)
    def to(self, device: torch.device, dtype: torch.dtype) -> Self:
        self.s, self.sums = self.s.to(device, dtype), self.sums.to(device)
        return self

    def sums_with(self, flow: Flow, nodes: Tensor, s: Tensor, *, remember: bool) -> Tensor:
        """The sums [1, R + 1, K] if the distinct `nodes` have the rows `s`, with their gradient."""
        links = _rows(flow.link_counts, nodes)
        old = self.s.index_select(0, nodes)
        y_before = product(*links, self.s)
        is_kept = False
        try:
            self.s.index_copy_(0, nodes, s.detach())
            y_after = product(*links, self.s)
            change = s - old
            masses = flow.masses.index_select(0, nodes).T @ change.double()
            # The value is change * (y_before + y_after), and the gradient 2 * y_after.
            within = 2 * change * y_after - change.detach() * (y_after - y_before)
            sums = self.sums + torch.cat([masses, within.double().sum(0, keepdim=True)])
            # One overflow in half precision must not spoil every later step.
            is_kept = remember and bool(sums.isfinite().all())
        finally:
            if is_kept:
                self.sums.copy_(sums.detach())
            else:
                self.s.index_copy_(0, nodes, old)
        return sums


def checked_rows(flow: Flow, s: Tensor | Sequence[Tensor], n_id: Tensor) -> Tensor:
    """`s`, if it holds assignments of the nodes `n_id` of the flow's graph."""
    if flow.num_graphs != 1 or flow.ranks.is_distributed or flow.masses.requires_grad:
        raise ValueError(
            "n_id needs the flow of one whole graph, whose weights need no gradient: "
            "not a batch of graphs, or a rank's share"
        )
    if not (isinstance(s, Tensor) and s.is_floating_point() and s.dim() == 2 and s.size(1) > 0):
        raise ValueError(
            "with n_id, s must be float assignments of shape [len(n_id), K], not labels or levels"
        )
    if s.layout != torch.strided:
        raise ValueError("s must be a dense tensor; call s.to_dense()")
    check_same_device(s=s, n_id=n_id, flow=flow.masses)
    if n_id.dim() != 1 or not is_integer(n_id):
        raise ValueError(
            f"n_id must be a vector of node ids, but is {n_id.dtype} of shape {tuple(n_id.shape)}"
        )
    if len(n_id) != len(s):
        raise ValueError(f"s needs a row for each of the {len(n_id)} ids in n_id, but has {len(s)}")
    for extreme in map(int, torch.aminmax(n_id)) if len(n_id) else ():
        if not 0 <= extreme < flow.num_nodes:
            raise ValueError(
                f"n_id holds node id {extreme}, out of range for a graph of {flow.num_nodes} "
                "nodes; create the loss with the whole graph, and its num_nodes"
            )
    return s


def distinct_rows(
    s: Tensor, n_id: Tensor, from_logits: bool, dtype: torch.dtype
) -> tuple[Tensor, Tensor]:
    """The distinct nodes of `n_id` and their probabilities: for a repeated node, their mean."""
    scores = as_scores(s, from_logits, dtype)
    s = scores.softmax(1) if from_logits else checked_probabilities(scores)
    nodes, place, counts = n_id.long().unique(return_inverse=True, return_counts=True)
    if len(nodes) == len(n_id):
        return n_id.long(), s
    totals = s.new_zeros(len(nodes), s.size(1)).index_add(0, place, s)
    return nodes, totals / counts.unsqueeze(1)


def _rows(links: Csr, nodes: Tensor) -> tuple[Tensor, Tensor, Tensor | None]:
    """`ptr`, `col` and `weight` of the matrix's rows `nodes`."""
    _, entries = links.entries_of(nodes)
    counts = links.ptr[nodes + 1] - links.ptr[nodes]
    ptr = torch.nn.functional.pad(counts.cumsum(0), (1, 0))
    weight = None if links.weight is None else links.weight.index_select(0, entries)
    return ptr, links.col.index_select(0, entries), weight
