"""The one place that touches PyG's private record of how a `Batch` splits into its graphs.

The public way is to split the batch, transform each graph and collate again. That takes many times
as long, and loses every attribute that was set on the batch after collating.
"""

import torch
from torch import Tensor
from torch_geometric.data import Batch

_RECORD = ("_slice_dict", "_inc_dict", "_num_graphs", "_num_nodes")


def record_slices(
    batch: Batch, key: str, graph_of: Tensor, increments: Tensor | None = None
) -> Tensor:
    """Tell a batch which graph each item of `key` belongs to, so that `batch[i]` can undo it."""
    counts = torch.bincount(graph_of, minlength=batch.num_graphs).cpu()
    slices = torch.nn.functional.pad(counts.cumsum(0), (1, 0))
    if hasattr(batch, "_slice_dict"):  # both dicts are shared with the caller's batch
        increments = batch._inc_dict.get(key) if increments is None else increments
        batch._slice_dict = {**batch._slice_dict, key: slices}
        batch._inc_dict = {**batch._inc_dict, key: increments}
    if f"{key}_batch" in batch:  # from `follow_batch`
        batch[f"{key}_batch"], batch[f"{key}_ptr"] = graph_of, slices.to(graph_of.device)
    return slices


def batch_of(kind: type, batch: Batch) -> Batch:
    """A shallow copy of `batch` whose graphs are of the class `kind`."""
    copy = Batch(_base_cls=kind).update(batch.to_dict())
    for name in _RECORD:
        if hasattr(batch, name):
            setattr(copy, name, getattr(batch, name))
    return copy
