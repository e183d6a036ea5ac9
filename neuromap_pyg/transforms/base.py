"""What the transforms share: their call, and writing node and edge attributes."""

import numpy as np
from torch import Tensor
from torch_geometric.data import Batch, Data
from torch_geometric.transforms import BaseTransform

from neuromap_pyg._graph.convert import weight_key
from neuromap_pyg._graph.graph import Links
from neuromap_pyg._kernels.sparse.layouts import concatenate, index_select
from neuromap_pyg.transforms._batch_slices import record_slices
from neuromap_pyg.transforms.lifted_data import LIFTED_KEYS

_NOT_PER_EDGE = frozenset({"edge_index", "ptr", "batch", *LIFTED_KEYS})


class GraphTransform(BaseTransform):
    """A transform of `Data`.

    Subclasses are dataclasses: PyG tells a stale `pre_transform` by its `repr`, which must
    therefore list every argument.
    """

    def __call__(self, data: Data) -> Data:
        if not isinstance(data, Data):
            raise TypeError(
                f"{type(self).__name__} takes a Data or a Batch of them, not {type(data).__name__}"
            )
        weight_attr = getattr(self, "edge_weight_attr", None)
        if weight_attr not in (None, "edge_weight") and data.edge_index is None:
            check_no_matrix(data)
        return super().__call__(data)


def check_no_matrix(data: Data) -> None:
    """A matrix has no place for edge attributes, and would keep the old links."""
    stored = data.to_dict()
    if "adj_t" in stored or "adj" in stored:
        raise ValueError(
            "data holds an adjacency matrix; apply this transform before ToSparseTensor"
        )


def named(data: Data, key: str | None) -> Tensor | None:
    if key is not None and key not in data:
        raise ValueError(f"data has no attribute {key!r}; it has {', '.join(data.keys())}")
    return None if key is None else data[key]


def store_node_attr(data: Data, key: str | None, value: Tensor) -> None:
    """Store `value` under `key`, or with None append it to `x`."""
    if key is None:
        key, value = "x", _appended(data.x, value)
    data[key] = value
    if isinstance(data, Batch):
        record_slices(data, key, data.batch)


def store_edge_attr(data: Data, key: str | None, value: Tensor, links: Links) -> None:
    """Store `value` under `key`, or with None append it to `edge_attr`."""
    if key is None:
        if weight_key(data, len(value)) == "edge_attr":  # with a second column it holds no weights
            store_edge_attr(data, "edge_weight", data.edge_attr, links)
        key, value = "edge_attr", _appended(data.edge_attr, value)
    data[key] = value
    if isinstance(data, Batch):
        record_slices(data, key, data.batch[links.edge_index[0]])


def _appended(features: Tensor | None, value: Tensor) -> Tensor:
    value = value[:, None] if value.dim() == 1 else value
    if features is None:
        return value
    features = features.unsqueeze(1) if features.dim() == 1 else features
    # Integer features become floats: the other way round, every score would be 0.
    dtype = features.dtype if features.is_floating_point() else value.dtype
    return concatenate(features.to(dtype), value.to(dtype), 1)


def edge_attributes(data: Data, links: Links) -> dict[str, int]:
    """Each attribute with one item per edge, `edge_index` aside, and the dimension of its items.

    As in PyG the length decides, and where that is ambiguous, "edge" in the name.
    """
    stored, num_edges = data.to_dict(), links.edge_index.size(1)
    ambiguous = num_edges in (links.num_nodes, data.num_graphs if isinstance(data, Batch) else 1)
    found = {}
    for key, value in stored.items():
        # Link prediction's pairs and their labels may be as many as the edges.
        if key in _NOT_PER_EDGE or key.endswith("edge_label_index"):
            continue
        if key.endswith("edge_label") and f"{key}_index" in stored:
            continue
        if ambiguous and "edge" not in key and key != weight_key(data, num_edges):
            continue
        if key.endswith(("_batch", "_ptr")) and key.rpartition("_")[0] in stored:
            continue
        if isinstance(value, (list, tuple)) and isinstance(data, Batch):
            lengths = [len(part) for part in value if isinstance(part, list | tuple | np.ndarray)]
            if sum(lengths) == num_edges > 0:
                raise ValueError(
                    f"a Batch holds {key!r} as a list; transform its graphs one by one"
                )
        elif isinstance(value, (list, tuple)):
            if len(value) == num_edges:
                found[key] = 0
        elif isinstance(value, (Tensor, np.ndarray)) and num_edges in value.shape:
            dim = data.__cat_dim__(key, value)
            if isinstance(dim, int) and value.shape[dim] == num_edges:
                found[key] = dim
    return found


def select_edges(data: Data, keys: dict[str, int], chosen: Tensor) -> None:
    """Keep the columns `chosen` of `edge_index`, and the same items of the attributes `keys`."""
    keys = {"edge_index": 1, **keys}
    for key, dim in keys.items():
        value = data[key]
        if isinstance(value, Tensor):
            data[key] = index_select(value, dim, chosen.to(value.device))
        elif isinstance(value, np.ndarray):
            data[key] = value.take(chosen.cpu().numpy(), dim)
        else:
            data[key] = [value[edge] for edge in chosen.tolist()]
    if isinstance(data, Batch):
        graph_of = data.batch[data.edge_index[0]]
        for key in keys:
            record_slices(data, key, graph_of)
