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
from neuromap_pyg._graph.convert import to_single_graph
from neuromap_pyg._graph.graph import Graph
from neuromap_pyg.functional._flow import Flow, compute_flow

_FORMULA = re.compile(r"(?!-\d+\Z)'*(\s*[-=+@＝＋－＠]|[\t\r\n])")
_NOT_IN_XML = re.compile("[^\t\n\r -\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")


def write_communities(
    folder: str | os.PathLike[str],
    data: Any,
    labels: Any,
    *,
    assignments: Tensor | None = None,
    flow: Flow | Tensor | None = None,
    formats: Sequence[str] = ("csv", "clu", "tree", "graphml"),
    stem: str = "communities",
) -> list[Path]:
    """Write a partition to `folder/communities.csv`, `.clu`, `.tree` and `.graphml`.

    If one of the files exists, a `FileExistsError` is raised and nothing is written.

    Args:
        folder: Created if need be.
        data: The graph, in any form that a clusterer takes. Nodes go by `data.node_names`, or by
            their NetworkX keys, or else by their ids.
        labels: The cluster of each node [N]. Infomap's formats add 1, as it counts from 1.
        assignments: Soft assignments [N, K], whose columns are the clusters. A node's strength is
            its entry for its own cluster; without them it is 1.
        flow: A `Flow` or the node flow [N]; by default `compute_flow`'s.
        formats: Which of the four to write.
        stem: The files' name.
    """
    formats = list(dict.fromkeys([formats] if isinstance(formats, str) else formats))
    if unknown := [form for form in formats if form not in _WRITERS]:
        raise ValueError(f"unknown format {unknown[0]!r}; choose from {', '.join(_WRITERS)}")
    paths = [Path(folder).expanduser() / f"{stem}.{form}" for form in formats]
    for path in paths:
        if path.exists():
            raise FileExistsError(f"{path} holds an earlier result; choose another folder")
    result = _Result.of(data, to_single_graph(data), labels, assignments, flow)

    with ExitStack() as undo:
        for form, path in zip(formats, paths, strict=True):
            path.parent.mkdir(parents=True, exist_ok=True)
            # Excel takes a CSV file for UTF-8 only if it starts with a byte-order mark.
            with path.open(
                "x", encoding="utf-8-sig" if form == "csv" else "utf-8", newline=""
            ) as f:
                undo.callback(path.unlink)
                _WRITERS[form](f, result)
        undo.pop_all()
    return paths


def spreadsheet_text(text: str) -> str:
    """`text`, behind an apostrophe if a spreadsheet would run it as a formula."""
    return "'" + text if _FORMULA.match(text) else text


@dataclass(frozen=True)
class _Result:
    graph: Graph
    names: list[str]
    cluster: list[int]
    strength: list[float]
    flow: list[float]

    @staticmethod
    def of(
        data: Any, graph: Graph, labels: Any, assignments: Tensor | None, flow: Flow | Tensor | None
    ) -> "_Result":
        count = graph.num_nodes
        keys = getattr(data, "node_names", None)
        if keys is None:
            keys = data.nodes if hasattr(data, "is_multigraph") else range(count)
        names = [str(key) for key in (keys.tolist() if hasattr(keys, "tolist") else keys)]
        labels = torch.as_tensor(labels).cpu()
        if labels.shape != (count,) or not is_integer(labels) or (labels < 0).any():
            raise ValueError(f"labels must be {count} integers of 0 or more, one for each node")
        strength = torch.ones(count)
        if assignments is not None:
            if (
                assignments.dim() != 2
                or len(assignments) != count
                or (labels >= assignments.size(1)).any()
            ):
                raise ValueError(
                    f"assignments must have {count} rows and a column for each cluster, "
                    f"not shape {tuple(assignments.shape)}"
                )
            own = labels.long().to(assignments.device)[:, None]
            strength = assignments.detach().to_dense().gather(1, own)[:, 0]
        flow = compute_flow(graph) if flow is None else flow
        node_flow = flow.double().node_flow if isinstance(flow, Flow) else flow
        if len(names) != count or node_flow.shape != (count,):
            raise ValueError(f"node_names and flow must each have the graph's {count} nodes")
        return _Result(graph, names, labels.tolist(), strength.tolist(), node_flow.tolist())

    def infomap_ids(self) -> Sequence[str | int]:
        """The names where Infomap takes them for ids, and otherwise 1 to N."""
        numeric = all(map(re.compile("0|[1-9][0-9]{0,9}").fullmatch, self.names))
        if numeric and max(map(int, self.names), default=0) < 2**32:
            return self.names
        return range(1, len(self.names) + 1)

    def by_cluster(self) -> list[int]:
        """The nodes cluster by cluster, those with the most flow first."""
        return np.lexsort((-np.array(self.flow), np.array(self.cluster))).tolist()


