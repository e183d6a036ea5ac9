"""Where power iteration ends on a graph without cycles, in one pass on the CPU."""

import numpy as np

from neuromap_pyg._kernels.runtime.threads import array, kernel
from neuromap_pyg._kernels.sparse.csr import Csr


def longest_path_ends(links: Csr, node_ptr: np.ndarray) -> np.ndarray:
    """The last non-zero (Aᵀ)ᵏ 1 of each graph, up to a factor; 1 in a graph with a cycle."""
    weight = np.empty(0) if links.weight is None else array(links.weight).astype(np.float64)
    out = np.ones(links.num_rows)
    _longest_path_ends(node_ptr, *links.pattern, weight, out)
    return out


@kernel
def _longest_path_ends(
    node_ptr: np.ndarray, ptr: np.ndarray, col: np.ndarray, weight: np.ndarray, out: np.ndarray
) -> None:
    # Kahn's order. Each node has the length of the longest paths to it, and their total weight
    # as a logarithm, since paths can be exponentially many.
    waiting, queue = np.zeros(len(out), np.int32), np.empty(len(out), np.int32)
    depth, log_total = np.zeros(len(out), np.int32), np.zeros(len(out))
    for entry in range(len(col)):
        waiting[col[entry]] += len(weight) == 0 or weight[entry] > 0
    for graph in range(len(node_ptr) - 1):
        low, high = node_ptr[graph], node_ptr[graph + 1]
        head = tail = low
        for node in range(low, high):
            if waiting[node] == 0:
                queue[tail] = node
                tail += 1
        while head < tail:
            node = queue[head]
            head += 1
            for entry in range(ptr[node], ptr[node + 1]):
                other, factor = col[entry], weight[entry] if len(weight) else 1.0
                if factor == 0:
                    continue
                if depth[node] >= depth[other]:
                    depth[other], log_total[other] = depth[node] + 1, -np.inf
                if depth[node] + 1 == depth[other]:
                    offer = log_total[node] + np.log(factor)
                    log_total[other] = np.logaddexp(log_total[other], offer)
                waiting[other] -= 1
                if waiting[other] == 0:
                    queue[tail] = other
                    tail += 1
        if low < tail == high:
            longest, largest = depth[queue[high - 1]], -np.inf
            for node in range(low, high):
                if depth[node] == longest:
                    largest = max(largest, log_total[node])
            for node in range(low, high):
                out[node] = np.exp(log_total[node] - largest) if depth[node] == longest else 0.0
