"""A user's own graph, from a file."""

import codecs
import os
import re
from pathlib import Path

import numpy as np
import torch
from torch_geometric.data import Data

from neuromap_pyg.datasets._files.edge_list import read_edge_list
from neuromap_pyg.datasets._files.links import (
    Links,
    Weight,
    has_mutual_links,
    is_symmetric,
    mirrored,
)
from neuromap_pyg.datasets._files.matrix import read_matrix_market
from neuromap_pyg.datasets._files.networkx_formats import GML, read_gml, read_graphml
from neuromap_pyg.datasets._files.node_tables import CLASS_NAMES, NodeTable, number_classes
from neuromap_pyg.datasets._files.pajek import read_pajek
from neuromap_pyg.datasets._files.table_layout import Dialect, find_name
from neuromap_pyg.datasets._files.text import GraphFileError, read_bytes, read_text

_HEAD = 1 << 14  # bytes that tell the format
_PAJEK = re.compile(r"(?mi)^[ \t]*\*(vertices|edges|arcs|links)([ \t]+\d.*|[ \t]*)$")


def read_graph(
    path: str | os.PathLike[str],
    *,
    directed: bool | None = None,
    labels: str | os.PathLike[str] | None = None,
    features: str | os.PathLike[str] | None = None,
    source: str | int | None = None,
    target: str | int | None = None,
    weight: str | int | bool | None = None,
    header: bool | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    comments: str = "#%",
    encoding: str = "utf-8-sig",
) -> Data:
    """Read an edge list, Matrix Market, Pajek, GML or GraphML file; .gz, .bz2 and .xz too.

    The format is told from the content. A file that is broken or ambiguous raises a
    `GraphFileError`, a `ValueError` with the line and the cause.

    Args:
        path: The graph's file.
        directed: By default what the file says of itself. Where it says nothing, it is directed
            if some of its links are listed both ways and others are not.
        labels: A table of node names and known classes, or the name of a node attribute.
        features: A table of node names and numbers.
        source: The column of sources in an edge list: its name, or its position from 0.
        target: The column of targets.
        weight: The column or edge attribute of weights; False ignores weights.
        header: Whether an edge list has a row of column names.
        separator: One of ",", ";", "\\t", "|" and " ".
        decimal: "." or ",".
        comments: The characters that start a comment.
        encoding: Of all the files but GraphML, which states its own.

    Returns:
        `edge_index` [2, E], with both directions of an undirected edge and with repeats kept;
        `node_names`, a list of N strings; and `summary`, which says how the file was read. Where
        given: `edge_weight` [E], `x` [N, F], and `y` [N] (−1 if unknown) with `class_names`.

    Example:
        >>> from pathlib import Path
        >>> _ = Path("calls.csv").write_text("from,to,weight\\nAnn,Bob,2\\nBob,Cy,0.5\\n")
        >>> data = read_graph("calls.csv")
        >>> data.node_names, data.edge_weight.tolist()
        (['Ann', 'Bob', 'Cy'], [2.0, 0.5, 2.0, 0.5])
    """
    if directed not in (None, True, False) or header not in (None, True, False):
        raise ValueError(
            f"directed and header are true, false or unset, not {directed!r}, {header!r}"
        )
    try:
        codecs.lookup(encoding)
    except LookupError as error:
        raise ValueError(str(error)) from None
    file = Path(path).expanduser()
    dialect = Dialect(separator, header, decimal, comments)
    links = _read_links(file, encoding, dialect, source, target, weight)
    if not links.names:
        raise GraphFileError(f"{file}: there are no nodes")

    def node_table(path: str | os.PathLike[str], what: str) -> NodeTable:
        file = Path(path).expanduser()
        side = Dialect(decimal=decimal, comments=comments)
        return NodeTable(file, read_text(file, encoding), links, side, what)

    attribute = _class_attribute(links, labels)
    class_table = None if labels is None or attribute else node_table(labels, "labels")
    feature_table = None if features is None else node_table(features, "features")

    data, facts = _oriented(links, directed)
    if feature_table is not None:
        data.x = torch.from_numpy(feature_table.features(links.names, links.notes))
        facts.append(_count(data.x.size(1), "feature"))
    if class_table is not None:
        facts += _add_classes(data, class_table.classes(len(links.names)))
    elif attribute:
        values = links.attributes[attribute]
        cells = np.array(values + [""] * (len(links.names) - len(values)), object)
        facts += _add_classes(data, cells[:, None])
        links.notes.append(f"classes from {attribute!r}")
    data.node_names = links.names
    data.summary = f"Read {file.name} as {links.format}: {', '.join(facts)}."
    if notes := "; ".join(links.notes):
        data.summary += f" {notes[0].upper()}{notes[1:]}."
    return data


