"""Check assignments of nodes to clusters, and bring them to the forms that kernels read."""

from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch import Tensor

from neuromap_pyg._graph.checks import is_integer
from neuromap_pyg._kernels.map_equation.cluster_sums import ROW_SUM_TOLERANCE, checked_probabilities
from neuromap_pyg.functional._flow import Flow


def checked_levels(s: Tensor | Sequence[Tensor], flow: Flow) -> list[Tensor]:
    """`s` as a list of levels, whose types, devices and first shape are right."""
    levels: list[Any] = list(s) if isinstance(s, list | tuple) else [s]
    if not levels:
        raise ValueError("s is an empty list; a hierarchy needs at least one level")
    if flow.ranks.is_distributed and len(levels) > 1:
        raise ValueError("a graph shared by ranks takes one level of assignments, not a hierarchy")
    for depth, level in enumerate(levels):
        if not isinstance(level, Tensor):
            raise TypeError(f"s must be a tensor or a list of tensors, not {type(level).__name__}")
        if level.device != flow.device:
            raise ValueError(
                f"s is on the device {level.device}, but the flow is on {flow.device}; "
                "move the flow or the layer with .to(device)"
            )
        is_soft = level.is_floating_point() and level.dim() in ((2, 3) if depth else (2,))
        is_hard = is_integer(level) and level.dim() == 1
        if level.layout != torch.strided:
            raise ValueError("s must be a dense tensor; pass labels, or call s.to_dense()")
        if not (is_hard or (is_soft and level.size(-1) > 0)):
            raise ValueError(
                "s must be integer labels of shape [N] or float assignments of shape [N, K], "
                f"but is {level.dtype} of shape {tuple(level.shape)}"
            )
    if levels[0].size(0) != flow.num_nodes:
        advice = "if its last nodes are isolated, pass num_nodes"
        if levels[0].size(0) < flow.num_nodes:
            advice = "to score a mini-batch of its nodes, pass n_id to MapEquationLoss"
        raise ValueError(
            f"s has shape {tuple(levels[0].shape)}, but the graph has {flow.num_nodes} nodes; "
            f"{advice}"
        )
    return levels


def as_scores(s: Tensor, from_logits: bool, dtype: torch.dtype) -> Tensor:
    """Logits or probabilities in `dtype`, which is float32 or wider."""
    scores = s.to(dtype)
    if from_logits or s.element_size() >= 4:
        return scores
    # Undo half precision's rounding of the row sums, but leave wrong rows wrong for the check.
    total = scores.sum(-1, keepdim=True)
    return scores / total.clamp(1 - ROW_SUM_TOLERANCE, 1 + ROW_SUM_TOLERANCE)


def as_matrices(
    levels: list[Tensor], flow: Flow, from_logits: bool, dtype: torch.dtype
) -> list[Tensor]:
    """A hierarchy as probabilities: [N, K], then [B, K, K'] for each further level."""
    matrices: list[Tensor] = []
    for depth, level in enumerate(levels):
        if level.is_floating_point():
            scores = as_scores(level, from_logits, dtype)
            matrix = scores.softmax(-1) if from_logits else checked_probabilities(scores)
        else:
            width = _num_ids(level)
            for above in levels[depth + 1 : depth + 2]:
                width = max(width, above.size(-2 if above.is_floating_point() else 0))
            matrix = torch.nn.functional.one_hot(level.long(), width).to(dtype)
        if matrices:
            expected = flow.num_graphs, matrices[-1].size(-1)
            if matrix.shape[:-1] not in (expected, expected[1:]):
                raise _level_mismatch(depth, level, expected[1])
            matrix = matrix.expand(*expected, -1)
        matrices.append(matrix)
    return matrices


def as_nested_labels(
    levels: list[Tensor], flow: Flow
) -> Iterator[tuple[Tensor, int, Tensor | None]]:
    """For each level: the nodes' slots in a [B, width] table, its width, and for each slot of the
    level before, its parent's slot."""
    labels, finer, finer_width = levels[0].long(), None, 0
    for depth, level in enumerate(levels):
        _num_ids(level)
        if depth:
            count = _num_ids(labels)
            if len(level) == flow.num_nodes != count:
                labels = level.long()
            elif len(level) >= count:
                labels = level.long()[labels]
            else:
                raise _level_mismatch(depth, level, count)
        slots, width = _slots(labels, flow)
        parent = None
        if finer is not None:
            parent = slots.new_zeros(flow.num_graphs * finer_width).index_copy_(0, finer, slots)
            if not torch.equal(parent[finer], slots):
                raise ValueError(
                    f"level {depth} of s splits a cluster of level {depth - 1}; "
                    "a hierarchy is nested, finest first"
                )
        yield slots, width, parent
        finer, finer_width = slots, width


def _slots(labels: Tensor, flow: Flow) -> tuple[Tensor, int]:
    if flow.ranks.is_distributed:  # the ranks must number the clusters alike
        ids = flow.ranks.gather(labels).unique()
        return torch.searchsorted(ids, labels.contiguous()), len(ids)
    width = _num_ids(labels)
    if width > len(labels):  # large ids cost no memory
        ids, labels = labels.unique(return_inverse=True)
        width = len(ids)
    if flow.batch is None:
        return labels, width
    if flow.num_graphs * width > len(labels):  # ids that run on from graph to graph
        rank = (flow.batch * width + labels).unique(return_inverse=True)[1]
        first = rank.new_zeros(flow.num_graphs)
        first.scatter_reduce_(0, flow.batch, rank, "amin", include_self=False)
        labels = rank - first[flow.batch]
        width = _num_ids(labels)
    return flow.batch * width + labels, width


def _num_ids(labels: Tensor) -> int:
    lowest, highest = map(int, torch.aminmax(labels)) if labels.numel() else (0, 0)
    if lowest < 0:
        raise ValueError(f"labels must be non-negative, but s holds {lowest}")
    return highest + 1


def _level_mismatch(depth: int, level: Tensor, num_clusters: int) -> ValueError:
    return ValueError(
        f"level {depth} of s has shape {tuple(level.shape)}, but needs a row for each of the "
        f"{num_clusters} clusters of level {depth - 1}"
    )
