"""A `HeteroData` as one graph, whose nodes come type by type."""

import math
from collections.abc import Iterator, Mapping
from itertools import accumulate
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch_geometric.data import Data, HeteroData

from neuromap_pyg._graph.arrays import to_tensor
from neuromap_pyg._graph.checks import checked_pairs
from neuromap_pyg._graph.graph import Graph, Links

_PER_NODE_KEYS = ("x", "pos", "node_id", "n_id", "node_names", "y", "batch")
_WEIGHT_KEYS = ("edge_weight", "weight", "edge_attr")


class Relation(NamedTuple):
    key: tuple[str, str, str]
    data: Data  #: its links and their weights, among the nodes of all types
    factor: float | None  #: its `relation_weight`


def type_counts(data: HeteroData) -> dict[str, int]:
    """The nodes of each type: as many as it states, or else its largest id plus 1."""
    stated = {name: _stated_count(store) for name, store in data.node_items()}
    counts = {name: count or 0 for name, count in stated.items()}
    for key, store in data.edge_items():
        for name, ids in zip(key[::2], _edge_index(key, store), strict=True):
            needed = int(ids.max()) + 1 if len(ids) else 0
            if stated.get(name) is None:
                counts[name] = max(counts.get(name, 0), needed)
            elif needed > counts[name]:
                raise ValueError(
                    f"the relation {key} holds node id {needed - 1}, out of range for "
                    f"{counts[name]} nodes of the type {name!r}"
                )
    return counts


def relations(data: HeteroData) -> Iterator[Relation]:
    counts = type_counts(data)
    first = dict(zip(counts, accumulate(counts.values(), initial=0), strict=False))
    for key, store in data.edge_items():
        edge_index = _edge_index(key, store)
        edge_index = edge_index + edge_index.new_tensor([[first[key[0]]], [first[key[2]]]])
        weights = {name: store[name] for name in _WEIGHT_KEYS if name in store}
        links = Data(edge_index=edge_index, num_nodes=sum(counts.values()), **weights)
        yield Relation(key, links, _factor(key, store))


def has_relation_weights(data: Any) -> bool:
    is_typed = isinstance(data, HeteroData)
    return is_typed and any("relation_weight" in store for store in data.edge_stores)


def joined_links(parts: list[tuple[Relation, Links]]) -> Links:
    """Links between two types run both ways. A relation and its reverse count once."""
    if not parts:
        raise ValueError("the HeteroData has no relation with an edge_index")
    kept: list[tuple[Relation, Links]] = []
    for relation, links in parts:
        if relation.key[0] != relation.key[2]:
            links = _both_ways(links)
        for place, (earlier, its_links) in enumerate(kept):
            if _is_reverse(relation, links, earlier, its_links):
                weighted = links if its_links.weight is None else its_links
                kept[place] = earlier._replace(factor=_shared_factor(earlier, relation)), weighted
                break
        else:
            kept.append((relation, links))
    if len({links.edge_index.device for _, links in kept}) > 1:
        raise ValueError("the relations must be on one device; move the data with .to(device)")
    edge_index = torch.cat([links.edge_index for _, links in kept], 1)
    is_weighted = any(links.weight is not None or each.factor is not None for each, links in kept)
    weight = torch.cat([_weights(*part) for part in kept]) if is_weighted else None
    return Links(edge_index, weight, kept[0][1].num_nodes)


def joined_features(data: HeteroData, device: torch.device) -> Tensor | None:
    """Each type's `x` in columns of its own, and zeros elsewhere; sparse if any type's is."""
    blocks, first_row = [], 0
    given = {name: store.get("x") for name, store in data.node_items()}
    for name, count in type_counts(data).items():
        if given.get(name) is not None:
            x = to_tensor(given[name], f"x of {name!r}").detach().to(device, torch.float32)
            if x.dim() not in (1, 2) or x.size(0) != count:
                raise ValueError(
                    f"x of {name!r} must have shape [{count}, F], not {tuple(x.shape)}"
                )
            blocks.append((first_row, x.unsqueeze(1) if x.dim() == 1 else x))
        first_row += count
    return _along_diagonal(blocks, first_row) if blocks else None


def split_by_type(data: Any, values: Tensor) -> Any:
    """For a `HeteroData`, each type's rows of `values` [N, ...]. Otherwise `values`."""
    if not isinstance(data, HeteroData):
        return values
    counts = type_counts(data)
    return dict(zip(counts, values.split(list(counts.values())), strict=True))


def joined_by_type(data: Any, values: Any, name: str) -> Any:
    """The reverse, where `data` is a `HeteroData` or its `type_counts`. Other values stay."""
    counts = type_counts(data) if isinstance(data, HeteroData) else data
    if not isinstance(counts, dict) or not is_by_type(values):
        return values
    for key, count in counts.items():
        if len(values.get(key, ())) != count:
            raise ValueError(f"{name} must hold {count} rows for the node type {key!r}")
    parts = [torch.as_tensor(values[key]) for key, count in counts.items() if count]
    if len({part.shape[1:] for part in parts}) > 1:
        raise ValueError(f"{name} must have as many columns for each node type")
    return torch.cat(parts)


