"""What the links say of a given partition: who else belongs where."""

import math
from typing import Any

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor

from neuromap_pyg._kernels.map_equation.within_labels import weight_within
from neuromap_pyg._kernels.runtime.private.huge_pages import new_matrix
from neuromap_pyg._kernels.runtime.private.subroutine import subroutine
from neuromap_pyg._kernels.runtime.threads import array, kernel, run_ranges, split_rows
from neuromap_pyg._kernels.sparse.weights import kernel_weights, weight_at
from neuromap_pyg._search.adjacency import Adjacency, adjacency, count_links, row_length
from neuromap_pyg._search.contraction import LINK_COST
from neuromap_pyg._search.link_sums import LinkSums, add_link, new_link_sums, slots_for, take_sum
from neuromap_pyg._search.modules import TINY
from neuromap_pyg.functional._flow import IN, NODE, OUT, Flow
from neuromap_pyg.functional._map_equation import bits_of_sums

_NEGLIGIBLE_BITS = math.log2(1000)  # above the cost in a node's own cluster
MAX_DENSE_ASSIGNMENTS = 1 << 26


def soft_memberships(flow: Flow, labels: Tensor) -> Tensor:
    """Assignments [N, k] whose rows sum to 1 and peak at `labels`; sparse where they are large.

    `S_im ∝ 2^(−b_im)`, where `b_im = (∂L / ∂S_im) / p_i` is what a visit to node i costs in
    cluster m, in bits. A node's candidates are its own cluster and those of its neighbours.
    """
    device, flow, labels = labels.device, flow.to("cpu"), labels.cpu()
    links, shape = flow.link_counts, (len(labels), int(labels.max()) + 1)
    per_node = torch.cat([flow.masses, weight_within(links, labels, labels).unsqueeze(1)], 1)
    by_cluster = np.stack([np.bincount(array(labels), column) for column in array(per_node).T])
    sums = torch.from_numpy(by_cluster).unsqueeze(0).requires_grad_()
    bits = bits_of_sums(sums, flow.to_words, flow.node_entropy)
    rates = array(torch.autograd.grad(bits.sum(), sums)[0][0].T)

    rows = adjacency(links, kernel_weights(links.weight, np.float64))
    given = rows, array(labels.int()), array(flow.masses), rates, count_links(rows).most
    parts = run_ranges(_sorted_shares, split_rows(array(links.ptr), LINK_COST), *given)
    *index, share = (
        torch.from_numpy(np.concatenate(part)).to(device) for part in zip(*parts, strict=True)
    )
    if math.prod(shape) <= MAX_DENSE_ASSIGNMENTS:
        return new_matrix(share, *shape).zero_().index_put_(tuple(index), share)
    return torch.sparse_coo_tensor(
        torch.stack(index), share, shape, is_coalesced=True, check_invariants=False
    )


def _sorted_shares(first: int, last: int, *given: Any) -> tuple[np.ndarray, ...]:
    """The node, the cluster and the value of each of `_share_rows`, in order."""
    ptr, clusters, shares = _share_rows(first, last, *given)
    rows = csr_array((shares, clusters, ptr), shape=(last - first, clusters.max(initial=0) + 1))
    rows.sort_indices()
    return np.arange(first, last).repeat(np.diff(ptr)), rows.indices, rows.data


@kernel
def _share_rows(
    first: int,
    last: int,
    links: Adjacency,
    labels: np.ndarray,
    masses: np.ndarray,
    rates: np.ndarray,
    most_links: int,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """In compressed rows, the cluster and the value of each share that is not negligible.

    `rates` [k, R + 1] are the codelength's derivatives by a cluster's masses and its inner links.
    """
    room = np.int64(links.stop[last - 1] - links.start[first]) + last - first
    ptr = np.zeros(last - first + 1, np.int64)
    clusters, shares = np.empty(room, np.int64), np.empty(room, np.float32)
    table, size = new_link_sums(most_links + 1), 0
    for i in range(first, last):
        count = _sum_by_cluster(links, labels, i, table)
        visits = max(masses[i, NODE], masses[i, OUT], masses[i, IN], TINY)
        at_home = _cost(masses[i], rates[labels[i]], take_sum(table, 0)[1])
        start, total = size, 1.0
        clusters[size], shares[size] = labels[i], 1.0
        size += 1
        for place in range(np.uint64(1), count):
            cluster, link = take_sum(table, place)
            # A cluster that looks cheaper than the node's own only ties with it.
            extra_bits = max((_cost(masses[i], rates[cluster], link) - at_home) / visits, 1e-5)
            if extra_bits < _NEGLIGIBLE_BITS:
                share = 2.0**-extra_bits
                clusters[size], shares[size] = cluster, share
                size, total = size + 1, total + share
        for entry in range(start, size):
            shares[entry] /= total
        ptr[i - first + 1] = size
    return ptr, clusters[:size], shares[:size]


@subroutine
def _sum_by_cluster(links: Adjacency, labels: np.ndarray, i: int, table: LinkSums) -> np.uint64:
    slots = slots_for(row_length(links, i) + 1)
    count = add_link(table, slots, np.uint64(0), np.uint32(labels[i]), 0.0)
    for entry in range(links.start[i], links.stop[i]):
        label = np.uint32(labels[links.col[entry]])
        count = add_link(table, slots, count, label, weight_at(links.weight, entry))
    return count


@subroutine
def _cost(mass: np.ndarray, rate: np.ndarray, link: float) -> float:
    cost = 2 * link * rate[-1]
    for column in range(len(mass)):
        cost += mass[column] * rate[column]
    return cost
