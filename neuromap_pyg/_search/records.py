"""Kernels that fill arrays of `MODULE` records."""

import numpy as np

from neuromap_pyg._kernels.runtime.threads import kernel
from neuromap_pyg._kernels.sparse.weights import weight_at
from neuromap_pyg._search.adjacency import Adjacency
from neuromap_pyg._search.logarithm import x_log_x
from neuromap_pyg._search.modules import count_in, jumps_between, module_cost
from neuromap_pyg.functional._flow import IN, NODE, OUT, SOURCE, TARGET


@kernel
def fill_leaves(
    first: int, last: int, links: Adjacency, masses: np.ndarray, nodes: np.ndarray
) -> None:
    """From `Flow.masses`, in one group. Self-loops neither exit nor enter."""
    for i in range(first, last):
        loop = 0.0
        for entry in range(links.start[i], links.stop[i]):
            if links.col[entry] == i:
                loop = weight_at(links.weight, entry) / 2
        node, mass = nodes[i], masses[i]
        node.flow, node.exit, node.enter = mass[NODE], mass[OUT] - loop, mass[IN] - loop
        node.source, node.target = 0.0, 0.0
        if len(mass) > SOURCE:
            node.source, node.target = mass[SOURCE], mass[TARGET]
        node.cost, node.size, node.group = module_cost(node), 1, 0


@kernel
def copy_records(
    first: int, last: int, source: np.ndarray, rows: np.ndarray, out: np.ndarray
) -> None:
    for k in range(first, last):
        out[k] = source[rows[k]]


@kernel
def set_costs(modules: np.ndarray) -> None:
    for module in modules:
        module.cost = module_cost(module)


@kernel
def sum_modules(
    nodes: np.ndarray, labels: np.ndarray, inside: np.ndarray, modules: np.ndarray
) -> None:
    """Add the nodes up into zeroed `modules`, given their `links_inside`."""
    for i, node in enumerate(nodes):
        module = modules[labels[i]]
        kept = inside[i] + jumps_between(node, module)
        module.flow += node.flow
        module.exit += node.exit - kept
        module.enter += node.enter - kept
        count_in(module, node, 1)


@kernel
def add_entering(modules: np.ndarray, index_rates: np.ndarray) -> None:
    for module in modules:
        index_rates[module.group] += module.enter


@kernel
def sum_x_log_x(values: np.ndarray) -> float:
    total = 0.0
    for value in values:
        total += x_log_x(value)
    return total
