"""Contract modules into nodes and carry a partition back."""

import numpy as np

from neuromap_pyg._kernels.runtime.threads import kernel
from neuromap_pyg._kernels.sparse.weights import weight_at
from neuromap_pyg._search.modules import (
    TINY,
    Adjacency,
    count_in,
    jumps_between,
    module_cost,
)


@kernel
def sum_modules(
    links: Adjacency, nodes: np.ndarray, labels: np.ndarray, modules: np.ndarray, loops_count: bool
) -> None:
    """Add the nodes up into zeroed `modules`; `loops_count` if their exits include self-loops."""
    for i in range(len(nodes)):
        node, label = nodes[i], labels[i]
        module = modules[label]
        inside = jumps_between(node, module)
        for entry in range(links.ptr[i], links.ptr[i + 1]):
            j = links.col[entry]
            counts = (labels[j] == label) & (loops_count | (j != i))
            inside += counts * 0.5 * weight_at(links.weight, entry)
        module.flow += node.flow
        module.exit += node.exit - inside
        module.enter += node.enter - inside
        count_in(module, node, 1)
    set_costs(modules)


@kernel
def set_costs(modules: np.ndarray) -> None:
    for module in modules:
        module.cost = module_cost(module)


@kernel
def permutation(count: int, seed: int) -> np.ndarray:
    """Fisher and Yates' shuffle on Knuth's generator: unlike NumPy's, it will never change."""
    order, state = np.empty(count, np.uint32), np.uint64(seed)
    for i in range(count):
        state = state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
        swap = ((state >> np.uint64(32)) * np.uint64(i + 1)) >> np.uint64(32)
        order[i] = order[swap]
        order[swap] = i
    return order


@kernel
def contract_links(links: Adjacency, parent: np.ndarray, count: int, coarse: Adjacency) -> None:
    """Write to `coarse` the summed links between the `count` parents of the nodes."""
    # Each parent's nodes, as a linked list that ends in `end`.
    end = len(parent)
    first_member, next_member = np.full(count, end, np.uint32), np.empty(end, np.uint32)
    for i in range(end - 1, -1, -1):
        next_member[i] = first_member[parent[i]]
        first_member[parent[i]] = i

    sums, size = np.zeros(count), np.uint64(0)
    coarse.ptr[0] = 0
    for row in range(count):
        i = first_member[row]
        while i != end:
            for entry in range(links.ptr[i], links.ptr[i + 1]):
                other = parent[links.col[entry]]
                if other != row:
                    coarse.col[size] = other
                    size += np.uint64(sums[other] == 0.0)
                    sums[other] += weight_at(links.weight, entry) + TINY
            i = next_member[i]
        coarse.ptr[row + 1] = size
        for entry in range(coarse.ptr[row], size):
            coarse.weight[entry] = sums[coarse.col[entry]]
            sums[coarse.col[entry]] = 0.0


@kernel
def adopt_labels(
    links: Adjacency, new_labels: np.ndarray, labels: np.ndarray, slack: np.ndarray
) -> None:
    """Take over `new_labels`, and wake the nodes that changed and those they left behind."""
    for i in range(len(labels)):
        label = new_labels[i]
        if label != labels[i]:
            labels[i], slack[i] = label, 0.0
            for entry in range(links.ptr[i], links.ptr[i + 1]):
                slack[links.col[entry]] -= weight_at(links.weight, entry)
