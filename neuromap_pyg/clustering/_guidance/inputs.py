"""Known labels, an earlier partition and limits on size, checked."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from torch import Tensor
from torch_geometric.data import HeteroData

from neuromap_pyg._graph.checks import check_positive
from neuromap_pyg._graph.typed import joined_by_type, type_counts
from neuromap_pyg._search.edits.sizes import Limits

#: Ids [N] with -1 at free nodes, or a mapping from the names of some nodes, or types, to their ids.
PartialLabels = Tensor | np.ndarray | Sequence[int] | Mapping[Any, Any]

_MAX_ID = 1 << 24  # or four times the nodes; `levels_` has an entry for each id up to the highest


class Guidance(NamedTuple):
    known: np.ndarray  #: int64 [N], -1 at free nodes
    previous: np.ndarray | None  #: likewise
    departed: np.ndarray  #: the earlier ids of nodes that the graph no longer has

    @staticmethod
    def of(
        num_nodes: int,
        names: Sequence[Any] | None = None,
        known: PartialLabels | None = None,
        previous: PartialLabels | None = None,
    ) -> "Guidance":
        """Nodes go by `names`, or else by their numbers."""
        nodes = range(num_nodes) if names is None else names
        known_ids = np.full(num_nodes, -1)
        if known is not None:
            known_ids, strangers = _by_node(known, nodes, "known")
            if strangers:
                raise ValueError(f"known names {strangers[0][0]!r}, which is no node of the graph")
        if previous is None:
            return Guidance(known_ids, None, np.empty(0, np.int64))
        previous_ids, departed = _by_node(previous, nodes, "previous")
        if departed and previous_ids.max() < 0:
            raise ValueError(
                f"previous names no node of the graph: it has {departed[0][0]!r}, "
                f"and the graph {nodes[0]!r}"
            )
        return Guidance(known_ids, previous_ids, np.array([id for _, id in departed], np.int64))

    @property
    def has_known(self) -> bool:
        return bool(self.known.max() >= 0)

    @property
    def has_labels(self) -> bool:
        return self.previous is not None or self.has_known


def with_types_joined(data: Any, labels: PartialLabels | None, name: str) -> PartialLabels | None:
    """Ids [N] from those of some node types of a `HeteroData`. Other forms stay."""
    if not isinstance(data, HeteroData) or not isinstance(labels, Mapping):
        return labels
    if not all(isinstance(key, str) for key in labels):  # nodes go by (type, name)
        return labels
    counts = type_counts(data)
    by_type = {kind: np.full(count, -1) for kind, count in counts.items()}
    for kind, ids in labels.items():
        if kind not in counts:
            raise ValueError(f"{name} names {kind!r}, which is none of the types {list(counts)}")
        if hasattr(ids, "keys") or np.shape(ids) != (counts[kind],):
            raise ValueError(
                f"{name}[{kind!r}] must be {counts[kind]} ids in the order of the nodes, with -1 "
                "at free ones; to go by name, pass a dictionary from (type, name) to id"
            )
        by_type[kind] = _checked_ids(ids, sum(counts.values()), name)
    return joined_by_type(counts, by_type, name)


def _by_node(
    labels: Any, nodes: Sequence[Any], name: str
) -> tuple[np.ndarray, list[tuple[Any, int]]]:
    """The ids [N], and the names and ids of a mapping's labelled entries for other nodes."""
    if not hasattr(labels, "keys"):
        ids = _checked_ids(labels, len(nodes), name)
        if ids.shape != (len(nodes),):
            raise ValueError(
                f"{name} must have shape ({len(nodes)},), with -1 at free nodes, not {ids.shape}; "
                "if nodes came or went, pass a dictionary from node name to id"
            )
        return ids, []
    entries = list(labels.items())  # of a pandas Series too
    labels = dict(entries)
    if len(labels) < len(entries) or not all(map(_is_single, labels.values())):
        raise ValueError(f"{name} must map each node to one id")
    values = _checked_ids(list(labels.values()), len(nodes), name)
    place = {node: index for index, node in enumerate(nodes)}
    if len(place) < len(nodes):
        raise ValueError(f"{name} goes by the nodes' names, but the graph repeats some")
    ids, others = np.full(len(nodes), -1), []
    for node, id in zip(labels, values.tolist(), strict=True):
        if node in place:
            ids[place[node]] = id
        elif id >= 0:
            others.append((node, id))
    return ids, others


def _is_single(id: Any) -> bool:
    return not isinstance(id, list | tuple) and getattr(id, "ndim", 0) == 0


def _checked_ids(labels: Any, num_nodes: int, name: str) -> np.ndarray:
    if isinstance(labels, list) and labels and isinstance(labels[0], Tensor):
        labels = [label.tolist() if isinstance(label, Tensor) else label for label in labels]
    if isinstance(labels, np.ma.MaskedArray):
        labels = [-1 if label is None else label for label in labels.tolist()]
    ids = labels.numpy(force=True) if isinstance(labels, Tensor) else np.asarray(labels)
    if ids.size and ids.dtype.kind not in "iu":
        raise ValueError(
            f"{name} must hold integer ids, and -1 at free nodes, not {ids.dtype}; "
            "pandas.factorize numbers words, with -1 for missing ones"
        )
    if ids.size and ids.min() < -1:
        raise ValueError(f"{name} holds the id {ids.min()}; only -1 marks a free node")
    if ids.size and ids.max() >= (limit := max(_MAX_ID, 4 * num_nodes)):
        raise ValueError(f"{name} holds the id {ids.max()}; number the clusters below {limit:,}")
    return ids.astype(np.int64)


def checked_limits(
    min_size: Any, max_size: Any, exact: int | None, cap: int | None, known: np.ndarray
) -> Limits:
    """The sizes and counts that the `len(known)` nodes can take. Refuses if there are none."""
    size = len(known)
    least = 1 if min_size is None else check_positive(min_size, "min_cluster_size")
    most = size if max_size is None else check_positive(max_size, "max_cluster_size")
    ids, pinned = np.unique(known[known >= 0], return_counts=True)
    if len(ids) and pinned.max() > most:
        raise ValueError(
            f"max_cluster_size={most} is impossible: known puts {pinned.max():,} nodes in cluster "
            f"{ids[pinned.argmax()]}"
        )
    spare = size - int(np.maximum(pinned, least).sum())
    min_count = max(-(-size // most), len(ids), exact or 1)
    max_count = min(len(ids) + spare // least, exact or cap or size)
    if least > most or min_count > max_count:
        options = {
            "min_cluster_size": min_size,
            "max_cluster_size": max_size,
            "num_clusters": exact,
            "max_clusters": cap,
        }
        asked = [f"{name}={value}" for name, value in options.items() if value is not None]
        if len(ids):
            asked.append(f"the {len(ids):,} clusters of the {pinned.sum():,} nodes in known")
        raise ValueError(f"it is impossible to divide {size:,} nodes with {' and '.join(asked)}")
    return Limits(least, min(most, size), min_count, max_count)