def _write_csv(file: TextIO, result: _Result) -> None:
    file.write("node,cluster,strength,flow\r\n")
    # Always quoted: a spreadsheet that splits at semicolons must not find a formula in a;=1+1.
    quoted = (spreadsheet_text(name).replace('"', '""') for name in result.names)
    file.writelines(
        f'"{name}",{cluster},{strength:.6g},{flow:.9g}\r\n'
        for name, cluster, strength, flow in zip(
            quoted, result.cluster, result.strength, result.flow, strict=True
        )
    )


def _write_clu(file: TextIO, result: _Result) -> None:
    file.write("# Written by neuromap_pyg\n# node_id module flow\n")
    file.writelines(
        f"{node} {cluster + 1} {flow:.9g}\n"
        for node, cluster, flow in zip(
            result.infomap_ids(), result.cluster, result.flow, strict=True
        )
    )


def _write_tree(file: TextIO, result: _Result) -> None:
    file.write("# Written by neuromap_pyg\n# path flow name node_id\n")
    # The format has no escapes.
    unquoted = str.maketrans({'"': "'", "\n": " ", "\r": " "})
    ids, previous, rank = result.infomap_ids(), -1, 0
    for node in result.by_cluster():
        cluster = result.cluster[node]
        previous, rank = cluster, rank + 1 if cluster == previous else 1
        name = result.names[node].translate(unquoted)
        file.write(f'{cluster + 1}:{rank} {result.flow[node]:.9g} "{name}" {ids[node]}\n')


def _write_graphml(file: TextIO, result: _Result) -> None:
    links, undirected = result.graph.outgoing.to("cpu"), result.graph.is_symmetric
    file.write('<?xml version="1.0" encoding="UTF-8"?>\n')
    file.write('<graphml xmlns="http://graphml.graphdrawing.org/xmlns">\n')
    for key, owner, kind in [
        ("label", "node", "string"),
        ("cluster", "node", "int"),
        ("strength", "node", "double"),
        ("flow", "node", "double"),
        ("weight", "edge", "double"),
    ]:
        file.write(f'<key id="{key}" for="{owner}" attr.name="{key}" attr.type="{kind}"/>\n')
    file.write(f'<graph edgedefault="{"undirected" if undirected else "directed"}">\n')

    breaks = str.maketrans({"\t": "&#9;", "\n": "&#10;", "\r": "&#13;"})
    labels = [escape(_NOT_IN_XML.sub("\ufffd", name)).translate(breaks) for name in result.names]
    ids = labels if len(set(labels)) == len(labels) else [f"n{i}" for i in range(len(labels))]
    file.writelines(
        f'<node id="{node}"><data key="label">{label}</data><data key="cluster">{cluster}</data>'
        f'<data key="strength">{strength:.6g}</data><data key="flow">{flow:.9g}</data></node>\n'
        for node, label, cluster, strength, flow in zip(
            ids, labels, result.cluster, result.strength, result.flow, strict=True
        )
    )

    row, col = links.rows().numpy(), links.col.numpy()
    kept = np.flatnonzero((row <= col) | (not undirected))
    for chunk in np.array_split(kept, len(kept) // 100_000 + 1):
        endings = ["/>"] * len(chunk)
        if links.weight is not None:  # NumPy prints a float32 0.1 as 0.1
            weights = links.weight.detach().numpy()[chunk].astype(str).tolist()
            endings = [f'><data key="weight">{weight}</data></edge>' for weight in weights]
        edges = zip(row[chunk].tolist(), col[chunk].tolist(), endings, strict=True)
        file.write(
            "".join([f'<edge source="{ids[u]}" target="{ids[v]}"{e}\n' for u, v, e in edges])
        )
    file.write("</graph>\n</graphml>\n")


_WRITERS: dict[str, Callable[[TextIO, _Result], None]] = {
    "csv": _write_csv,
    "clu": _write_clu,
    "tree": _write_tree,
    "graphml": _write_graphml,
}
