"""Checks of users' tensors. Kernels trust every index, so none reaches them unchecked."""

from typing import Any

import torch
from torch import Tensor
from torch_geometric import EdgeIndex

MAX_NODES = 2**31 - 1  # columns are stored as int32


def checked_pairs(pairs: Tensor, num_nodes: int | None, name: str) -> tuple[Tensor, int]:
    """`pairs` as a plain int64 tensor [2, P] with ids in range, and the node count."""
    if pairs.dim() != 2 or pairs.size(0) != 2 or not is_integer(pairs):
        raise ValueError(
            f"{name} must be an integer tensor of shape [2, E], but is {pairs.dtype} of shape "
            f"{tuple(pairs.shape)}; a dense adjacency matrix must have a float dtype"
        )
    stated = []
    if isinstance(pairs, EdgeIndex):
        stated = [size for size in pairs.sparse_size() if size is not None]
        pairs = pairs.as_tensor()
    pairs = pairs.long()
    lowest, highest = map(int, torch.aminmax(pairs)) if pairs.numel() else (0, -1)
    num_nodes = max([highest + 1, *stated]) if num_nodes is None else int(num_nodes)
    if lowest < 0:
        raise ValueError(f"{name} holds the negative node id {lowest}")
    if not 0 <= num_nodes <= MAX_NODES:
        raise ValueError(
            f"a graph has 0 to {MAX_NODES:,} nodes, not {num_nodes:,}; number the nodes from 0"
        )
    if highest >= num_nodes:
        raise ValueError(
            f"{name} holds node id {highest}, out of range for a graph of {num_nodes} nodes"
        )
    return pairs, num_nodes


def checked_weights(weight: Tensor, length: int, name: str) -> Tensor:
    """`weight` [length] or [length, 1] as float32 or float64 [length], finite and non-negative."""
    if weight.shape == (length, 1):
        weight = weight[:, 0]
    if weight.shape != (length,):
        raise ValueError(f"{name} must have shape ({length},), not {tuple(weight.shape)}")
    if weight.dtype != torch.float64:
        weight = weight.float()
    if length:
        lowest, highest = map(float, torch.aminmax(weight.detach()))
        if not -torch.inf < lowest <= highest < torch.inf:
            raise ValueError(f"{name} must be finite, but holds NaN or infinity")
        if lowest < 0:
            raise ValueError(f"{name} must be non-negative, but holds the negative value {lowest}")
    return weight


def checked_batch(batch: Tensor, edge_index: Tensor, num_nodes: int) -> Tensor:
    """`batch` as int64 [N], ascending, with no link between two of its graphs."""
    if batch.shape != (num_nodes,) or not is_integer(batch):
        raise ValueError(
            f"batch must be an integer tensor of shape ({num_nodes},), "
            f"but is {batch.dtype} of shape {tuple(batch.shape)}"
        )
    batch = batch.to(torch.long, copy=True, memory_format=torch.contiguous_format)
    if num_nodes and (batch[0] < 0 or (batch.diff() < 0).any()):
        raise ValueError("batch must be non-negative and ascending, as PyG's DataLoader makes it")
    if not torch.equal(batch.index_select(0, edge_index[0]), batch.index_select(0, edge_index[1])):
        raise ValueError("a link joins two different graphs of the batch")
    return batch


def check_same_device(**tensors: Tensor | None) -> None:
    devices = {}
    for name, tensor in tensors.items():
        if isinstance(tensor, Tensor):
            devices[name] = tensor.device
        elif tensor is not None:
            raise TypeError(f"{name} must be a torch tensor, not {type(tensor).__name__}")
    if len(set(devices.values())) > 1:
        places = ", ".join(f"{name} is on {device}" for name, device in devices.items())
        raise ValueError(f"inputs must be on one device, but {places}; move them with .to(device)")


def is_integer(tensor: Tensor) -> bool:
    return not (tensor.is_floating_point() or tensor.is_complex() or tensor.dtype == torch.bool)


def check_positive(count: Any, name: str) -> int:
    if isinstance(count, bool) or not hasattr(count, "__index__") or count < 1:
        raise ValueError(f"{name} must be a positive integer, not {count!r}")
    return int(count)


def check_seed(seed: Any) -> int:
    """The range that every library behind a method accepts."""
    if isinstance(seed, bool) or not hasattr(seed, "__index__") or not 0 <= seed < 2**32:
        raise ValueError(f"seed must be an integer from 0 to 2**32 - 1, not {seed!r}")
    return int(seed)
