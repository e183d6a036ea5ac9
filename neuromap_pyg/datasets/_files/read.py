"""A user's own graph, from a file."""

import os
import re
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import torch
from torch_geometric.data import Data

from neuromap_pyg._graph.arrays import to_tensor
from neuromap_pyg.datasets._files.direction import orient
from neuromap_pyg.datasets._files.formats import read_links, table_text
from neuromap_pyg.datasets._files.links import Links
from neuromap_pyg.datasets._files.options import Options, find_name
from neuromap_pyg.datasets._files.tables.node_tables import CLASS_NAMES, NodeTable, number_classes
from neuromap_pyg.datasets._files.text import GraphFileError


def read_graph(
    path: str | os.PathLike[str],
    *,
    directed: bool | None = None,
    bipartite: bool | None = None,
    labels: str | os.PathLike[str] | None = None,
    features: str | os.PathLike[str] | None = None,
    source: str | int | None = None,
    target: str | int | None = None,
    weight: str | int | bool | None = None,
    numeric_ids: bool | None = None,
    format: str | None = None,
    header: bool | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    comments: str = "#%",
    encoding: str = "utf-8-sig",
    sheet: str | None = None,
    max_bytes: int | None = None,
) -> Data:
    """Read a graph from a file, under its own node names.

    It takes edge lists and matrices with names (as text, Parquet or xlsx), Matrix Market, Pajek,
    GML, GraphML, GEXF, node-link JSON and .npz; .gz, .bz2 and .xz too. A file that is broken, or
    that can be read in two ways, raises a `GraphFileError` with the cause and the keyword that
    settles it.

    Args:
        path: The graph's file, or a pipe.
        directed: By default what the file says of itself. Where it says nothing, it is directed
            if some of its links are listed both ways and others are not.
        bipartite: Whether sources and targets, or rows and columns, are two kinds of node, even
            where they have the same ids.
        labels: A table of node names and known classes, or the name of a node attribute.
        features: A table of node names and numbers.
        source: The column of sources in an edge list: its name, or its position from 0.
        target: The column of targets.
        weight: The column or edge attribute of weights; False ignores weights.
        numeric_ids: Whether 2 and 2.0, or 100000 and 1e+05, are one node.
        format: "edges", "matrix", "mtx", "pajek", "gml", "graphml", "gexf", "json" or "npz"; by
            default what the file declares, or its extension. "points" is a table of features.
        header: Whether the first row of a table is no edge, but column names or counts.
        separator: One of ",", ";", "\\t", "|" and " ".
        decimal: "." or ",".
        comments: The characters that start a comment.
        encoding: Of all the files but GraphML and GEXF, which state their own.
        sheet: The workbook's sheet that holds the links.
        max_bytes: The limit on a file's decompressed size; by default 256 MiB or 100 times its
            size, whichever is more.

    Returns:
        `edge_index` [2, E], with both directions of an undirected edge and with repeats kept;
        `node_names`, a list of N strings; and `summary`, which says how the file was read. Where
        given: `edge_weight` [E], `x` [N, F], and `y` [N] (−1 if unknown) with `class_names`.
        Two kinds of node give `node_type` [N], 0 or 1; Pajek gives its ids as `node_ids` [N].
        Points have `x` and no `edge_index`. An .npz file's `node_type` may have more kinds, and
        its sparse `x` is a COO tensor.

    Example:
        >>> from pathlib import Path
        >>> _ = Path("calls.csv").write_text("from,to,weight\\nAnn,Bob,2\\nBob,Cy,0.5\\n")
        >>> data = read_graph("calls.csv")
        >>> data.node_names, data.edge_weight.tolist()
        (['Ann', 'Bob', 'Cy'], [2.0, 0.5, 2.0, 0.5])
    """
    options = Options(
        format=format,
        directed=directed,
        bipartite=bipartite,
        source=source,
        target=target,
        weight=weight,
        numeric_ids=numeric_ids,
        header=header,
        separator=separator,
        decimal=decimal,
        comments=comments,
        encoding=encoding,
        sheet=sheet,
        max_bytes=max_bytes,
        labels=None if labels is None else str(labels),
    )
    file = Path(path).expanduser()
    links = read_links(file, options)
    if not links.names:
        raise GraphFileError(f"{file}: there are no nodes in it")
    if bipartite and links.sides is None:
        if links.used_by_side().all(axis=0).any():
            raise GraphFileError(f"{file}: bipartite=True, but the file does not tell two sides")
        links.split_sides([])

    data = Data()
    node_facts = _add_node_tables(data, links, labels, features, options)
    node_facts += _add_node_arrays(data, links, file)
    facts = _add_links(data, links, directed) + node_facts
    data.node_names = links.names
    data.summary = f"Read {file.name} as {links.format}: {', '.join(facts)}."
    if notes := "; ".join(links.notes):
        data.summary += f" {notes[0].upper()}{notes[1:]}."
    return data


