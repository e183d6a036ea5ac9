"""Connected clusters of a batch, and soft memberships that reach one link beyond them.

A graph may have more components, and so more clusters, than an [N, K] matrix has columns. So S is
a sparse [N, M] matrix here. Products with the links use its dense form, in which the clusters of
one component have different columns.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from neuromap_pyg._coarsening.connected_modules import connected_modules
from neuromap_pyg._coarsening.leaves import Graphs
from neuromap_pyg._kernels.runtime.threads import array, kernel
from neuromap_pyg._kernels.sparse.csr import Csr
from neuromap_pyg._kernels.sparse.propagate import reciprocal
from neuromap_pyg._kernels.sparse.spmm import spmm
from neuromap_pyg._kernels.sparse.weights import kernel_weights
from neuromap_pyg.functional._flow import Flow
from neuromap_pyg.functional._map_equation import bits_of_sums
from neuromap_pyg.functional._pooling import like_features

_CYCLES = 1
# Of a node, by where its links lead. Below a half, so that it is most in its own cluster.
_SHARED = 1 / 3


class Clusters(NamedTuple):
    """The hard clusters, and the indices that follow from them."""

    of_node: Tensor  #: [N], ids that run on from graph to graph
    batch: Tensor  #: [M]
    rank: Tensor  #: [M], the id within its graph
    column: Tensor  #: [M], in the dense form of S
    counts: Tensor  #: [B]
    edge_index: Tensor  #: [2, E'], the pairs of clusters that a link joins, sorted
    member_ptr: Tensor  #: [M + 1], where each cluster's memberships start
    member_index: Tensor  #: [2, I], the node and the cluster of each
    member_of_link: Tensor  #: for each entry of `flow.links`, its source's in its target's cluster


def find_clusters(flow: Flow, toll: Tensor, max_clusters: int) -> Clusters:
    """On the CPU. `toll` is as in `Graphs`, for each entry of `flow.links`."""
    host = flow if flow.device.type == "cpu" else flow.to("cpu")
    links, tolls, node_ptr = host.link_counts, array(toll.cpu()), array(host.node_ptr)
    if np.isnan(tolls.sum()):
        raise ValueError("x or the layer's weights hold NaN or infinity")
    weights, unit = kernel_weights(links.weight, np.float64), array(host.link_unit)
    graphs = Graphs(*links.pattern, weights, unit, tolls, array(host.masses), node_ptr)
    labels, counts = connected_modules(graphs, _CYCLES, max_clusters)

    first, batch = counts.cumsum() - counts, np.arange(len(counts)).repeat(counts)
    of_node, rank = labels + first.repeat(np.diff(node_ptr)), np.arange(len(batch)) - first[batch]
    edge_index = _linked_pairs(*host.adjacency.pattern, of_node, len(batch))
    members = _members(*links.pattern, of_node, len(batch))
    parts = of_node, batch, rank, rank % max_clusters, counts, edge_index, *members
    return Clusters(*(torch.from_numpy(part).to(flow.device) for part in parts))


@dataclass(frozen=True)
class Memberships:
    flow: Flow
    clusters: Clusters
    weight: Tensor  #: [I], the entries of S
    width: int  #: K

    @staticmethod
    def of_step(
        flow: Flow, clusters: Clusters, preference: Tensor, width: int, x_dtype: torch.dtype
    ) -> "Memberships":
        """Each node shares itself among its links, by their flow times `preference`."""
        links, (node, cluster) = flow.link_counts, clusters.member_index
        link_pull = preference if links.weight is None else preference * links.weight
        pull = link_pull.new_zeros(len(node)).index_add_(0, clusters.member_of_link, link_pull)
        total = pull.new_zeros(flow.num_nodes).index_add_(0, node, pull).index_select(0, node)
        is_own = clusters.of_node.index_select(0, node) == cluster
        kept = is_own * (1 - _SHARED * total.detach().sign())  # all, of a node without links
        weight = kept.addcmul(pull, reciprocal(total), value=_SHARED)
        dtype = torch.float64 if torch.float64 in (x_dtype, flow.dtype) else torch.float32
        return Memberships(flow, clusters, weight.to(dtype), width)

    @cached_property
    def members(self) -> Csr:
        """Sᵀ [M, N]."""
        node = self.clusters.member_index[0]
        return Csr(self.clusters.member_ptr, node.int(), self.weight, self.flow.num_nodes)

    @cached_property
    def dense(self) -> Tensor:
        """S as [N, K]."""
        flat = self.weight.new_zeros(self.flow.num_nodes * self.width)
        flat.index_add_(0, self._place(*self.clusters.member_index), self.weight)
        return flat.view(-1, self.width)

    def pool(self, x: Tensor) -> Tensor:
        """SᵀX [M, F], dense also for a sparse `x`."""
        if x.layout == torch.strided:
            return like_features(spmm(self.members, x.to(self.weight.dtype)), x)
        entries = x.to_sparse_coo().coalesce()
        (row, feature), values = entries.indices(), entries.values().to(self.weight.dtype)
        of_nodes = self.members.transposed
        entry, membership = of_nodes.entries_of(row)
        terms = values[entry] * of_nodes.values(values.dtype)[membership]
        pooled = terms.new_zeros(self.members.num_rows, x.size(1))
        place = of_nodes.col[membership].long(), feature[entry]
        return like_features(pooled.index_put_(place, terms, accumulate=True), x)

    def edge_weight(self) -> Tensor:
        """The entries of SᵀAS for `clusters.edge_index`."""
        return self._adjacency.view(-1).index_select(0, self._place(*self.clusters.edge_index))

    def codelengths(self) -> Tensor:
        """[B], in bits."""
        flow, clusters = self.flow, self.clusters
        is_adjacency = flow.link_counts is flow.adjacency
        between = self._adjacency if is_adjacency else self._between(flow.link_counts, True)
        within = between.gather(1, clusters.column.unsqueeze(1))
        per_cluster = torch.cat([spmm(self.members, flow.masses), within], 1)
        most = int(clusters.counts.max()) if flow.num_graphs else 0
        sums = per_cluster.new_zeros(flow.num_graphs * most, per_cluster.size(1))
        sums = sums.index_add_(0, clusters.batch * most + clusters.rank, per_cluster)
        sums = sums.unflatten(0, (flow.num_graphs, most)).mT
        return bits_of_sums(sums, flow.to_words, flow.node_entropy).to(self.weight.dtype)

    @cached_property
    def _adjacency(self) -> Tensor:
        return self._between(self.flow.adjacency, self.flow.is_symmetric)

    def _between(self, links: Csr, symmetric: bool) -> Tensor:
        """Sᵀ links S as [M, K]."""
        return spmm(self.members, spmm(links, self.dense, symmetric=symmetric))

    def _place(self, row: Tensor, cluster: Tensor) -> Tensor:
        """Where the given rows of a flattened [*, K] matrix meet the columns of the clusters."""
        return row * self.width + self.clusters.column.index_select(0, cluster)


@kernel
def _members(
    ptr: np.ndarray, col: np.ndarray, of_node: np.ndarray, count: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The last three fields of `Clusters`. A node is in its own and all linked clusters."""
    member_ptr, last_member = np.zeros(count + 1, np.int64), np.full(count, -1)
    for i in range(len(of_node)):
        for entry in range(ptr[i] - 1, ptr[i + 1]):  # one more, for the node itself
            cluster = of_node[col[entry] if entry >= ptr[i] else i]
            member_ptr[cluster + 1] += last_member[cluster] != i
            last_member[cluster] = i
    member_ptr = member_ptr.cumsum()
    index, member_of_link = np.empty((2, member_ptr[-1]), np.int64), np.empty(len(col), np.int64)
    place, last_member = member_ptr[:-1] - 1, np.full(count, -1)
    for i in range(len(of_node)):
        for entry in range(ptr[i] - 1, ptr[i + 1]):
            cluster = of_node[col[entry] if entry >= ptr[i] else i]
            place[cluster] += last_member[cluster] != i
            last_member[cluster] = i
            index[0, place[cluster]], index[1, place[cluster]] = i, cluster
            if entry >= ptr[i]:
                member_of_link[entry] = place[cluster]
    return member_ptr, index, member_of_link


def _linked_pairs(ptr: np.ndarray, col: np.ndarray, of_node: np.ndarray, count: int) -> np.ndarray:
    keys = np.sort(_pair_keys(ptr, col, of_node, count))
    return np.stack(np.divmod(keys[np.diff(keys, prepend=-1) > 0], count))


@kernel
def _pair_keys(ptr: np.ndarray, col: np.ndarray, of_node: np.ndarray, count: int) -> np.ndarray:
    """The clusters at the ends of each link as one number, with most repeats left out."""
    keys, size, last_source = np.empty(len(col), np.int64), 0, np.full(count, -1)
    for i, source in enumerate(of_node):
        for entry in range(ptr[i], ptr[i + 1]):
            target = of_node[col[entry]]
            keys[size] = source * count + target
            size += last_source[target] != source
            last_source[target] = source
    return keys[:size]
