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

from neuromap_pyg._coarsening.connected_modules import Links, connected_modules
from neuromap_pyg._kernels.runtime.threads import array
from neuromap_pyg._kernels.sparse.csr import Csr
from neuromap_pyg._kernels.sparse.propagate import reciprocal
from neuromap_pyg._kernels.sparse.spmm import spmm
from neuromap_pyg.functional._flow import Flow
from neuromap_pyg.functional._map_equation import bits_of_sums
from neuromap_pyg.functional._pooling import like_features

_CYCLES = 1
_SHARED = (
    1 / 3
)  # of a node, by where its links lead; below a half, so it is most in its own cluster


class Clusters(NamedTuple):
    of_node: Tensor  #: [N], ids that run on from graph to graph
    batch: Tensor  #: [M]
    rank: Tensor  #: [M], the id within its graph
    counts: Tensor  #: [B]
    width: int  #: K

    @staticmethod
    def search(flow: Flow, toll: Tensor, max_clusters: int) -> "Clusters":
        """`toll` is in nats, for each entry of `flow.links`. Only its differences count."""
        if not toll.isfinite().all():
            raise ValueError("x or the layer's weights hold NaN or infinity")
        counts, node_ptr = flow.link_counts.to("cpu"), array(flow.node_ptr.cpu())
        ptr, col = counts.pattern
        graphs = np.arange(flow.num_graphs)
        graph_of_link = graphs.repeat(np.diff(ptr[node_ptr]))
        link_flow = array(counts.values(torch.float64)) * array(flow.link_unit.cpu())[graph_of_link]
        cost = link_flow * array(toll.cpu())
        total_cost, total_flow = (np.bincount(graph_of_link, each) for each in (cost, link_flow))
        cost -= link_flow * (total_cost / total_flow.clip(1e-300))[graph_of_link]
        links = Links(ptr, col, link_flow, cost)
        labels = connected_modules(links, array(flow.masses.cpu()), node_ptr, _CYCLES, max_clusters)

        graph_of_node, sizes = graphs.repeat(np.diff(node_ptr)), np.zeros_like(graphs)
        np.maximum.at(sizes, graph_of_node, labels + 1)
        first, batch = sizes.cumsum() - sizes, graphs.repeat(sizes)
        parts = labels + first[graph_of_node], batch, np.arange(len(batch)) - first[batch], sizes
        of_node, *others = (torch.from_numpy(part).to(flow.device) for part in parts)
        return Clusters(of_node, *others, max_clusters)  # type: ignore[call-arg]


@dataclass(frozen=True)
class Memberships:
    flow: Flow
    clusters: Clusters
    members: Csr  #: Sᵀ [M, N]

    @staticmethod
    def of_step(
        flow: Flow, clusters: Clusters, preference: Tensor, x_dtype: torch.dtype
    ) -> "Memberships":
        """Each node shares itself among its links, by their flow times `preference`."""
        links, own = flow.link_counts, clusters.of_node
        node, neighbor_cluster = links.rows(), own.index_select(0, links.col)
        pull = preference if links.weight is None else preference * links.weight
        total = pull.new_zeros(len(own)).index_add_(0, node, pull)
        cut = (own.index_select(0, node) != neighbor_cluster).nonzero()[:, 0]
        node, neighbor_cluster = node.index_select(0, cut), neighbor_cluster.index_select(0, cut)
        given = _SHARED * pull.index_select(0, cut) * reciprocal(total.index_select(0, node))
        kept = given.new_ones(len(own)).index_add_(0, node, given, alpha=-1)
        dtype = torch.float64 if torch.float64 in (x_dtype, flow.dtype) else torch.float32
        members = Csr.from_entries(
            torch.cat([own, neighbor_cluster]),
            torch.cat([torch.arange(len(own), device=own.device), node]),
            torch.cat([kept, given]).to(dtype),
            (len(clusters.batch), len(own)),
        )
        return Memberships(flow, clusters, members)

    @cached_property
    def index(self) -> Tensor:
        """[2, I]: the node and the cluster of each membership."""
        return torch.stack([self.members.col.long(), self.members.rows()])

    @property
    def weight(self) -> Tensor:
        assert self.members.weight is not None
        return self.members.weight

    @cached_property
    def dense(self) -> Tensor:
        """S as [N, K]."""
        (node, cluster), width = self.index, self.clusters.width
        flat = self.weight.new_zeros(self.flow.num_nodes * width)
        return flat.index_add_(0, self._place(node, cluster), self.weight).view(-1, width)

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

    def coarse_links(self) -> tuple[Tensor, Tensor]:
        """The pairs of clusters that a link joins [2, E'], and their entries of SᵀAS."""
        links, own, count = self.flow.adjacency, self.clusters.of_node, self.members.num_rows
        ends = own.index_select(0, links.rows()), own.index_select(0, links.col)
        pattern = Csr.from_entries(*ends, None, (count, count))
        source, target = pattern.rows(), pattern.col.long()
        weight = self._adjacency.view(-1).index_select(0, self._place(source, target))
        return torch.stack([source, target]), weight

    def codelengths(self) -> Tensor:
        """[B], in bits."""
        flow, clusters = self.flow, self.clusters
        is_adjacency = flow.link_counts is flow.adjacency
        between = self._adjacency if is_adjacency else self._between(flow.link_counts, True)
        ids = torch.arange(len(clusters.batch), device=flow.device)
        within = between.view(-1).index_select(0, self._place(ids, ids))
        per_cluster = torch.cat([spmm(self.members, flow.masses), within.unsqueeze(1)], 1)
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
        width = self.clusters.width
        return row * width + self.clusters.rank.index_select(0, cluster) % width
