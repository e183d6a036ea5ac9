"""The two-level map equation and its gradient on the CPU."""

import numpy as np
import torch
from numba.extending import register_jitable
from torch import Tensor

from neuromap_pyg._kernels.map_equation.formula import BITS_PER_NAT, LEAST_FLOW, cluster_nats
from neuromap_pyg._kernels.runtime.threads import array, kernel

register_jitable(cluster_nats)  # Numba cannot cache a kernel of its own that takes a function


def bits_and_gradient(
    sums: Tensor, to_words: Tensor | None, node_entropy: Tensor | None, dtype: torch.dtype
) -> tuple[Tensor, Tensor]:
    matrices = np.tile(np.eye(3), (sums.size(0), 1, 1)) if to_words is None else array(to_words)
    entropy = np.zeros(sums.size(0)) if node_entropy is None else array(node_entropy)
    bits, gradient = _bits_of_graphs(array(sums), matrices, entropy)
    real = np.float64 if dtype == torch.float64 else np.float32
    return torch.from_numpy(bits.astype(real)), torch.from_numpy(gradient.astype(real))


@register_jitable
def _log(flow: float) -> float:
    return np.log(max(flow, LEAST_FLOW))


@kernel
def _bits_of_graphs(
    sums: np.ndarray, to_words: np.ndarray, node_entropy: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    num_graphs, num_sums, width = sums.shape
    bits, gradient = np.empty(num_graphs), np.empty(sums.shape)
    for graph in range(num_graphs):
        length = all_enter = 0.0
        for k in range(width):
            all_enter += _word(sums, to_words, graph, 0, k)
        for k in range(width):
            enter = _word(sums, to_words, graph, 0, k)
            leave = _word(sums, to_words, graph, 1, k)
            codebook = _word(sums, to_words, graph, 2, k)
            found = cluster_nats(enter, leave, codebook, all_enter, _log)
            length, slopes = length + found[0], found[1:]
            for line in range(num_sums):
                slope = 0.0
                for word in range(3):
                    slope += to_words[graph, word, line] * slopes[word]
                gradient[graph, line, k] = slope * BITS_PER_NAT
        bits[graph] = node_entropy[graph] + length * BITS_PER_NAT
    return bits, gradient


@kernel
def _word(sums: np.ndarray, to_words: np.ndarray, graph: int, word: int, k: int) -> float:
    total = 0.0
    for line in range(sums.shape[1]):
        total += to_words[graph, word, line] * sums[graph, line, k]
    return total
