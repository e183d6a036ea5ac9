"""Communities under the user's own node names, for spreadsheets, Infomap and Gephi."""

import os
import re
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from html import escape
from pathlib import Path
from typing import Any, TextIO

import numpy as np
import torch
from torch import Tensor

from neuromap_pyg._graph.checks import is_integer
from neuromap_pyg._graph.convert import GraphLike, to_single_graph
from neuromap_pyg._graph.graph import Graph
from neuromap_pyg._graph.named import node_names
from neuromap_pyg._graph.typed import joined_by_type
from neuromap_pyg._spreadsheet import spreadsheet_text
from neuromap_pyg.functional._assignments import as_nested_labels, checked_levels
from neuromap_pyg.functional._flow import Flow, compute_flow
from neuromap_pyg.metrics._labels import labels_in_node_order

_NOT_IN_XML = re.compile("[^\t\n\r -\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")
_GRAPHML_TOP = """<?xml version="1.0" encoding="UTF-8"?>
<graphml xmlns="http://graphml.graphdrawing.org/xmlns">
<key id="label" for="node" attr.name="label" attr.type="string"/>
<key id="cluster" for="node" attr.name="cluster" attr.type="int"/>
<key id="strength" for="node" attr.name="strength" attr.type="double"/>
<key id="flow" for="node" attr.name="flow" attr.type="double"/>
<key id="weight" for="edge" attr.name="weight" attr.type="double"/>
<graph edgedefault="{}">
"""


def write_communities(
    folder: str | os.PathLike[str],
    data: GraphLike,
    labels: Any,
    *,
    assignments: Tensor | None = None,
    levels: Sequence[Tensor] | None = None,
    flow: Flow | Tensor | None = None,
    formats: Sequence[str] = ("csv", "clu", "tree", "graphml"),
    stem: str = "communities",
) -> list[Path]:
    """Write a partition to `folder/communities.csv`, `.clu`, `.tree` and `.graphml`.

    If one of the files exists, a `FileExistsError` is raised and nothing is written.

    Args:
        folder: Created if need be.
        data: The graph, in any form that has links. Nodes go by `data.node_names`, or by
            their names in the graph, or else by id. Infomap's formats use `data.node_ids` [N].
        labels: The cluster of each node [N], a dictionary of those, or a list of sets of nodes.
            Infomap's formats add 1, as it counts from 1.
        assignments: Soft assignments [N, K], dense or sparse. A node's strength is its entry for
            its own cluster; without them it is 1.
        levels: A hierarchy for `.tree`, as a search's `levels_`: the nodes' modules [N], then each
            module's parent.
        flow: A `Flow` or the node flow [N]; by default `compute_flow`'s.
        formats: Which of the four to write.
        stem: The files' name.

    Returns:
        The files' paths, in the order of `formats`.

    Example:
        >>> import networkx as nx
        >>> pairs = nx.Graph([("Ann", "Bob"), ("Cy", "Di")])
        >>> (path,) = write_communities("result", pairs, [0, 0, 1, 1], formats=["csv"])
        >>> path.read_text("utf-8-sig").split()[:2]
        ['node,cluster,strength,flow', '"Ann",0,1,0.25']
    """
    formats = list(dict.fromkeys([formats] if isinstance(formats, str) else formats))
    if unknown := [form for form in formats if form not in _WRITERS]:
        raise ValueError(f"unknown format {unknown[0]!r}; choose from {', '.join(_WRITERS)}")
    paths = [Path(folder).expanduser() / f"{stem}.{form}" for form in formats]
    for path in paths:
        if path.exists():
            raise FileExistsError(f"{path} holds an earlier result; choose another folder")

    graph = to_single_graph(data)
    count, own_names = graph.num_nodes, node_names(data)
    labels = labels_in_node_order(
        joined_by_type(data, labels, "labels"), own_names, "labels", count
    )
    labels = torch.as_tensor(labels if isinstance(labels, Tensor) else np.array(labels)).cpu()
    if labels.shape != (count,) or not is_integer(labels) or (labels < 0).any():
        raise ValueError(f"labels must be {count} integers of 0 or more, one for each node")
    flow = compute_flow(graph) if flow is None else flow
    node_flow = flow.double().node_flow if isinstance(flow, Flow) else flow
    keys = own_names or range(count)
    names = [str(key.item() if isinstance(key, Tensor) else key) for key in keys]
    ids = _infomap_ids(data, names)
    if not len(names) == len(ids) == count or node_flow.shape != (count,):
        raise ValueError(f"node_names, node_ids and flow must each have the graph's {count} nodes")
    strength = torch.ones(count) if assignments is None else _strength(assignments, labels.long())
    modules = labels[None].long()
    if levels is not None:
        modules = _modules(levels, flow if isinstance(flow, Flow) else compute_flow(graph))
    result = _Result(
        graph, names, ids, labels.tolist(), modules.numpy(), strength.tolist(), node_flow.tolist()
    )

    with ExitStack() as undo:
        for form, path in zip(formats, paths, strict=True):
            path.parent.mkdir(parents=True, exist_ok=True)
            # Excel takes a CSV file for UTF-8 only if it starts with a byte-order mark.
            encoding = "utf-8-sig" if form == "csv" else "utf-8"
            with path.open("x", encoding=encoding, newline="") as file:
                undo.callback(path.unlink)
                _WRITERS[form](file, result)
        undo.pop_all()
    return paths


