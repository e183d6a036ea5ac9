"""Pajek's networks, and Infomap's form of them."""

import re
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from neuromap_pyg._graph.direction import mirrored
from neuromap_pyg.datasets._files.links import Links, declared_ids, positions
from neuromap_pyg.datasets._files.options import SPACES, Options
from neuromap_pyg.datasets._files.tables.layout import blank_comments
from neuromap_pyg.datasets._files.tables.table import Table
from neuromap_pyg.datasets._files.text import GraphFileError, error_at

PAJEK = (
    r"(?mi)^[ \t]*\*(vertices|(edges|arcs)(list)?|links|multilayer|multiplex|intra|states)"
    r"([ \t]+[\d:#].*|[ \t]*)$"
)
_LINK_SECTIONS = ("edges", "arcs", "links", "bipartite", "edgeslist", "arcslist", "matrix")
_DRAWING = ["", "c", "l", "w", "p", "s", "a", "lc", "lp", "fos"]  # in place of a weight
_PROJECT_PARTS = ("partition", "vector", "permutation", "cluster", "hierarchy")


@dataclass
class _Network:
    count: int = 0  #: of vertices, as declared
    labels: dict[int, str] = field(default_factory=dict)
    second_side: int = 0  #: in a two-mode network, the lowest id of the second kind
    sections: list[tuple[str, Table]] = field(default_factory=list)


def read_pajek(path: Path, text: bytes, options: Options) -> Links:
    network = _network(path, text)
    count, labels = network.count, network.labels
    listed = np.array(sorted(labels), np.int64)
    # Infomap lets a file list any ids, or none; Pajek numbers its vertices from 1.
    complete = len(listed) >= count > 0
    bounds = listed[[0, -1]] if complete else np.array([1, count] if count else [0, 2**53])
    parts = [
        (kind, *_section(kind, table, bounds, network, options)) for kind, table in network.sections
    ]
    parts = [part for part in parts if part[1].size]
    ends = np.concatenate([np.empty((2, 0), np.int64), *(part[1] for part in parts)], axis=1)
    values: np.ndarray | None = np.concatenate([np.empty(0), *(part[2] for part in parts)])
    kinds = {kind.removesuffix("list") for kind, _, _ in parts}
    unstated = {"links", "bipartite", "matrix"} if network.second_side else {"links"}
    directed = None if kinds and kinds <= unstated else not kinds <= {"edges"}
    if directed and "edges" in kinds:
        both_ways = np.concatenate([np.full(len(w), k.startswith("edges")) for k, _, w in parts])
        ends, values = mirrored(ends, values, both_ways)

    ids, notes = (listed, []) if complete else declared_ids(count, np.append(ends, listed))
    places = positions(ids, ends)
    if ends.size and (unknown := ends[ids[places] != ends]).size:
        raise GraphFileError(f"{path}: a link names vertex {unknown[0]}, which *Vertices lacks")
    links = Links(list(map(str, ids.tolist())), places, values, directed, "Pajek", notes)
    links.pajek_ids = ids
    if network.second_side:
        links.sides = (ids >= network.second_side).astype(np.int64)
    if any(labels.values()):
        links.attributes["label"] = [labels.get(i) or str(i) for i in ids.tolist()]
        links.name_by("label")
    return links


