"""The map equation of hard, soft and nested assignments."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from neuromap_pyg._kernels.cluster_sums import cluster_sums
from neuromap_pyg._kernels.segment_matmul import segment_matmul
from neuromap_pyg._kernels.within_labels import weight_within
from neuromap_pyg.functional import assignments
from neuromap_pyg.functional.flow import Flow, plogp


class ClusterFlows(NamedTuple):
    """float64 [B, K] each."""

    enter: Tensor
    exit: Tensor
    #: What a cluster's codebook names besides its exit: its nodes' flow, or in a hierarchy the
    #: enter flow of its subclusters.
    content: Tensor


def codelength(flow: Flow, s: Tensor | Sequence[Tensor], *, from_logits: bool = False) -> Tensor:
    r"""The map equation, in bits per step of the walker.

    With :math:`C = S^\top F S`, :math:`f(x) = x \log_2 x`, and the exit and enter flows the row
    and column sums of C without its diagonal,

    .. math:: L = f(\sum enter) - \sum f(enter) - \sum f(exit) + \sum f(exit + S^\top p)
        - \sum f(p)

    (Rosvall and Bergstrom, PNAS 2008; soft form: Blöcker, Tan and Scholtes, NeurIPS 2024). C is
    never built. A soft value can lie below that of every hard partition, so compare methods by
    the codelength of their labels.

    Args:
        flow: From `compute_flow`.
        s: Integer labels [N] or probabilities [N, K]. A list, finest first, is a hierarchy: each
            further level assigns the clusters of the level before, as labels [K] or
            probabilities [K, K'] ([B, K, K'] to differ by graph). Nested labels [N] do too.
        from_logits: Whether float assignments are logits. This is faster, and on a GPU it spares
            the wait for the check that rows sum to 1.

    Returns:
        A scalar, or [B] where the flow has a batch.
    """
    if not isinstance(flow, Flow):
        raise TypeError(f"flow must come from compute_flow, but is a {type(flow).__name__}")
    levels = assignments.checked_levels(s, flow)
    dtype = flow.dtype
    for level in levels:
        dtype = torch.float64 if level.dtype == torch.float64 else dtype
    if any(level.is_floating_point() for level in levels):
        flows = _soft_flows(flow, levels, from_logits, dtype)
    else:
        flows = _hard_flows(flow, levels)
    bits = bits_of(flows, flow.node_entropy).to(dtype)
    return bits.squeeze(0) if flow.batch is None else bits


def bits_of(levels: Sequence[ClusterFlows], node_entropy: Tensor) -> Tensor:
    """The codelength [B] of a tree of clusters, finest level first."""
    bits = node_entropy + plogp(levels[-1].enter.sum(1))
    for enter, exit, content in levels:
        used, entering, leaving = plogp(torch.stack([exit + content, enter, exit])).unbind()
        bits = bits + (used - entering - leaving).sum(1)
    return bits


def flows_of_sums(sums: Tensor, link_unit: Tensor) -> ClusterFlows:
    """From [B, R + 1, K]: each cluster's `Flow.masses`, then its link counts with itself."""
    visits, leaving, entering, *teleport, within = sums.unbind(1)
    within = within * (link_unit.unsqueeze(1) / 2)
    if teleport:
        source, target = teleport
        leaving = leaving + source * target.sum(1, keepdim=True)
        entering = entering + target * source.sum(1, keepdim=True)
        within = within + source * target
    return ClusterFlows(entering - within, leaving - within, visits)


def _soft_flows(
    flow: Flow, levels: list[Tensor], from_logits: bool, dtype: torch.dtype
) -> list[ClusterFlows]:
    def flows_of(scores: Tensor, are_logits: bool) -> ClusterFlows:
        sums = cluster_sums(scores, flow.link_counts, flow.masses, flow.node_ptr, are_logits)
        return flows_of_sums(sums, flow.link_unit)

    if len(levels) == 1:
        return [flows_of(assignments.as_scores(levels[0], from_logits, dtype), from_logits)]
    nodes, *parents = assignments.as_matrices(levels, flow, from_logits, dtype)
    flows = [flows_of(nodes, False)]
    for parent in parents:
        nodes = segment_matmul(nodes, parent, flow.node_ptr)
        content = (flows[-1].enter.unsqueeze(2) * parent).sum(1)
        flows.append(flows_of(nodes, False)._replace(content=content))
    return flows


def _hard_flows(flow: Flow, levels: list[Tensor]) -> list[ClusterFlows]:
    flows: list[ClusterFlows] = []
    for labels, width, parent in assignments.as_nested_labels(levels, flow):
        within = weight_within(flow.link_counts, labels, labels)
        per_node = torch.cat([flow.masses, within.unsqueeze(1)], 1)
        sums = per_node.new_zeros(flow.num_graphs * width, per_node.size(1))
        sums = sums.index_add(0, labels, per_node).unflatten(0, (flow.num_graphs, width))
        level = flows_of_sums(sums.mT, flow.link_unit)
        if parent is not None:
            content = level.enter.new_zeros(level.enter.numel())
            content = content.index_add(0, parent, flows[-1].enter.flatten())
            level = level._replace(content=content.view_as(level.enter))
        flows.append(level)
    return flows
