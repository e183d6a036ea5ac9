"""Matrix Market, Pajek, GML and GraphML."""

import io
import re
import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import ParseError

import numpy as np

from neuromap_pyg.datasets.edge_list import WEIGHT_NAMES, find_name
from neuromap_pyg.datasets.links import Links, integer_ends, mirrored, read_weights
from neuromap_pyg.datasets.plain_rows import read_plain_numbers
from neuromap_pyg.datasets.table_layout import blank_comments, plain
from neuromap_pyg.datasets.text_table import SPACES, GraphFileError, Table

# A header's node count is believed up to this, plus ten nodes for each link in the file.
_FREE_NODES = 1_000_000
MATRIX_MARKET = re.compile(r"(?i)%MatrixMarket([ \t]+\w+){4}")
GML = re.compile(r"(?m)^[ \t]*graph\s*\[")
PAJEK = re.compile(r"(?mi)^[ \t]*\*(vertices|edges|arcs|links)([ \t]+\d.*|[ \t]*)$")
Weight = str | int | bool | None


def read_matrix_market(path: Path, text: str, weight: Weight) -> Links:
    found = MATRIX_MARKET.search(text)
    banner = found[0].lower().split() if found else []
    if not found or banner[3] == "complex" or banner[4] not in ("general", "symmetric"):
        raise GraphFileError(
            f"{path}: expected a line like '%%MatrixMarket matrix coordinate real general' at the "
            "top, for a real, integer or pattern matrix that is general or symmetric"
        )
    size = re.compile(r"(?m)^[ \t]*[^%\s].*").search(text, found.end())
    shape = size[0].split() if size else []
    if size is None or len(shape) != 2 + (banner[2] != "array") or not "".join(shape).isdecimal():
        raise GraphFileError(f"{path}: the comments must be followed by the matrix's size")
    count = int(shape[0])
    if count != int(shape[1]):
        raise _error(path, text, size.start(), "an adjacency matrix must be square")

    text = blank_comments(text, size.end(), "%", SPACES)[0]
    width = 1 if banner[2] == "array" else 2 + (banner[3] != "pattern")
    table = Table(path, text, size.end(), SPACES, width)
    symmetric = banner[4] == "symmetric"
    if width == 1:
        values = read_weights(table, table.read(), 0)
        stated = count * (count + 1) // 2 if symmetric else count**2
    else:
        ends, values = _numbered_links(
            table, np.array([1, count]), width == 3 and weight is not False
        )
        stated = int(shape[2])
    if len(values) != stated:
        cause = f"{stated:,} entries are announced, but {len(values):,} follow"
        raise _error(path, text, size.start(), cause)
    if width == 1:  # column by column; of a symmetric matrix, the lower triangle
        cells = np.triu_indices(count) if symmetric else np.divmod(np.arange(stated), count)
        ends = np.stack(cells[::-1])[:, values != 0] + 1
        values = np.ones(ends.shape[1]) if weight is False else values[values != 0]
    ids, notes = _declared_ids(count, ends)
    names = list(map(str, ids.tolist()))
    return Links(names, _positions(ids, ends), values, not symmetric, "Matrix Market", notes)


def read_pajek(path: Path, text: str, weight: Weight) -> Links:
    text = blank_comments("\n" + text, 0, "#%", "\n")[0]
    heads = list(re.finditer(r"\n[ \t]*\*(\w+)(.*)", text))
    text, count, labels = text[1:], 0, {}
    sections: list[tuple[str, Table]] = []
    for head, stop in zip(heads, [*(h.start() for h in heads[1:]), len(text)], strict=True):
        kind, table = head[1].lower(), Table(path, text[:stop], min(head.end(), stop), SPACES, 3)
        if kind == "vertices" and not sections and re.match(r"\s*(\d{1,18}(?!\S)|$)", head[2]):
            labels = _vertex_labels(table)
            count = int(head[2].split()[0]) if head[2].strip() else len(labels)
        elif kind in ("edges", "arcs", "links", "edgeslist", "arcslist", "matrix"):
            sections.append((kind, table))
        elif kind != "network":
            raise _error(path, text, head.start(), f"cannot read the section *{head[1]} here")

    listed = np.array(sorted(labels), np.int64)
    # Infomap lets a file list any ids, or none; Pajek numbers its vertices from 1.
    complete = len(listed) >= count > 0
    bounds = listed[[0, -1]] if complete else np.array([1, count] if count else [0, 2**62])
    parts = [(kind, *_pajek_links(kind, table, bounds, weight)) for kind, table in sections]
    parts = [part for part in parts if part[1].size]
    ends = np.concatenate([np.empty((2, 0), np.int64), *(part[1] for part in parts)], axis=1)
    values: np.ndarray | None = np.concatenate([np.empty(0), *(part[2] for part in parts)])
    kinds = {kind.removesuffix("list") for kind, _, _ in parts}
    directed = None if kinds == {"links"} else not kinds <= {"edges"}
    if directed and "edges" in kinds:
        both_ways = np.concatenate([np.full(len(w), k.startswith("edges")) for k, _, w in parts])
        ends, values = mirrored(ends, values, both_ways)

    ids, notes = (listed, []) if complete else _declared_ids(count, np.append(ends, listed))
    positions = _positions(ids, ends)
    if ends.size and (unknown := ends[ids[positions] != ends]).size:
        raise GraphFileError(f"{path}: a link names vertex {unknown[0]}, which *Vertices lacks")
    links = Links(list(map(str, ids.tolist())), positions, values, directed, "Pajek", notes)
    if any(labels.values()):
        links.attributes["label"] = [labels.get(i) or str(i) for i in ids.tolist()]
        _name_by(links, "label")
    return links


