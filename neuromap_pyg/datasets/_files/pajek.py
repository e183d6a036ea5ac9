"""Pajek's networks, and Infomap's form of them."""

import re
from pathlib import Path

import numpy as np

from neuromap_pyg.datasets._files.links import Links, Weight, declared_ids, mirrored, positions
from neuromap_pyg.datasets._files.table import SPACES, Table
from neuromap_pyg.datasets._files.table_layout import blank_comments
from neuromap_pyg.datasets._files.text import GraphFileError, error_at


def read_pajek(path: Path, text: bytes, weight: Weight) -> Links:
    text = blank_comments(b"\n" + text, 0, "#%", "\n")[0]
    heads = list(re.finditer(rb"\n[ \t]*\*(\w+)(.*)", text))
    text, count, labels = text[1:], 0, {}
    sections: list[tuple[str, Table]] = []
    for head, stop in zip(heads, [*(h.start() for h in heads[1:]), len(text)], strict=True):
        kind, rest = head[1].decode().lower(), head[2].decode()
        table = Table(path, text[:stop], min(head.end(), stop), SPACES, 3)
        if kind == "vertices" and not sections and re.match(r"\s*(\d{1,18}(?!\S)|$)", rest):
            labels = _vertex_labels(table)
            count = int(rest.split()[0]) if rest.strip() else len(labels)
        elif kind in ("edges", "arcs", "links", "edgeslist", "arcslist", "matrix"):
            sections.append((kind, table))
        elif kind != "network":
            raise error_at(path, text, head.start(), f"cannot read the section *{kind} here")

    listed = np.array(sorted(labels), np.int64)
    # Infomap lets a file list any ids, or none; Pajek numbers its vertices from 1.
    complete = len(listed) >= count > 0
    bounds = listed[[0, -1]] if complete else np.array([1, count] if count else [0, 2**53])
    parts = [(kind, *_pajek_links(kind, table, bounds, weight)) for kind, table in sections]
    parts = [part for part in parts if part[1].size]
    ends = np.concatenate([np.empty((2, 0), np.int64), *(part[1] for part in parts)], axis=1)
    values: np.ndarray | None = np.concatenate([np.empty(0), *(part[2] for part in parts)])
    kinds = {kind.removesuffix("list") for kind, _, _ in parts}
    directed = None if kinds == {"links"} else not kinds <= {"edges"}
    if directed and "edges" in kinds:
        both_ways = np.concatenate([np.full(len(w), k.startswith("edges")) for k, _, w in parts])
        ends, values = mirrored(ends, values, both_ways)

    ids, notes = (listed, []) if complete else declared_ids(count, np.append(ends, listed))
    places = positions(ids, ends)
    if ends.size and (unknown := ends[ids[places] != ends]).size:
        raise GraphFileError(f"{path}: a link names vertex {unknown[0]}, which *Vertices lacks")
    links = Links(list(map(str, ids.tolist())), places, values, directed, "Pajek", notes)
    if any(labels.values()):
        links.attributes["label"] = [labels.get(i) or str(i) for i in ids.tolist()]
        links.name_by("label")
    return links


def _vertex_labels(table: Table) -> dict[int, str]:
    labels: dict[int, str] = {}
    for row, line in enumerate(filter(str.strip, table.text[table.start :].decode().split("\n"))):
        vertex = re.match(r'\s*(\d{1,18})(?:\s+(?:"(.*?)"(?!\S)|(\S+))|\s*$)', line)
        if vertex is None or int(vertex[1]) in labels:
            raise table.error(row, "a vertex starts with a whole number that no other one has")
        labels[int(vertex[1])] = vertex[2] or vertex[3] or ""
    return labels


def _pajek_links(
    kind: str, table: Table, bounds: np.ndarray, weight: Weight
) -> tuple[np.ndarray, np.ndarray]:
    if kind in ("edges", "arcs", "links"):
        return _link_rows(table, bounds, weight)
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


def _link_rows(table: Table, bounds: np.ndarray, weight: Weight) -> tuple[np.ndarray, np.ndarray]:
    """Rows of two node numbers, perhaps followed by a weight and by drawing options."""
    frame = table.read(ragged=True)
    ends = np.stack([table.numbers(frame, column, "node number") for column in (0, 1)])
    wrong = (ends < bounds[0]) | (ends > bounds[1]) | (ends != ends.round())
    if wrong.any():
        cause = f"nodes are whole numbers from {bounds[0]} to {bounds[1]}"
        raise table.error(wrong.any(0).argmax(), cause)
    if weight is False:
        return ends.astype(np.int64), np.ones(len(frame))
    if frame[2].dtype.kind == "O":
        frame[2] = frame[2].where(~frame[2].isin(["", "c", "l", "w", "p"]), "1")
    return ends.astype(np.int64), table.weights(frame, 2)