def _read_links(
    path: Path,
    encoding: str,
    dialect: Dialect,
    source: str | int | None,
    target: str | int | None,
    weight: Weight,
) -> Links:
    if ".graphml" in path.name.lower():
        return read_graphml(path, read_bytes(path), weight)
    text = read_text(path, encoding)
    head = text[:_HEAD].decode(errors="ignore")
    if "<graphml" in head:
        return read_graphml(path, text, weight)
    if "%matrixmarket" in head.lower() or (".mtx" in path.name.lower() and head):
        return read_matrix_market(path, text, weight)
    if _PAJEK.search(head):
        return read_pajek(path, text, weight)
    if GML.search(head):
        return read_gml(path, text.decode(), weight)
    if re.match(
        r'\s*(<\?xml|<!DOCTYPE|<html|<gexf|\{\s*"|\[\s*[\[{]|(strict )?(di)?graph .*\{)', head
    ):
        raise GraphFileError(
            f"{path}: this is no edge list, Matrix Market, Pajek, GML or GraphML file; it starts "
            f"with {head.strip()[:30]!r}"
        )
    return read_edge_list(path, text, dialect, source, target, weight)


def _oriented(links: Links, directed: bool | None) -> tuple[Data, list[str]]:
    """The graph with both directions of its undirected edges, and the facts about it."""
    ends, weight = links.ends, links.weight
    lowest, highest = (weight.min(), weight.max()) if weight is not None and len(weight) else (1, 1)
    if weight is None or lowest == highest == 1:
        weight = None
    else:
        fits = highest < 1e30 and (lowest or weight.min(where=weight > 0, initial=1)) > 1e-30
        weight = weight.astype(np.float32 if fits else np.float64)
    symmetric = is_symmetric(ends, weight)
    stated = links.directed if directed is None else directed
    some_mutual = not stated and not symmetric and has_mutual_links(ends)
    count, loops = ends.shape[1], np.count_nonzero(ends[0] == ends[1])
    reason = "as asked"
    if directed is None and links.directed is not None:
        directed, reason = links.directed, "as the file says"
    elif directed is None:
        directed = some_mutual
        reason = "only some links are listed both ways"
        if not some_mutual:
            reason = "no link is listed both ways; pass directed=True to keep their direction"
    if symmetric and count > loops:
        directed, reason, count = False, "every link is listed both ways", (count + loops) // 2
    elif not directed:
        ends, weight = mirrored(ends, weight)
        if some_mutual:
            links.notes.append("pairs that are listed both ways add up")

    data = Data(edge_index=torch.from_numpy(ends), num_nodes=len(links.names))
    size = _count(count, "arc") if directed else _count(count - loops, "edge")
    if loops:
        size += (
            f" ({_count(loops, 'self-loop')})" if directed else f" and {_count(loops, 'self-loop')}"
        )
    facts = [_count(len(links.names), "node"), size]
    facts.append(f"{'directed' if directed else 'undirected'} ({reason})")
    if weight is None:
        return data, [*facts, "unweighted"]
    data.edge_weight = torch.from_numpy(weight)
    return data, [*facts, f"weighted ({lowest:,.7g} to {highest:,.7g})"]


def _class_attribute(links: Links, labels: str | os.PathLike[str] | None) -> str | None:
    """The node attribute that `labels` names, or that looks like classes without `labels`."""
    keys = list(links.attributes)
    if labels is None:
        # Newman's GML files call the class "value".
        found = find_name(keys, [*CLASS_NAMES, "value"])
        few = found is not None and 2 * len(set(links.attributes[keys[found]])) <= len(links.names)
        return keys[found] if found is not None and few else None
    if keys and not Path(labels).expanduser().exists():
        if labels not in keys:
            raise GraphFileError(
                f"labels={str(labels)!r} is no file, nor a node attribute of {keys}"
            )
        return str(labels)
    return None


def _add_classes(data: Data, cells: np.ndarray) -> list[str]:
    data.class_names, ids = number_classes(cells)
    data.y = torch.from_numpy(ids[:, 0].copy())
    facts = [f"{len(data.class_names):,} classes"]
    if ids.shape[1] > 1:
        data.memberships = torch.from_numpy(ids)
        facts.append(f"{_count((ids[:, 1] >= 0).sum(), 'node')} in several")
    if (ids[:, 0] < 0).any():
        facts.append(f"{_count((ids[:, 0] < 0).sum(), 'node')} without one")
    return facts


def _count(number: int | np.integer, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
