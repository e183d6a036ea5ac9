"""A hierarchy of modules as attributes of a `Data`. Cached data sets hold these keys.

Ids count from 0 in each graph, and no key has a word that PyG offsets. So any `Data` class batches
and saves them as they are, and `with_offsets` joins a batch's graphs.
"""

from typing import NamedTuple

import torch
from torch import Tensor
from torch_geometric.data import Data

#: The columns of `StoredLevel.counts`: of the graph below the level, then of the level's own.
FINE_NODES, FINE_LINKS, NODES, LINKS = range(4)


class StoredLevel(NamedTuple):
    id: Tensor  #: [N]: the module of each node of the level below
    size: Tensor  #: [M]: how many of those a module holds
    links: Tensor  #: [E', 2]: the linked pairs of modules, sorted, self-loops included
    weight: Tensor  #: [E']
    counts: Tensor  #: [B, 4]


class Level(NamedTuple):
    """A level of a whole batch."""

    cluster: Tensor  #: [N]
    edge_index: Tensor  #: [2, E']
    edge_weight: Tensor  #: [E']
    batch: Tensor  #: [M]


def key_of(field: str, level: int) -> str:
    return f"community_{field}_{level}"


def count_levels(data: Data) -> int:
    count = 0
    while getattr(data, key_of("counts", count), None) is not None:
        count += 1
    return count


def stored_level(data: Data, level: int) -> StoredLevel:
    if not isinstance(data, Data):
        raise TypeError(f"expected a Data or a Batch with a hierarchy, not {type(data).__name__}")
    num_levels = count_levels(data)
    if num_levels == 0:
        raise ValueError("the data holds no hierarchy; apply AddCommunityHierarchy first")
    if not 0 <= level < num_levels:
        raise ValueError(
            f"level must be from 0 to {num_levels - 1}, not {level}: "
            f"AddCommunityHierarchy ran with num_levels={num_levels}"
        )
    return StoredLevel(*[data[key_of(field, level)] for field in StoredLevel._fields])


def with_offsets(stored: StoredLevel) -> Level:
    """Every shape follows from those of the attributes, so `torch.compile` can trace this."""

    def graph_of(column: int, items: Tensor) -> Tensor:
        return torch.repeat_interleave(stored.counts[:, column], output_size=items.size(0))

    first_module = stored.counts[:, NODES].cumsum(0) - stored.counts[:, NODES]
    cluster = stored.id + first_module.index_select(0, graph_of(FINE_NODES, stored.id))
    edge_index = stored.links.T + first_module.index_select(0, graph_of(LINKS, stored.links))
    return Level(cluster, edge_index.contiguous(), stored.weight, graph_of(NODES, stored.size))
