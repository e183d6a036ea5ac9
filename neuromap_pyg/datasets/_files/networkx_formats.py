"""The formats that NetworkX parses: GML and GraphML."""

import io
import re
import warnings
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import ParseError

import numpy as np

from neuromap_pyg.datasets._files.links import WEIGHT_NAMES, Links, Weight
from neuromap_pyg.datasets._files.table_layout import find_name, plain
from neuromap_pyg.datasets._files.text import GraphFileError

GML = re.compile(r"(?m)^[ \t]*graph\s*\[")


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
    links.name_by("label" if "label" in links.attributes else "name")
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
        links.name_by("name" if "name" in links.attributes else "label")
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
