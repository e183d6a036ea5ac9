"""Nodes and edges with attributes, as NetworkX writes them: GML, GraphML, GEXF and JSON."""

import io
import json
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np

from neuromap_pyg.datasets._files.links import Links
from neuromap_pyg.datasets._files.options import Options, find_name
from neuromap_pyg.datasets._files.tables.ends import SOURCE, TARGET
from neuromap_pyg.datasets._files.text import GraphFileError
from neuromap_pyg.datasets._files.weights import add_attribute_weights

GML = r"(?m)(?:^[ \t]*|\" +)graph\s*\["
_GEXF = "{http://www.gexf.net/1.2draft}"


def read_gml(path: Path, content: bytes, options: Options) -> Links:
    import networkx as nx

    # NetworkX refuses repeated links unless told of them, and reads 1e-05 as 1.
    text = re.sub(r"(?m)^[ \t]*multigraph[ \t]+\d", "", content.decode())
    text = re.sub(r'("[^"]*")|(?<=\s)(-?\d+)(?=[eE][-+]?\d)', lambda m: m[1] or f"{m[2]}.0", text)
    if opening := re.search(GML, text):
        lines_above = "\n" * text.count("\n", 0, opening.end())
        text = f"{lines_above}graph [ multigraph 1 {text[opening.end() :]}"
    with _parsing(path, "GML"):
        graph = nx.parse_gml(text, label=None)
    links = _links_of(path, graph, "GML", options)
    links.name_by("label" if "label" in links.attributes else "name")
    return links


def read_graphml(path: Path, content: bytes, options: Options) -> Links:
    import networkx as nx

    with _parsing(path, "GraphML"), warnings.catch_warnings():
        root = ElementTree.fromstring(content)
        # NetworkX reads the first graph, and of those inside it only yEd's groups.
        groups = root.findall(".//{*}node[@yfiles.foldertype='group']")
        if len(root.findall(".//{*}graph")) > 1 + len(groups):
            raise GraphFileError(f"{path}: several or nested graphs are not read; save a flat one")
        del root, groups
        warnings.filterwarnings("ignore", "No key type|GraphML port")
        # A key per edge: NetworkX would merge parallel edges that share an id.
        graph = nx.read_graphml(
            io.BytesIO(content), edge_key_type=lambda _: object(), force_multigraph=True
        )
    links = _links_of(path, graph, "GraphML", options)
    if all(re.fullmatch(r"n\d+", name) for name in links.names):  # as igraph and yEd number them
        links.name_by("name" if "name" in links.attributes else "label")
    return links


def read_gexf(path: Path, content: bytes, options: Options) -> Links:
    import networkx as nx

    with _parsing(path, "GEXF"):
        # NetworkX knows few versions, merges edges that share an id, and refuses mixed graphs.
        root = ElementTree.fromstring(content)
        for element in root.iter():
            element.tag = _GEXF + element.tag.rpartition("}")[2]
        top, edges = root.findall(f"{_GEXF}graph")[0], root.findall(f".//{_GEXF}edge")
        kinds = [edge.get("type", top.get("defaultedgetype", "undirected")) for edge in edges]
        directed = "directed" in kinds
        top.set("defaultedgetype", "directed" if directed else "undirected")
        top.set("timeformat", "date")  # which it leaves as text
        for edge, kind in zip(edges, kinds, strict=True):
            edge.attrib.pop("id", None)
            is_loop = edge.get("source") == edge.get("target")
            edge.set("type", "mutual" if directed and kind != "directed" and not is_loop else "")
        graph = nx.read_gexf(io.BytesIO(ElementTree.tostring(root)))
    if graph.number_of_edges() < len(edges):
        raise GraphFileError(f"{path}: nested edges are not read; save a flat graph")
    links = _links_of(path, graph, "GEXF", options)
    links.name_by("label")
    return links


