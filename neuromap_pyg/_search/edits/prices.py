"""What joining two modules adds to the codelength. A split saves that, and a move does both."""

from typing import Any

import numpy as np

from neuromap_pyg._kernels.runtime.private.subroutine import subroutine
from neuromap_pyg._kernels.sparse.weights import weight_at
from neuromap_pyg._search.adjacency import Adjacency, row_length
from neuromap_pyg._search.link_sums import LinkSums, add_link, slots_for
from neuromap_pyg._search.logarithm import x_log_x
from neuromap_pyg._search.modules import TINY, Module, jumps_between, module_cost
from neuromap_pyg._search.moves.objectives import united, without

NEVER = 1e300  #: a price that nothing pays; kernels assume that there is no infinity


@subroutine
def merge_price(first: Module, second: Module, link: float, index_rate: float) -> float:
    """In nats. `link` is the flow between them both ways, and `index_rate` that before."""
    joined = link + jumps_between(first, second)
    inside = module_cost(united(first, second, joined)) - module_cost(first) - module_cost(second)
    return inside + x_log_x(max(index_rate - joined, 0.0)) - x_log_x(index_rate)


@subroutine
def split_price(whole: Module, part: Module, link: float, index_rate: float) -> float:
    """`link` is the flow between the `part` and the rest of the `whole`."""
    rest = without(whole, part, link)
    return -merge_price(rest, part, link, index_rate + link + jumps_between(rest, part))


@subroutine
def coupling(first: Module, second: Module, link: float) -> float:
    """The normalised cut between two modules, on the links among their nodes at Markov time 1.

    It is 0 where they are apart, and about 1 for a random cut through one community.
    """
    kept_by_first = 2 * max(first.flow - first.exit, 0.0)
    kept_by_second = 2 * max(second.flow - second.exit, 0.0)
    return link / (kept_by_first + link + TINY) + link / (kept_by_second + link + TINY)


@subroutine
def sum_by_module(links: Adjacency, labels: np.ndarray, i: int, table: LinkSums) -> Any:
    """Fill `table` with a node's links to others in each module, its own first; count those."""
    slots = slots_for(row_length(links, i) + 1)
    count = add_link(table, slots, np.uint64(0), np.uint32(labels[i]), 0.0)
    for entry in range(links.start[i], links.stop[i]):
        j, weight = links.col[entry], weight_at(links.weight, entry)
        if j != i and weight > 0:
            count = add_link(table, slots, count, np.uint32(labels[j]), weight)
    return count
