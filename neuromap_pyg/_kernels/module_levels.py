"""Contract modules into nodes and carry a partition back; see `module_moves` for the records.

The caller allocates: Numba spends longer compiling NumPy's constructors than these loops.
"""

import numpy as np

from neuromap_pyg._kernels.module_moves import TINY, module_cost
from neuromap_pyg._kernels.threads import kernel

_u64 = np.uint64
ORDER_BUCKETS = 256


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
            if labels[col[e]] == label and (loops_count or col[e] != i):
                inside += weight[e & mask] / 2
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
def visit_order(
    nodes: np.ndarray, seed: int, starts: np.ndarray, shuffled: np.ndarray, order: np.ndarray
) -> None:
    """Light nodes first, so that hubs choose among modules that have formed; ties at random."""
    state = _u64(seed)
    for i in range(len(nodes)):
        state = state * _u64(6364136223846793005) + _u64(1442695040888963407)
        swap = ((state >> _u64(32)) * _u64(i + 1)) >> _u64(32)
        shuffled[i] = shuffled[swap]
        shuffled[swap] = i
        starts[_bucket(nodes[i].exit + nodes[i].enter) + 1] += 1
    for bucket in range(ORDER_BUCKETS):
        starts[bucket + 1] += starts[bucket]
    for i in shuffled:
        bucket = _bucket(nodes[i].exit + nodes[i].enter)
        order[starts[bucket]] = i
        starts[bucket] += 1


@kernel
def _bucket(flow: float) -> int:
    """Four buckets to an octave, from 2^−56 up."""
    bucket = (np.float64(flow).view(np.int64) >> 50) - 4 * (1023 - 56)
    return 0 if bucket < 0 else bucket if bucket < ORDER_BUCKETS else ORDER_BUCKETS - 1


@kernel
def contract_links(
    ptr: np.ndarray,
    col: np.ndarray,
    weight: np.ndarray,
    parent: np.ndarray,
    head: np.ndarray,
    following: np.ndarray,
    sums: np.ndarray,
    near: np.ndarray,
    near_weight: np.ndarray,
    new_ptr: np.ndarray,
    new_col: np.ndarray,
    new_weight: np.ndarray,
) -> None:
    """The links between different parents, added up. `head` comes as −1 and `sums` as zeros."""
    mask = _u64(0 if len(weight) == 1 else 2**63 - 1)
    for i in range(len(parent) - 1, -1, -1):
        following[i], head[parent[i]] = head[parent[i]], i
    size = _u64(0)
    new_ptr[0] = 0
    for row in range(len(head)):
        start, member = size, head[row]
        while member >= 0:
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