def read_gml(path: Path, text: str, weight: Weight) -> Links:
    import networkx as nx

    # NetworkX refuses repeated links unless told of them, and reads 1e-05 as 1.
    text = re.sub(r"(?m)^[ \t]*multigraph[ \t]+\d", "", text)
    body = GML.split(text, maxsplit=1)[1]
    opening = "\n" * text.count("\n", 0, len(text) - len(body)) + "graph [ multigraph 1 "
    text = opening + body
    text = re.sub(r'("[^"]*")|(?<=\s)(-?\d+)(?=[eE][-+]?\d)', lambda m: m[1] or f"{m[2]}.0", text)
    try:
        graph = nx.parse_gml(text, label=None)
    except (nx.NetworkXError, AttributeError, IndexError, TypeError, RecursionError) as error:
        cause = re.sub(r"at \((\d+), \d+\)", r"on line \1", str(error))
        raise GraphFileError(f"{path}: not valid GML: {cause}") from None
    links = _links_of(path, graph, "GML", weight)
    _name_by(links, "label" if "label" in links.attributes else "name")
    return links


def read_graphml(path: Path, content: bytes, weight: Weight) -> Links:
    import networkx as nx

    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "No key type|GraphML port")
            # A key per edge: NetworkX would merge parallel edges that share an id.
            graph = nx.read_graphml(
                io.BytesIO(content), edge_key_type=lambda _: object(), force_multigraph=True
            )
    except (nx.NetworkXError, ParseError, ValueError, LookupError) as error:
        raise GraphFileError(f"{path}: not valid GraphML: {error}") from None
    links = _links_of(path, graph, "GraphML", weight)
    if all(re.fullmatch(r"n\d+", name) for name in links.names):  # as igraph and yEd number them
        _name_by(links, "name" if "name" in links.attributes else "label")
    return links


def _links_of(path: Path, graph: Any, form: str, weight: Weight) -> Links:
    position = {node: index for index, node in enumerate(graph)}
    edges = list(graph.edges(data=True))
    ends = np.array([[position[edge[side]] for edge in edges] for side in (0, 1)], np.int64)
    links = Links([str(node) for node in graph], ends, None, graph.is_directed(), form)
    for key in dict.fromkeys(key for _, values in graph.nodes(data=True) for key in values):
        default = graph.graph.get("node_default", {}).get(key, "")
        links.attributes[key] = [str(value) for _, value in graph.nodes(data=key, default=default)]

    defaults = graph.graph.get("edge_default", {})
    keys = list(dict.fromkeys([*defaults, *(key for edge in edges for key in edge[2])]))
    found = find_name(keys, [plain(weight)] if isinstance(weight, str) else WEIGHT_NAMES)
    if found is None and weight:
        raise GraphFileError(f"{path}: edges have no weight attribute {weight!r}, only {keys}")
    if found is not None and weight is not False:
        key = keys[found]
        links.weight = np.array([_weight(path, edge, key, defaults.get(key, 1)) for edge in edges])
        links.notes.append(f"weights from {key!r}")
    return links


def _weight(path: Path, edge: tuple[Any, Any, dict[str, Any]], key: str, default: Any) -> float:
    value = edge[2].get(key, default)
    try:
        if 0 <= float(value) < np.inf:
            return float(value)
    except (TypeError, ValueError):
        pass
    raise GraphFileError(
        f"{path}: the edge from {edge[0]!r} to {edge[1]!r} has the {key} {value!r}, which is no "
        "finite number of 0 or more; pass weight=False to ignore the weights"
    )