def is_by_type(values: Any) -> bool:
    """Whether a dictionary holds an array for each type, and not a value for each node."""
    if not isinstance(values, Mapping) or not values:
        return False
    return all(isinstance(key, str) and getattr(part, "ndim", 0) for key, part in values.items())


def node_types(data: Any, graph: Graph) -> Tensor | None:
    """int64 [N], from 0: of a `HeteroData`, or of a `Data` with `node_type` and two-mode links."""
    if isinstance(data, HeteroData):
        counts = torch.tensor(list(type_counts(data).values()), device=graph.device)
        return torch.repeat_interleave(counts) if len(counts) > 1 else None
    given = data.node_type if isinstance(data, Data) and "node_type" in data else None
    if not isinstance(given, Tensor) or given.shape != (graph.num_nodes,):
        return None
    node_type = given.to(graph.device).unique(return_inverse=True)[1]
    return node_type if is_two_mode(graph, node_type) else None


def is_two_mode(graph: Graph, node_type: Tensor) -> bool:
    """Whether most links have an end of a type whose nodes are never linked with each other."""
    links = graph.outgoing
    source, target = node_type[links.rows()], node_type[links.col]
    has_own_links = torch.zeros_like(node_type, dtype=torch.bool)
    has_own_links[source[source == target]] = True
    alternates = ~(has_own_links[source] & has_own_links[target])
    return 2 * int(alternates.sum()) > len(alternates)


def _stated_count(store: Any) -> int | None:
    if "num_nodes" in store:
        return int(store["num_nodes"])
    return next((np.shape(store[key])[0] for key in _PER_NODE_KEYS if key in store), None)


def _edge_index(key: tuple[str, str, str], store: Any) -> Tensor:
    if "edge_index" not in store:
        raise ValueError(f"the relation {key} has no edge_index; leave out ToSparseTensor")
    given = store["edge_index"]
    given = torch.tensor(np.ascontiguousarray(given)) if isinstance(given, np.ndarray) else given
    return checked_pairs(given, None, f"the edge_index of {key}")[0]


def _factor(key: tuple[str, str, str], store: Any) -> float | None:
    factor = store.get("relation_weight")
    if isinstance(factor, Tensor) and factor.unique().numel() == 1:  # as a `Batch` holds it
        factor = factor.flatten()[0].item()
    if factor is None:
        return None
    if not isinstance(factor, Real) or not 0 <= float(factor) < math.inf:
        raise ValueError(f"the relation_weight of {key} must be a non-negative number: {factor!r}")
    return float(factor)


def _both_ways(links: Links) -> Links:
    edge_index = torch.cat([links.edge_index, links.edge_index.flip(0)], 1)
    weight = None if links.weight is None else links.weight.repeat(2)
    return links._replace(edge_index=edge_index, weight=weight)


def _is_reverse(relation: Relation, links: Links, other: Relation, other_links: Links) -> bool:
    source, _, target = relation.key
    if source == target or other.key[::2] != (target, source):
        return False
    if links.weight is None or other_links.weight is None:  # often only one direction has them
        links, other_links = links._replace(weight=None), other_links._replace(weight=None)
    return Graph.from_links(links).outgoing.equals(Graph.from_links(other_links).outgoing)


def _shared_factor(first: Relation, second: Relation) -> float | None:
    factors = {first.factor, second.factor} - {None}
    if len(factors) > 1:
        raise ValueError(f"{first.key} and its reverse {second.key} differ in relation_weight")
    return factors.pop() if factors else None


def _weights(relation: Relation, links: Links) -> Tensor:
    weight = links.weight
    if weight is None:
        weight = torch.ones_like(links.edge_index[0], dtype=torch.float32)
    return weight if relation.factor is None else weight * relation.factor


def _along_diagonal(blocks: list[tuple[int, Tensor]], num_rows: int) -> Tensor:
    """Each block from its first row on, and to the right of those before it."""
    *columns, width = accumulate((x.size(1) for _, x in blocks), initial=0)
    if all(x.layout == torch.strided for _, x in blocks):
        joined = blocks[0][1].new_zeros(num_rows, width)
        for (row, x), column in zip(blocks, columns, strict=True):
            joined[row : row + len(x), column : column + x.size(1)] = x
        return joined
    indices, values = [], []
    for (row, x), column in zip(blocks, columns, strict=True):
        entries = x.to_sparse_coo().coalesce()
        indices.append(entries.indices() + torch.tensor([[row], [column]], device=x.device))
        values.append(entries.values())
    parts = torch.cat(indices, 1), torch.cat(values)
    return torch.sparse_coo_tensor(*parts, (num_rows, width), check_invariants=False).coalesce()
