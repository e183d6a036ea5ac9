"""Contract modules into nodes and carry a partition back; see `module_moves` for the records."""

import numpy as np

from neuromap_pyg._kernels.runtime.threads import kernel
from neuromap_pyg.clustering._search.moves import TINY, module_cost, only_if

_u64 = np.uint64


@kernel
def sum_modules(
    ptr: np.ndarray,
    col: np.ndarray,
    weight: np.ndarray,
    nodes: np.ndarray,
    labels: np.ndarray,
    modules: np.ndarray,
    loops_count: bool,
) -> None:
    """Add the nodes up into zeroed `modules`; `loops_count` if their exits include self-loops."""
    mask = _u64(0 if len(weight) == 1 else 2**63 - 1)
    for i in range(len(nodes)):
        node, label = nodes[i], labels[i]
        module = modules[label]
        inside = node.source * module.target + node.target * module.source
        for e in range(_u64(ptr[i]), _u64(ptr[i + 1])):
            counts = (labels[col[e]] == label) & (loops_count | (col[e] != i))
            inside += only_if(counts, 0.5 * weight[e & mask])
        module.flow += node.flow
        module.exit += node.exit - inside
        module.enter += node.enter - inside
        module.source += node.source
        module.target += node.target
        module.size += node.size
        module.group = node.group
    for m in range(len(modules)):
        module = modules[m]
        module.cost = module_cost(module.flow, module.exit, module.enter)


@kernel
def permutation(count: int, seed: int) -> np.ndarray:
    """In a quarter of NumPy's time, and the same in every version of it."""
    order, state = np.empty(count, np.uint32), _u64(seed)
    for i in range(count):
        state = state * _u64(6364136223846793005) + _u64(1442695040888963407)
        swap = ((state >> _u64(32)) * _u64(i + 1)) >> _u64(32)
        order[i] = order[swap]
        order[swap] = i
    return order


@kernel
def contract_modules(
    ptr: np.ndarray,
    col: np.ndarray,
    weight: np.ndarray,
    labels: np.ndarray,
    modules: np.ndarray,
    new_nodes: np.ndarray,
    new_ptr: np.ndarray,
    new_col: np.ndarray,
    new_weight: np.ndarray,
) -> np.ndarray:
    """Write the non-empty modules and the links between them, and return each node's parent."""
    mask = _u64(0 if len(weight) == 1 else 2**63 - 1)
    num_nodes = len(labels)
    place, head = np.empty(len(modules), np.uint32), np.empty(len(new_nodes), np.uint32)
    parent, following = np.empty(num_nodes, np.uint32), np.empty(num_nodes, np.uint32)
    near, near_weight = np.empty(num_nodes + 1, np.uint32), np.empty(num_nodes + 1, np.float64)
    sums = np.empty(len(new_nodes), np.float64)
    used = _u64(0)
    for m in range(len(modules)):
        if modules[m].size > 0:
            place[m], new_nodes[used], head[used], sums[used] = used, modules[m], num_nodes, 0.0
            used += _u64(1)
    for i in range(num_nodes - 1, -1, -1):
        row = place[labels[i]]
        parent[i], following[i], head[row] = row, head[row], i

    size = _u64(0)
    new_ptr[0] = 0
    for row in range(len(new_nodes)):
        start, member = size, head[row]
        while member < num_nodes:
            count = _u64(0)
            for e in range(_u64(ptr[member]), _u64(ptr[member + 1])):
                other = parent[col[e]]
                near[count], near_weight[count] = other, weight[e & mask]
                count += _u64(other != row)
            for k in range(count):
                other = near[k]
                before = sums[other]
                sums[other] = before + (near_weight[k] + TINY)
                new_col[size] = other
                size += _u64(before == 0.0)
            member = following[member]
        for e in range(start, size):
            new_weight[e], sums[new_col[e]] = sums[new_col[e]], 0.0
        new_ptr[row + 1] = size
    return parent


@kernel
def adopt_labels(
    ptr: np.ndarray,
    col: np.ndarray,
    weight: np.ndarray,
    new_labels: np.ndarray,
    labels: np.ndarray,
    slack: np.ndarray,
) -> None:
    """Take over `new_labels`, and wake the nodes that changed and those they left behind."""
    mask = _u64(0 if len(weight) == 1 else 2**63 - 1)
    for i in range(len(labels)):
        label = new_labels[i]
        if label != labels[i]:
            labels[i], slack[i] = label, 0.0
            for e in range(_u64(ptr[i]), _u64(ptr[i + 1])):
                slack[col[e]] -= weight[e & mask]