def _add_links(data: Data, links: Links, directed: bool | None) -> list[str]:
    """Give `data` its nodes and links, and return the facts about them."""
    if links.are_points:
        data.num_nodes = len(links.names)
        return [f"{_count(data.num_nodes, 'point')} without links"]
    weight = np.ones(1) if links.weight is None or not len(links.weight) else links.weight
    lowest, highest = weight.min(), weight.max()
    fits = highest < 1e30 and (lowest or weight.min(where=weight > 0, initial=1)) > 1e-30
    links.weight = None if lowest == highest == 1 else weight.astype("f4" if fits else "f8")
    directed, reason = orient(links, directed)
    data.edge_index, data.num_nodes = torch.from_numpy(links.ends), len(links.names)

    facts = [_count(data.num_nodes, "node")]
    if links.sides is not None:  # nodes that only a table of labels or features lists get −1
        added = np.full(data.num_nodes - len(links.sides), -1)
        data.node_type = torch.from_numpy(np.concatenate([links.sides, added]))
        facts[0] += f" of two kinds ({np.sum(links.sides == 0):,} and {links.sides.sum():,})"
    if links.pajek_ids is not None:
        added = (
            links.pajek_ids.max(initial=0) + np.arange(data.num_nodes - len(links.pajek_ids)) + 1
        )
        data.node_ids = torch.from_numpy(np.concatenate([links.pajek_ids, added]))

    count, loops = links.ends.shape[1], np.count_nonzero(links.ends[0] == links.ends[1])
    facts.append(_count(count, "arc") if directed else _count((count - loops) // 2, "edge"))
    if loops:
        phrase = _count(loops, "self-loop")
        facts[-1] += f" ({phrase})" if directed else f" and {phrase}"
    facts.append(f"{'directed' if directed else 'undirected'} ({reason})")
    if links.weight is None:
        return [*facts, "unweighted"]
    data.edge_weight = torch.from_numpy(links.weight)
    return [*facts, f"weighted ({lowest:,.7g} to {highest:,.7g})"]


def _add_node_tables(
    data: Data,
    links: Links,
    labels: str | os.PathLike[str] | None,
    features: str | os.PathLike[str] | None,
    options: Options,
) -> list[str]:
    """Give `data` its classes and features, and return the facts about them."""
    options = replace(options, format=None, header=None, separator=None, sheet=None)
    text_of = cache(table_text)  # one pipe may hold both

    def node_table(path: str | os.PathLike[str], what: str) -> NodeTable:
        file = Path(path).expanduser()
        text, table_options = text_of(file, options, "nodes?|vertices")
        return NodeTable(file, text, links, table_options, what)

    attribute = _class_attribute(links, labels)
    class_table = None if labels is None or attribute else node_table(labels, "labels")
    feature_table = None if features is None else node_table(features, "features")

    facts: list[str] = []
    class_keys: list[str | int] = []
    if class_table is not None:
        facts = _add_classes(data, class_table.classes(len(links.names)))
        class_keys = [class_table.table.key(column) for column in class_table.class_columns()]
        if feature_table is None or feature_table.table.text != class_table.table.text:
            # Positions, and the names that pandas and R make up, say nothing of another file.
            class_keys = [key for key in class_keys if not re.fullmatch(r"V?\d+|x", str(key))]
    elif attribute:
        values = links.attributes[attribute]
        cells = np.array(values + [""] * (len(links.names) - len(values)), object)
        facts, class_keys = _add_classes(data, cells[:, None]), [attribute]
        links.notes.append(f"classes from {attribute!r}")
    if feature_table is not None:
        if data.y is not None and feature_table.y_repeats(data.y.numpy()):
            class_keys.append("y")
        data.x = torch.from_numpy(feature_table.features(links.names, links.notes, class_keys))
        facts.insert(0, _count(data.x.size(1), "feature"))
    return facts


def _add_node_arrays(data: Data, links: Links, file: Path) -> list[str]:
    """Give `data` those of the file's own arrays that no table replaces, and return their facts."""
    num_nodes, facts = len(links.names), []

    def padded(ids: np.ndarray) -> np.ndarray:  # for nodes that only a table lists
        return np.pad(ids.astype(np.int64), (0, num_nodes - len(ids)), constant_values=-1)

    if links.node_type is not None:
        data.node_type = torch.from_numpy(padded(links.node_type))
        facts.append(_count(len(np.unique(links.node_type)), "node type"))
    if links.x is not None and data.x is None:
        if links.x.shape[0] < num_nodes:
            stranger = links.names[links.x.shape[0]]
            raise GraphFileError(f"{file}: x has no row for {stranger!r}, which the labels list")
        data.x = to_tensor(links.x, "x")
        facts.append(_count(data.x.size(1), "feature"))
    if links.y is not None and data.y is None:
        y = padded(links.y)
        facts += _add_classes(data, np.where(y < 0, "", y.astype(str)).astype(object)[:, None])
    return facts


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