def read_json(path: Path, content: bytes, options: Options) -> Links:
    """Node-link JSON, as NetworkX, D3 and Cytoscape.js write it."""
    import networkx as nx

    with _parsing(path, "node-link JSON"):
        document = json.loads(content)
        if isinstance(document, list):
            if any({"nodes", "edges"} & set(aspect) for aspect in document):
                raise GraphFileError(f"{path}: this looks like CX, which is not read; use GraphML")
            document = {"links": document}
        lists = document.get("elements", document)
        if not {"links", "edges"} & set(lists):
            raise ValueError("there are no 'links' or 'edges'; an adjacency list is not read")
        nodes = list(map(_flat, lists.get("nodes", [])))
        edges = list(map(_flat, lists.get("links", lists.get("edges"))))
        ends = [[_pop_end(edge, names) for names in (SOURCE, TARGET)] for edge in edges]

        # Links may name their ends by id, by name or by position.
        used = {str(end) for pair in ends for end in pair}
        keyings = [[str(node.get(key)) for node in nodes] for key in ("id", "key", "name", "label")]
        keyings.append(list(map(str, range(len(nodes)))))
        keyings = [ids for ids in keyings if len(set(ids) - {"None"}) == len(nodes)]
        ids = next((ids for ids in keyings if used <= set(ids) or not nodes), None)
        if ids is None:
            raise ValueError(f"a link names {min(used - set(keyings[0]))}, which 'nodes' lacks")
        graph = nx.MultiDiGraph()
        graph.add_nodes_from(zip(ids, nodes, strict=True))
        graph.add_edges_from(
            (str(u), str(v), None, e) for (u, v), e in zip(ends, edges, strict=True)
        )
    links = _links_of(path, graph, "node-link JSON", options)
    stated = document.get("directed")
    links.directed = stated if isinstance(stated, bool) else None
    if all(map(str.isdecimal, links.names)):
        links.name_by(next((key for key in ("name", "label") if key in links.attributes), "id"))
    return links


def _flat(item: Any) -> dict[str, Any]:
    """A node or edge, with what Cytoscape.js and Graphology keep one level down."""
    if isinstance(item, list):
        raise ValueError("nodes and links are objects, like {'source': 0, 'target': 1}")
    if not isinstance(item, dict):
        return {"id": item}
    nested = [item[key] for key in ("data", "attributes") if isinstance(item.get(key), dict)]
    return {key: value for part in (*nested, item) for key, value in part.items()}


def _pop_end(edge: dict[str, Any], names: str) -> Any:
    keys = list(edge)
    if (found := find_name(keys, [names])) is None:
        raise ValueError(f"a link has no source or no target, only {keys}")
    end = edge.pop(keys[found])
    return end["id"] if isinstance(end, dict) else end


@contextmanager
def _parsing(path: Path, form: str) -> Iterator[None]:
    import networkx as nx

    try:
        yield
    # NetworkX's parsers let what Python raises on a malformed file pass.
    except GraphFileError:
        raise
    except (
        nx.NetworkXError,
        SyntaxError,
        ValueError,
        LookupError,
        AttributeError,
        TypeError,
        RuntimeError,
    ) as error:
        cause = re.sub(r"at \((\d+), \d+\)", r"on line \1", str(error))
        raise GraphFileError(f"{path}: not valid {form}: {cause}") from None


def _links_of(path: Path, graph: Any, form: str, options: Options) -> Links:
    position = {node: index for index, node in enumerate(graph)}
    edges = list(graph.edges(data=True))
    ends = np.array([[position[edge[side]] for edge in edges] for side in (0, 1)], np.int64)
    links = Links([str(node) for node in graph], ends, None, graph.is_directed(), form)
    for key in dict.fromkeys(key for _, values in graph.nodes(data=True) for key in values):
        default = graph.graph.get("node_default", {}).get(key)
        values = (value for _, value in graph.nodes(data=key, default=default))
        links.attributes[key] = ["" if value is None else str(value) for value in values]
    # NetworkX's name for a node's side.
    if len(set(sides := links.attributes.get("bipartite", []))) == 2:
        links.sides = np.unique(sides, return_inverse=True)[1]
    defaults = graph.graph.get("edge_default", {})
    add_attribute_weights(path, links, [defaults | values for _, _, values in edges], options)
    return links
