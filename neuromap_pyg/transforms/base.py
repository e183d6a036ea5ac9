"""What the transforms share: reading a graph, and writing attributes that keep a batch whole."""

import inspect
import weakref
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch_geometric.data import Batch, Data
from torch_geometric.transforms import BaseTransform

from neuromap_pyg._kernels.runtime.arrays import Array, as_tensor
from neuromap_pyg.transforms.lifted_data import LIFTED_KEYS

_NOT_PER_EDGE = frozenset({"edge_index", "ptr", "batch", *LIFTED_KEYS})


class GraphTransform(BaseTransform):
    """A transform of `Data`, whose constructor arguments are attributes of the same names."""

    def __call__(self, data: Data) -> Data:
        if not isinstance(data, Data):
            raise TypeError(
                f"{type(self).__name__} takes a Data or a Batch of them, not {type(data).__name__}"
            )
        return self.forward(_shallow_copy(data))

    def __repr__(self) -> str:
        # PyG tells a stale `pre_transform` by this text, so it lists every argument.
        names = inspect.signature(type(self)).parameters
        arguments = ", ".join(f"{name}={getattr(self, name)!r}" for name in names)
        return f"{type(self).__name__}({arguments})"


def _shallow_copy(data: Data) -> Data:
    """`copy.copy(data)`, without the `__setattr__` hooks that take most of its time."""
    kind, store = type(data), data._store
    if kind.__copy__ is not Data.__copy__:
        return data.__copy__()
    copy, own = object.__new__(kind), object.__new__(type(store))
    copy.__dict__.update(data.__dict__, _store=own)
    own.__dict__.update(store.__dict__, _mapping=store._mapping.copy(), _parent=weakref.ref(copy))
    own.__dict__.pop("_cached_attr", None)  # PyG's record of which attributes are per edge
    return copy


def attributes(data: Data) -> dict[str, Any]:
    """The stored attributes, to read: each look-up through `data` itself costs a microsecond."""
    return data._store._mapping


def links_of(data: Data, weight_attr: str | None) -> tuple[Tensor, Tensor | None, int]:
    """The `edge_index`, its weights and the node count."""
    stored = attributes(data)
    x = stored.get("x")
    num_nodes = (
        x.shape[0] if isinstance(x, Tensor) and "num_nodes" not in stored else data.num_nodes
    )
    edge_index = stored.get("edge_index")
    if edge_index is None:
        if "adj_t" in stored or "adj" in stored or num_nodes is None:
            raise ValueError("data has no edge_index; apply this transform before ToSparseTensor")
        tensors = [value for value in stored.values() if isinstance(value, Tensor)]
        device = tensors[0].device if tensors else None
        edge_index = torch.empty(2, 0, dtype=torch.long, device=device)
    weight = stored.get("edge_weight") if weight_attr == "edge_weight" else named(data, weight_attr)
    if weight is not None and weight.dim() == 2 and weight.size(1) == 1:
        weight = weight[:, 0]
    return edge_index, weight, num_nodes


def named(data: Data, key: str | None) -> Tensor | None:
    if key is not None and key not in attributes(data):
        raise ValueError(f"data has no attribute {key!r}; it has {', '.join(attributes(data))}")
    return None if key is None else data[key]


def store_node_attr(data: Data, key: str | None, value: Tensor) -> None:
    """Store `value` under `key`, or with None append it to `x`."""
    _store(data, key, "x", value)
    if isinstance(data, Batch):
        record_slices(data, key or "x", data.batch)


def store_edge_attr(data: Data, key: str | None, value: Tensor) -> None:
    """Store `value` under `key`, or with None append it to `edge_attr`."""
    _store(data, key, "edge_attr", value)
    if isinstance(data, Batch):
        record_slices(data, key or "edge_attr", data.batch[links_of(data, None)[0][0]])


def _store(data: Data, key: str | None, features_key: str, value: Tensor) -> None:
    if key is None:
        key, features = features_key, attributes(data).get(features_key)
        value = value[:, None] if value.dim() == 1 else value
        if features is not None:
            features = features[:, None] if features.dim() == 1 else features
            # Integer features become floats: the other way round, every score would be 0.
            dtype = features.dtype if features.is_floating_point() else value.dtype
            value = torch.cat([features.to_dense().to(dtype), value.to(dtype)], 1)
    attributes(data)[key] = value


def record_slices(
    data: Data, key: str, graph_of: Tensor, increments: Tensor | None = None
) -> Tensor:
    """Tell a batch which graph each item of `key` belongs to, so that `batch[i]` can undo it."""
    counts = torch.bincount(graph_of, minlength=data.num_graphs).cpu()
    slices = torch.nn.functional.pad(counts.cumsum(0), (1, 0))
    if hasattr(data, "_slice_dict"):  # both dicts are shared with the caller's batch
        increments = data._inc_dict.get(key) if increments is None else increments
        data._slice_dict = {**data._slice_dict, key: slices}
        data._inc_dict = {**data._inc_dict, key: increments}
    if f"{key}_batch" in data:  # from `follow_batch`
        data[f"{key}_batch"], data[f"{key}_ptr"] = graph_of, slices.to(graph_of.device)
    return slices


def edge_attributes(data: Data, num_nodes: int, num_edges: int) -> dict[str, int]:
    """Each attribute with one item per edge, `edge_index` aside, and the dimension of its items.

    As in PyG the length decides, and where that is ambiguous, "edge" in the name.
    """
    stored = attributes(data)
    others = _NOT_PER_EDGE
    if "edge_label_index" in stored:
        others |= {"edge_label_index", "edge_label"}
    ambiguous = num_edges in (num_nodes, data.num_graphs if isinstance(data, Batch) else 1)
    found = {}
    for key, value in stored.items():
        if key in others or (ambiguous and "edge" not in key):
            continue
        if key.endswith(("_batch", "_ptr")) and key.rpartition("_")[0] in stored:
            continue
        if isinstance(value, (list, tuple)):
            if len(value) == num_edges and not isinstance(data, Batch):
                found[key] = 0
        elif isinstance(value, (Tensor, np.ndarray)) and num_edges in value.shape:
            dim = data.__cat_dim__(key, value)
            if isinstance(dim, int) and value.shape[dim] == num_edges:
                found[key] = dim
    return found


def select_edges(data: Data, edge_index: Array, keys: dict[str, int], chosen: Array) -> None:
    """Keep the columns `chosen` of `edge_index`, and the same items of the attributes `keys`."""
    stored = attributes(data)
    if isinstance(edge_index, np.ndarray):
        stored["edge_index"] = as_tensor(edge_index.take(chosen, 1))
    else:
        stored["edge_index"] = edge_index.index_select(1, as_tensor(chosen))
    for key, dim in keys.items():
        value, chosen = stored[key], as_tensor(chosen)
        if isinstance(value, Tensor):
            stored[key] = value.index_select(dim, chosen.to(value.device))
        elif isinstance(value, np.ndarray):
            stored[key] = value.take(chosen.cpu().numpy(), dim)
        else:
            stored[key] = [value[edge] for edge in chosen.tolist()]
    if isinstance(data, Batch):
        graph_of = data.batch[data.edge_index[0]]
        for key in ("edge_index", *keys):
            record_slices(data, key, graph_of)
