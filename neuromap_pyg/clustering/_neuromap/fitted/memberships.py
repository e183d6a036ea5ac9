"""What the links say of a given partition: who else belongs where, and where new nodes go."""

import math

import torch
from torch import Tensor
from torch_geometric.utils import softmax

from neuromap_pyg._graph.graph import Graph
from neuromap_pyg._kernels.sparse.csr import Csr
from neuromap_pyg.clustering.labels import majority
from neuromap_pyg.functional._flow import IN, NODE, OUT, Flow
from neuromap_pyg.functional._map_equation import bits_of_sums
from neuromap_pyg.functional._modularity import cluster_weights, modularity

_NEGLIGIBLE = 1e-3
MAX_DENSE_ASSIGNMENTS = 1 << 26


def soft_memberships(flow: Flow, labels: Tensor) -> Tensor:
    """Assignments [N, k] whose rows sum to 1 and peak at `labels`; sparse where they are large.

    `S_im ∝ 2^(−b_im)`, where `b_im = (∂L / ∂S_im) / p_i` is what a visit to node i costs in
    cluster m, in bits. A node's candidates are its own cluster and those of its neighbours.
    """
    count, nodes = int(labels.max()) + 1, torch.arange(len(labels), device=labels.device)
    links = flow.link_counts
    to_clusters = Csr.from_entries(
        torch.cat([links.rows(), nodes]),
        torch.cat([labels.index_select(0, links.col), labels]),
        torch.cat([links.values(torch.float64), flow.masses.new_zeros(len(labels))]),
        (len(labels), count),
    )
    node, cluster = to_clusters.rows(), to_clusters.col.long()
    linked, own = to_clusters.values(torch.float64), cluster == labels[node]

    per_node = torch.cat([flow.masses, linked[own].unsqueeze(1)], 1)
    sums = per_node.new_zeros(count, per_node.size(1)).index_add_(0, labels, per_node).T
    sums = sums.unsqueeze(0).requires_grad_()
    bits = bits_of_sums(sums, flow.to_words, flow.node_entropy)
    *mass_rates, link_rate = torch.autograd.grad(bits.sum(), sums)[0][0]

    cost = 2 * linked * link_rate[cluster]
    for mass, rate in zip(flow.masses.T, mass_rates, strict=True):
        cost += mass[node] * rate[cluster]
    visits = flow.masses[:, [NODE, OUT, IN]].amax(1).clamp_min(1e-300)
    extra_bits = (cost - cost[own][node]) / visits[node]
    # A cluster that looks cheaper than the node's own only ties with it.
    score = torch.where(own, 0, -math.log(2) * extra_bits.clamp_min(1e-5))
    kept = score > math.log(_NEGLIGIBLE)
    share = softmax(score[kept], node[kept], num_nodes=len(labels)).float()
    index, shape = torch.stack([node[kept], cluster[kept]]), (len(labels), count)
    shares = torch.sparse_coo_tensor(index, share, shape, is_coalesced=True, check_invariants=False)
    return shares.to_dense() if math.prod(shape) <= MAX_DENSE_ASSIGNMENTS else shares


def known_modularity(links: Csr, labels: Tensor) -> float:
    """Among the first `len(labels)` nodes, the modularity of `labels`."""
    graph = Graph(links)
    if graph.num_nodes > len(labels):
        graph = graph.subgraph(torch.arange(graph.num_nodes, device=graph.device) < len(labels))
    return float(modularity(cluster_weights(graph, labels)))


def extend_labels(links: Csr, labels: Tensor) -> Tensor:
    """`labels` of the first nodes, spread wave by wave to the rest; -1 where no path leads."""
    labels = torch.cat([labels, labels.new_full((links.num_rows - len(labels),), -1)])
    row, col, weight = links.rows(), links.col.long(), links.values(torch.float64)
    while True:
        waiting = (labels[row] < 0) & (weight > 0)
        row, col, weight = row[waiting], col[waiting], weight[waiting]
        voting = labels[col] >= 0
        if not voting.any():
            return labels
        voters, group = row[voting].unique(return_inverse=True)
        labels[voters] = majority(group, labels[col[voting]], weight[voting], len(voters))
