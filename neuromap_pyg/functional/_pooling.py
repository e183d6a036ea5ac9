"""Coarsen features and links by soft assignments, and spread features back."""

import torch
from torch import Tensor

from neuromap_pyg._graph.checks import check_same_device
from neuromap_pyg._graph.convert import to_graph
from neuromap_pyg._graph.graph import Graph
from neuromap_pyg._kernels.runtime.ops import widened
from neuromap_pyg._kernels.sparse.segment_matmul import segment_matmul, segment_outer
from neuromap_pyg._kernels.sparse.spmm import spmm
from neuromap_pyg.functional._assignments import as_scores, checked_levels
from neuromap_pyg.functional._flow import Flow


def probabilities(flow: Flow, x: Tensor, s: Tensor, from_logits: bool) -> Tensor:
    """S [N, K] in the precision that pooling `x` needs, after a check of both shapes."""
    checked_levels(s, flow)
    if flow.ranks.is_distributed:
        raise ValueError("a graph shared by ranks can be scored by MapEquationLoss, but not pooled")
    if not (isinstance(s, Tensor) and s.is_floating_point()):
        raise ValueError("pooling needs float assignments s of shape [N, K]; one-hot encode labels")
    check_same_device(x=x, s=s)
    if x.dim() != 2 or x.size(0) != s.size(0):
        raise ValueError(f"x must have shape [{s.size(0)}, F], not {tuple(x.shape)}")
    dtype = torch.float64 if torch.float64 in (x.dtype, s.dtype, flow.dtype) else torch.float32
    scores = as_scores(s, from_logits, dtype)
    return scores.softmax(1) if from_logits else scores


def coarsen(flow: Flow, x: Tensor, s: Tensor) -> tuple[Tensor, Tensor]:
    """SᵀX [B, K, F] and SᵀAS [B, K, K], for `s` from `probabilities`."""
    neighbors = spmm(flow.adjacency, s, symmetric=flow.is_symmetric)
    if x.layout == torch.strided:
        pooled = segment_outer(s, x.to(s.dtype), flow.node_ptr)
    elif flow.batch is None:
        with torch.autocast(x.device.type, enabled=False):
            pooled = torch.sparse.mm(x.to_sparse_coo().to(s.dtype).t(), s).T.unsqueeze(0)
    else:
        raise ValueError("a batch needs dense features x; call x.to_dense()")
    adj = segment_outer(s, neighbors, flow.node_ptr)
    if adj.dtype == torch.float64:  # the next layer's gradient divides by squared strengths
        adj = adj.masked_fill(adj < 1e-100, 0)
    return like_features(pooled, x), adj


def unpool(x: Tensor, s: Tensor, batch: Tensor | None = None) -> Tensor:
    """S X: give each node the mean of its clusters' features, weighted by membership.

    Args:
        x: Cluster features [K, F], or [B, K, F] with `batch`.
        s: Probabilities [N, K].
        batch: The graph of each node [N].

    Returns:
        Node features [N, F].

    Example:
        >>> import torch
        >>> unpool(torch.tensor([[0.0], [4.0]]), s=torch.tensor([[0.25, 0.75]]))
        tensor([[3.]])
    """
    check_same_device(x=x, s=s, batch=batch)
    graphs = to_graph(s.new_empty(2, 0, dtype=torch.long), None, len(s), batch)
    matrices = x.unsqueeze(0) if x.dim() == 2 else x
    if batch is not None and len(matrices) > graphs.num_graphs:
        graphs = graphs.with_batch_size(len(matrices))
    if s.dim() != 2 or matrices.shape[:-1] != (graphs.num_graphs, s.size(1)):
        raise ValueError(
            f"x of shape {tuple(x.shape)} does not hold a row for each cluster of s, of shape "
            f"{tuple(s.shape)}, in each of {graphs.num_graphs} graphs"
        )
    dtype = torch.promote_types(widened(x).dtype, s.dtype)
    return like_features(segment_matmul(s.to(dtype), matrices.to(dtype), graphs.node_ptr), x)


def unpad(adj: Tensor, mask: Tensor | None, **rows: Tensor) -> tuple[Graph, list[Tensor]]:
    """The graphs of a padded batch `adj` [B, N, N], and the real rows of each of `rows`."""
    check_same_device(adj=adj, mask=mask, **rows)
    shape = adj.shape[:2]
    if adj.dim() != 3 or adj.size(1) != adj.size(2) or adj.layout != torch.strided:
        raise ValueError(f"a padded adj must be dense, of shape [B, N, N], not {tuple(adj.shape)}")
    for name, tensor in rows.items():
        if tensor.dim() != 3 or tensor.shape[:2] != shape:
            raise ValueError(
                f"{name} must have shape [{shape[0]}, {shape[1]}, *], not {tuple(tensor.shape)}"
            )
    mask = adj.new_ones(shape, dtype=torch.bool) if mask is None else mask.bool()
    if mask.shape != shape:
        raise ValueError(f"mask must have shape {tuple(shape)}, not {tuple(mask.shape)}")
    owner, source, target = ((adj != 0) & mask.unsqueeze(1) & mask.unsqueeze(2)).nonzero().T
    node_id = mask.flatten().cumsum(0).view(shape) - 1
    edge_index = torch.stack([node_id[owner, source], node_id[owner, target]])
    batch = mask.nonzero()[:, 0].contiguous()
    links = to_graph(edge_index, adj[owner, source, target], len(batch)).outgoing
    return Graph(links, batch, shape[0]), [tensor[mask] for tensor in rows.values()]


def like_features(result: Tensor, x: Tensor) -> Tensor:
    """Half precision again for a half-precision model; autocast narrows where it is safe."""
    is_half = x.is_floating_point() and x.element_size() < 4
    return (
        result.to(x.dtype) if is_half and not torch.is_autocast_enabled(x.device.type) else result
    )