def _infomap_ids(data: Any, names: list[str]) -> Sequence[str | int]:
    """A Pajek file's own ids; or the names, where Infomap takes them for ids; or else 1 to N."""
    if (ids := getattr(data, "node_ids", None)) is not None:
        return torch.as_tensor(ids).tolist()
    numeric = all(map(re.compile("0|[1-9][0-9]{0,9}").fullmatch, names))
    if numeric and max(map(int, names), default=0) < 2**32:
        return names
    return range(1, len(names) + 1)


def _modules(levels: Sequence[Tensor], flow: Flow) -> Tensor:
    """Each node's module at each level [L, N], finest first."""
    levels = checked_levels([torch.as_tensor(level, device=flow.device) for level in levels], flow)
    if not all(map(is_integer, levels)):
        raise ValueError("levels must be integer labels, not soft assignments")
    return torch.stack([modules for modules, _, _ in as_nested_labels(levels, flow)]).cpu()


def _strength(assignments: Tensor, labels: Tensor) -> Tensor:
    """Each node's entry for its own cluster."""
    shape = tuple(assignments.shape)
    if len(shape) != 2 or shape[0] != len(labels) or (labels >= shape[1]).any():
        raise ValueError(
            f"assignments must have {len(labels)} rows and a column for each cluster, not {shape}"
        )
    assignments = assignments.detach().cpu()
    if assignments.layout == torch.strided:
        return assignments.gather(1, labels[:, None])[:, 0]
    entries = assignments.to_sparse_coo().coalesce()
    node, cluster = entries.indices()
    own = entries.values() * (cluster == labels[node])
    return own.new_zeros(len(labels)).index_add_(0, node, own)


@dataclass(frozen=True)
class _Result:
    graph: Graph
    names: list[str]
    ids: Sequence[str | int]  #: for Infomap
    cluster: list[int]
    modules: np.ndarray  #: [L, N], finest first
    strength: list[float]
    flow: list[float]


def _write_csv(file: TextIO, result: _Result) -> None:
    file.write("node,cluster,strength,flow\r\n")
    for node, name in enumerate(result.names):
        # Always quoted: a spreadsheet that splits at semicolons must not find a formula in a;=1+1.
        quoted = spreadsheet_text(name).replace('"', '""')
        numbers = f"{result.cluster[node]},{result.strength[node]:.6g},{result.flow[node]:.9g}"
        file.write(f'"{quoted}",{numbers}\r\n')


def _write_clu(file: TextIO, result: _Result) -> None:
    file.write("# Written by neuromap_pyg\n# node_id module flow\n")
    for node, cluster, flow in zip(result.ids, result.cluster, result.flow, strict=True):
        file.write(f"{node} {cluster + 1} {flow:.9g}\n")


def _write_tree(file: TextIO, result: _Result) -> None:
    file.write("# Written by neuromap_pyg\n# path flow name node_id\n")
    # The format has no escapes.
    unquoted = str.maketrans({'"': "'", "\n": " ", "\r": " "})
    order = np.lexsort([-np.array(result.flow), *result.modules])
    # Below the top level, a module or node goes by its rank in its parent.
    path = [result.modules[-1, order] + 1]
    children = [order, *result.modules[:-1, order]]
    for parent, child in zip(result.modules[::-1, order], reversed(children), strict=True):
        count = np.cumsum(np.diff(child, prepend=-1) != 0)
        first = np.maximum.accumulate(count * (np.diff(parent, prepend=-1) != 0))
        path.append(count - first + 1)
    for node, steps in zip(order.tolist(), np.transpose(path).tolist(), strict=True):
        place, name = ":".join(map(str, steps)), result.names[node].translate(unquoted)
        file.write(f'{place} {result.flow[node]:.9g} "{name}" {result.ids[node]}\n')


def _write_graphml(file: TextIO, result: _Result) -> None:
    links, undirected = result.graph.outgoing.to("cpu"), result.graph.is_symmetric
    file.write(_GRAPHML_TOP.format("undirected" if undirected else "directed"))
    breaks = str.maketrans({"\t": "&#9;", "\n": "&#10;", "\r": "&#13;"})
    labels = [escape(_NOT_IN_XML.sub("\ufffd", name)).translate(breaks) for name in result.names]
    ids = labels if len(set(labels)) == len(labels) else [f"n{i}" for i in range(len(labels))]
    for node, label in enumerate(labels):
        file.write(
            f'<node id="{ids[node]}"><data key="label">{label}</data>'
            f'<data key="cluster">{result.cluster[node]}</data>'
            f'<data key="strength">{result.strength[node]:.6g}</data>'
            f'<data key="flow">{result.flow[node]:.9g}</data></node>\n'
        )

    row, col = links.rows().numpy(), links.col.numpy()
    kept = np.flatnonzero((row <= col) | (not undirected))
    for chunk in np.array_split(kept, len(kept) // 100_000 + 1):
        endings = ["/>"] * len(chunk)
        if links.weight is not None:  # NumPy prints a float32 0.1 as 0.1
            weights = links.weight.numpy()[chunk].astype(str).tolist()
            endings = [f'><data key="weight">{weight}</data></edge>' for weight in weights]
        for u, v, ending in zip(row[chunk].tolist(), col[chunk].tolist(), endings, strict=True):
            file.write(f'<edge source="{ids[u]}" target="{ids[v]}"{ending}\n')
    file.write("</graph>\n</graphml>\n")


_WRITERS: dict[str, Callable[[TextIO, _Result], None]] = {
    "csv": _write_csv,
    "clu": _write_clu,
    "tree": _write_tree,
    "graphml": _write_graphml,
}
