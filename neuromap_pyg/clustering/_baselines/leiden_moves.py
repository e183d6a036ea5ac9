"""Move nodes between modules while that raises modularity.

The records are those of `module_moves`. With links (A + Aᵀ) / ΣA, `source` γ d_out / ΣA and
`target` d_in / ΣA, joining a module gains the links to it less the expected ones.
"""

import numpy as np

from neuromap_pyg._kernels.runtime.threads import kernel
from neuromap_pyg.clustering._search.moves import TINY

_u64 = np.uint64


@kernel
def raise_modularity(
    ptr: np.ndarray,
    col: np.ndarray,
    weight: np.ndarray,
    nodes: np.ndarray,
    labels: np.ndarray,
    modules: np.ndarray,
    order: np.ndarray,
    fence: np.ndarray,
) -> None:
    """Visit the nodes in `order`, and again those that a neighbour left, until none moves.

    Given labels as a `fence`, one sweep joins lone nodes to linked modules on their side of it.
    """
    fenced = len(fence) > 0
    mask = _u64(0 if len(weight) == 1 else 2**63 - 1)
    near, waiting = np.empty(len(nodes) + 1, np.uint32), np.empty(len(nodes), np.uint32)
    for i in order:
        waiting[i] = 1
    vacant, moved = 0, True
    while moved:
        moved = False
        for i in order:
            if not waiting[i]:
                continue
            waiting[i] = 0
            node, own = nodes[i], labels[i]
            home = modules[own]
            if fenced and home.size > node.size:
                continue
            first, last = _u64(ptr[i]), _u64(ptr[i + 1])
            count = _u64(0)
            for e in range(first, last):
                j = col[e]
                if j != i and not (fenced and fence[j] != fence[i]):
                    other = modules[labels[j]]
                    near[count] = labels[j]
                    count += _u64(other.link == 0.0)
                    other.link += weight[e & mask] + TINY

            home.source, home.target = home.source - node.source, home.target - node.target
            home.size -= node.size
            best = home.link - node.source * home.target - node.target * home.source
            best, choice = best + 1e-10 * node.target + 1e-15, own
            for k in range(count):
                other = modules[near[k]]
                gain = other.link - node.source * other.target - node.target * other.source
                other.link = 0.0
                if gain > best:
                    best, choice = gain, near[k]
            if best < 0.0 and home.size > 0:
                while modules[vacant].size > 0:
                    vacant = vacant + 1 if vacant + 1 < len(modules) else 0
                choice = np.uint32(vacant)
            other = modules[choice]
            other.source, other.target = other.source + node.source, other.target + node.target
            other.size += node.size
            labels[i] = choice
            if choice != own and not fenced:
                moved = True
                for e in range(first, last):
                    waiting[col[e]] |= labels[col[e]] != choice
