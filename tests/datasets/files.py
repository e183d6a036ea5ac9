"""A read graph under its own node names."""

from collections import Counter


def arcs(data):
    weight = data.edge_weight.tolist() if "edge_weight" in data else [1] * data.num_edges
    ends = ([data.node_names[node] for node in side] for side in data.edge_index.tolist())
    return Counter(zip(*ends, weight, strict=True))


def both_ways(edges):
    return Counter([*edges, *((v, u, weight) for u, v, weight in edges if u != v)])


def links(spelled):
    """The arcs of "a-b b>c:2", where a dash is an edge and a colon gives the weight."""
    found = Counter()
    for link in spelled.split():
        pair, _, weight = link.partition(":")
        source, target = (name.replace("_", " ") for name in pair.replace(">", "-").split("-"))
        arc = source, target, float(weight or 1)
        found += Counter([arc]) if ">" in pair else both_ways([arc])
    return found
