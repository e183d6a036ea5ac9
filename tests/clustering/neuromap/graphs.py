"""Seeded graphs with a planted truth `y`, each of a kind that the default must handle."""

from itertools import accumulate

import networkx
import numpy as np
import torch
from torch.nn.functional import one_hot
from torch_geometric.data import Data
from torch_geometric.utils import remove_self_loops, to_undirected


def seeded(seed=0):
    return torch.Generator().manual_seed(seed)


def undirected(edge_index, y, x=None):
    edge_index = to_undirected(remove_self_loops(edge_index)[0], num_nodes=len(y))
    return Data(x=x, edge_index=edge_index, y=y, num_nodes=len(y))


def with_x(data, x):
    data = data.clone()
    data.x = x
    return data


def clustered_rows(labels, width=32, noise=0.3, seed=0):
    generator = seeded(seed)
    centers = torch.randn(int(labels.max()) + 1, width, generator=generator)
    return centers[labels] + noise * torch.randn(len(labels), width, generator=generator)


def nested(number, size, group=1, to_group=0.0, to_any=0.1, links=4, seed=0):
    """Equal communities. These shares of the links end in their `group` of them, and anywhere."""
    generator, num_nodes = seeded(seed), number * size
    source = torch.arange(num_nodes).repeat(links)
    draw, place = torch.rand(2, len(source), generator=generator)
    span = torch.where(draw < to_any + to_group, group * size, size)
    span = torch.where(draw < to_any, num_nodes, span)
    target = source // span * span + (place * span).long()
    return undirected(torch.stack([source, target]), torch.arange(num_nodes) // size)


def random_links(num_nodes, degree, seed=0):
    ends = torch.randint(num_nodes, (2, num_nodes * degree // 2), generator=seeded(seed))
    return undirected(ends, torch.arange(num_nodes) % 4)


def ring_of_cliques(number, size):
    ends = torch.tensor(list(networkx.ring_of_cliques(number, size).edges)).T
    return undirected(ends, torch.arange(number * size) // size)


def blocks(sizes, inside, between, seed=0):
    """Each node has about so many links `inside` its block, and at most so many `between`."""
    odds = np.full((len(sizes), len(sizes)), between / sum(sizes))
    np.fill_diagonal(odds, [inside / (size - 1) for size in sizes])
    ends = torch.tensor(list(networkx.stochastic_block_model(sizes, odds, seed=seed).edges)).T
    return undirected(ends, torch.arange(len(sizes)).repeat_interleave(torch.tensor(sizes)))


def union(parts):
    """The graphs side by side, with no link between them."""
    ends, y = parts[0].edge_index, parts[0].y
    for part in parts[1:]:
        ends = torch.cat([ends, part.edge_index + len(y)], 1)
        y = torch.cat([y, part.y + y.max() + 1])
    return undirected(ends, y)


def blobs(size=200, seed=0):
    """The ten nearest neighbours among five Gaussian blobs in three dimensions."""
    y = torch.arange(5 * size) // size
    centers = torch.tensor([[0.0, 0, 0], [6, 0, 0], [0, 6, 0], [0, 0, 6], [6, 6, 6]])
    points = centers[y] + torch.randn(len(y), 3, generator=seeded(seed))
    near = torch.cdist(points, points).topk(11, largest=False).indices
    return undirected(torch.stack([torch.arange(len(y)).repeat_interleave(11), near.flatten()]), y)


def similarities(inside, between, size=50, noise=0.1, seed=0):
    """Four blocks in which every pair of nodes is linked."""
    y = torch.arange(4 * size) // size
    matrix = torch.where(y[:, None] == y, inside, between)
    matrix = (matrix + noise * torch.randn(matrix.shape, generator=seeded(seed))).clamp(0.01, 1)
    matrix = matrix.triu(1) + matrix.triu(1).T
    index = matrix.nonzero().T
    return Data(edge_index=index, edge_weight=matrix[tuple(index)], y=y, num_nodes=len(y))


def friendships(num_nodes=800, houses=8, in_house=0.45, in_year=0.35, degree=40, seed=0):
    """Friends share a house, which is `y`, or a year. `x` holds the year and three idle traits."""
    rng = np.random.default_rng(seed)
    house = rng.integers(houses, size=num_nodes)
    traits = [rng.integers(values, size=num_nodes) for values in (4, 2, 3, 25)]
    activity = rng.lognormal(0, 0.7, num_nodes)
    source = rng.choice(num_nodes, num_nodes * degree // 2, p=activity / activity.sum())
    by_house, by_year = rng.random((2, len(source), 1)) < [[[in_house]], [[in_year]]]
    allowed = (~by_house | (house[source, None] == house)) & (
        ~by_year | (traits[0][source, None] == traits[0])
    )
    odds = (allowed * activity).cumsum(1)
    target = (odds < rng.random((len(source), 1)) * odds[:, -1:]).sum(1)
    x = torch.cat([one_hot(torch.tensor(trait)) for trait in traits], 1).float()
    return undirected(torch.tensor(np.array([source, target])), torch.tensor(house), x)


def words(labels, width=400, seed=0):
    """Bags of words, with a topic for each label."""
    generator = seeded(seed)
    topics = torch.rand(int(labels.max()) + 1, width, generator=generator) < 0.1
    return torch.bernoulli((topics * 0.2 + 0.01)[labels], generator=generator)


def count(labels):
    return len(labels.unique())


def partitions_of(levels):
    """The nodes' clusters at each of `levels_`."""
    return list(accumulate(levels, lambda labels, parent: parent[labels]))