def _network(path: Path, text: bytes) -> _Network:
    """The sections of the file's one network, without the other parts of a project."""
    text = blank_comments(b"\n" + text, 0, "#%", "\n")[0]
    heads = list(re.finditer(rb"\n[ \t]*\*(\w+)(.*)", text))
    stops = [head.start() for head in heads[1:]]
    text, network, relations, skipping = text[1:], _Network(), set(), False
    for head, stop in zip(heads, [*stops, len(text)], strict=False):
        kind, rest = head[1].decode().lower(), head[2].decode()
        skipping = kind in _PROJECT_PARTS or (skipping and kind != "network")
        if skipping or kind == "network":
            continue
        table = Table(path, text[:stop], min(head.end(), stop), SPACES, 3)
        numbers = [int(number) for number in re.findall(r"(?<!\S)\d{1,18}(?!\S)", rest)]
        cause = None
        if kind == "vertices" and (network.sections or network.count):
            cause = "a second network starts here; save each in a file of its own"
        elif kind == "vertices" and (numbers or not rest.strip()):
            network.labels = _vertex_labels(table)
            network.count = numbers[0] if numbers else len(network.labels)
            if len(numbers) > 1 and 0 < numbers[1] < numbers[0]:
                network.second_side = numbers[1] + 1
        elif kind in _LINK_SECTIONS:
            network.sections.append((kind, table))
            if kind == "bipartite" and numbers:
                network.second_side = numbers[0]
            relations |= set(re.findall(r"^\s*:\s*(\d+)", rest))
            matrices = sum(kind == "matrix" for kind, _ in network.sections)
            if len(relations) > 1 or matrices > 1 or any(":" in row[0] for row in table.head):
                cause = "links of several relations are not read; save one relation to a file"
        else:
            cause = f"cannot read the section *{kind} here"
        if cause:
            raise error_at(path, text, head.start(), cause)
    return network


def _vertex_labels(table: Table) -> dict[int, str]:
    labels: dict[int, str] = {}
    for row, line in enumerate(filter(str.strip, table.text[table.start :].decode().split("\n"))):
        vertex = re.match(r'\s*(\d{1,18})(?:\s+(?:"(.*?)"(?!\S)|(\S+))|\s*$)', line)
        if vertex is None or int(vertex[1]) in labels:
            raise table.error(row, "a vertex starts with a whole number that no other one has")
        labels[int(vertex[1])] = vertex[2] or vertex[3] or ""
    return labels


def _section(
    kind: str, table: Table, bounds: np.ndarray, network: _Network, options: Options
) -> tuple[np.ndarray, np.ndarray]:
    if kind in ("edges", "arcs", "links", "bipartite"):
        return _link_rows(table, bounds, options)
    # The columns of a two-mode matrix are the second kind of vertex.
    first_column = network.second_side or 1
    found = []
    for row, (_, cells) in enumerate(table.rows()):
        if kind == "matrix" and len(cells) != (width := network.count - first_column + 1):
            raise table.error(row, f"a row of this matrix has {width} entries")
        try:
            if kind == "matrix":
                new = [
                    (row + 1, i, float(c)) for i, c in enumerate(cells, first_column) if float(c)
                ]
            else:
                new = [(int(cells[0]), int(cell), 1.0) for cell in cells[1:]]
        except ValueError:
            raise table.error(row, f"*{kind} holds numbers only") from None
        if not all(bounds[0] <= min(e[:2]) <= max(e[:2]) <= bounds[1] for e in new):
            raise table.error(row, f"vertices go from {bounds[0]} to {bounds[1]}")
        if not all(0 <= entry[2] < np.inf for entry in new):
            raise table.error(row, "weights are finite numbers of 0 or more")
        found += new
    values = np.array([1.0 if options.weight is False else entry[2] for entry in found])
    return np.array([entry[:2] for entry in found], np.int64).reshape(-1, 2).T, values


def _link_rows(table: Table, bounds: np.ndarray, options: Options) -> tuple[np.ndarray, np.ndarray]:
    """Rows of two node numbers, perhaps followed by a weight and by drawing options."""
    frame = table.read(ragged=True)
    ends = np.stack([table.numbers(frame, column, "node number") for column in (0, 1)])
    wrong = (ends < bounds[0]) | (ends > bounds[1]) | (ends != ends.round())
    if wrong.any():
        cause = f"nodes are whole numbers from {bounds[0]} to {bounds[1]}"
        raise table.error(wrong.any(0).argmax(), cause)
    if options.weight is False:
        return ends.astype(np.int64), np.ones(len(frame))
    if frame[2].dtype.kind == "O":
        frame[2] = frame[2].where(~frame[2].isin(_DRAWING), "1")
    return ends.astype(np.int64), table.weights(frame, 2)