def _name_by(links: Links, attribute: str) -> None:
    """Name the nodes by an attribute, if that tells them all apart."""
    values = links.attributes.get(attribute)
    if values and all(values) and len(set(values)) == len(values):
        links.ids, links.names = links.names, values
    elif values:
        links.notes.append(f"nodes are named by id, since their {attribute}s are not all different")


def _vertex_labels(table: Table) -> dict[int, str]:
    labels: dict[int, str] = {}
    for row, line in enumerate(filter(str.strip, table.text[table.start :].split("\n"))):
        vertex = re.match(r'\s*(\d{1,18})(?:\s+(?:"(.*?)"(?!\S)|(\S+))|\s*$)', line)
        if vertex is None or int(vertex[1]) in labels:
            raise table.error(row, "a vertex starts with a whole number that no other one has")
        labels[int(vertex[1])] = vertex[2] or vertex[3] or ""
    return labels


def _pajek_links(
    kind: str, table: Table, bounds: np.ndarray, weight: Weight
) -> tuple[np.ndarray, np.ndarray]:
    if kind in ("edges", "arcs", "links"):
        return _numbered_links(table, bounds, weight is not False, optional=True)
    found = []
    for row, (_, cells) in enumerate(table.rows()):
        try:
            if kind == "matrix":
                new = [(row + 1, i, float(c)) for i, c in enumerate(cells, 1) if float(c)]
            else:
                new = [(int(cells[0]), int(cell), 1.0) for cell in cells[1:]]
        except ValueError:
            raise table.error(row, f"*{kind} holds numbers only") from None
        if not all(bounds[0] <= min(e[:2]) <= max(e[:2]) <= bounds[1] for e in new):
            raise table.error(row, f"vertices go from {bounds[0]} to {bounds[1]}")
        if not all(0 <= entry[2] < np.inf for entry in new):
            raise table.error(row, "weights are finite numbers of 0 or more")
        found += new
    values = np.array([1.0 if weight is False else entry[2] for entry in found])
    return np.array([entry[:2] for entry in found], np.int64).reshape(-1, 2).T, values


def _numbered_links(
    table: Table, bounds: np.ndarray, weighted: bool, optional: bool = False
) -> tuple[np.ndarray, np.ndarray]:
    """Rows of two node numbers, perhaps followed by a weight and by Pajek's drawing options."""
    third = weighted and (not optional or any(len(row) > 2 for row in table.head))
    narrow = table if third or not weighted else replace(table, width=2)
    found = read_plain_numbers(narrow, 2 if third else None)
    if found and found[0].size and bounds[0] <= found[0].min() and found[0].max() <= bounds[1]:
        return found[0], found[1] if third else np.ones(found[0].shape[1])
    frame = table.read(ragged=True)
    ends, values = _vertex_numbers(table, frame, bounds), np.ones(len(frame))
    if weighted and optional and frame[2].dtype.kind == "O":
        frame[2] = frame[2].astype(str).replace(r"^[clwp]?$", "1", regex=True)
    return ends, read_weights(table, frame, 2) if weighted else values


def _vertex_numbers(table: Table, frame: Any, bounds: np.ndarray) -> np.ndarray:
    if (ends := integer_ends(frame, [0, 1])) is not None:
        wrong = (ends < bounds[0]) | (ends > bounds[1])
    else:
        ends = np.stack([table.numbers(frame, column, "node number") for column in (0, 1)])
        wrong = (ends < bounds[0]) | (ends > bounds[1]) | (ends % 1 != 0)
    if wrong.any():
        cause = f"nodes are whole numbers from {bounds[0]} to {bounds[1]}"
        raise table.error(wrong.any(0).argmax(), cause)
    return ends.astype(np.int64, copy=False)


def _declared_ids(count: int, used: np.ndarray) -> tuple[np.ndarray, list[str]]:
    """1 to `count`; or only the ids in use, where a tiny file would otherwise fill the memory."""
    if 0 < count <= _FREE_NODES + 5 * used.size:
        return np.arange(1, count + 1), []
    ids = np.unique(used)
    return ids, [f"left out {count - len(ids):,} nodes without links"] if count else []


def _positions(ids: np.ndarray, ends: np.ndarray) -> np.ndarray:
    if len(ids) and ids[-1] - ids[0] + 1 == len(ids):
        return ends - ids[0]
    return np.searchsorted(ids, ends)


def _error(path: Path, text: str, offset: int, cause: str) -> GraphFileError:
    return GraphFileError(f"{path}, line {text.count(chr(10), 0, offset) + 1}: {cause}")
