"""Seeded graphs that the tests share."""

import torch


def random_graph(seed, num_nodes=30, num_links=90, *, directed=True, weighted=True):
    """An unsorted `edge_index` and float64 weights (or None).

    It has self-loops, repeated links and an isolated last node; if directed, also a source
    (node 0) and a dangling node (node 1).
    """
    generator = torch.Generator().manual_seed(seed)
    source, target = torch.randint(2, num_nodes - 1, (2, num_links), generator=generator)
    source[0], target[1] = 0, 1
    target[2] = source[2]
    source[3], target[3] = source[4], target[4]
    edge_index = torch.stack([source, target])
    # Multiples of 1/8 add up exactly in any order, so an undirected graph stays symmetric.
    weight = torch.randint(1, 40, (num_links,), generator=generator).double() / 8
    if not directed:
        edge_index, weight = torch.cat([edge_index, edge_index.flip(0)], 1), weight.repeat(2)
    return edge_index, weight if weighted else None


def dense_adjacency(edge_index, weight, num_nodes):
    if weight is None:
        weight = torch.ones(edge_index.size(1), device=edge_index.device)
    matrix = torch.zeros(num_nodes, num_nodes, dtype=torch.float64, device=edge_index.device)
    return matrix.index_put(tuple(edge_index), weight.double(), accumulate=True)
