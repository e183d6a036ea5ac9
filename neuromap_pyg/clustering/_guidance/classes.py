"""From a few known labels to all: regression on an embedding and on clusters, and a random walk."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import normalize, one_hot

from neuromap_pyg._graph.graph import Graph
from neuromap_pyg._kernels.sparse.propagate import Propagator, diffuse
from neuromap_pyg.clustering._guidance.new_clusters import find_new_clusters
from neuromap_pyg.clustering._neuromap.embedding.rows import neighborhood_mean, recentered, smooth
from neuromap_pyg.clustering._neuromap.fitted.new_nodes import extend_labels
from neuromap_pyg.clustering.eigen import structural_features
from neuromap_pyg.clustering.labels import majority, renumbered

_EIGENVECTORS = 32
_CLUSTER_VARIANCE = 0.25  # of what a cluster's nodes share, where a unit row and the noise have 1
_WALK_STEPS, _ONWARD, _WALK_WEIGHT = 50, 0.97, 0.5
_SHARPNESS = 2.0  # of the softmax of standardised scores
_MAX_SCORES = 1 << 25  # nodes times classes


class View(NamedTuple):
    """What tells that two nodes are alike."""

    walk: Graph
    rows: Tensor  #: [N, d], of about unit length


def link_view(graph: Graph, seed: int) -> View:
    rows = structural_features(graph.undirected, _EIGENVECTORS, seed)
    rows = smooth(neighborhood_mean(graph), rows)
    return View(graph, recentered(rows, rows.mean(0)))


@torch.no_grad()
def with_classes(view: View, clusters: Tensor, known: Tensor, num_new: int | None = None) -> Tensor:
    """Labels 0..k-1: a cluster for each id in `known` [N], and new ones from among `clusters`.

    `clusters` [N] were found without labels. `num_new` is how many stay, if that is given.
    """
    nodes = (known >= 0).nonzero().flatten()
    classes = renumbered(known[nodes])
    count = int(classes.max()) + 1
    if len(known) * count <= _MAX_SCORES:
        labels = _scores(view, clusters, nodes, classes).argmax(1)
    else:
        labels = _voted(view.walk, clusters, nodes, classes)
    is_new = find_new_clusters(clusters, nodes, classes, num_new)
    labels = torch.where(is_new[clusters], count + clusters, labels)
    labels[nodes] = classes
    return renumbered(labels)


def _scores(view: View, clusters: Tensor, nodes: Tensor, classes: Tensor) -> Tensor:
    """[N, C]. The regression sees far, and the walk sees the labels close by."""
    targets, step = one_hot(classes).to(view.rows), neighborhood_mean(view.walk)
    scores = _standardised(_regression(view.rows, clusters, nodes, targets))
    scores += _WALK_WEIGHT * _standardised(_arrivals(step, nodes, targets))
    shares = (_SHARPNESS * _standardised(scores)).softmax(1)
    shares[nodes] = targets
    return diffuse(step, shares, [1.0, 1.0, 1.0])


def _regression(rows: Tensor, clusters: Tensor, nodes: Tensor, targets: Tensor) -> Tensor:
    """Ridge regression on the `rows` and on an indicator for each cluster.

    The indicators are eliminated from the normal equations, which leaves d of them.
    """
    x, y, member = rows[nodes].double(), (targets - targets.mean(0)).double(), clusters[nodes]
    counts = member.bincount(minlength=int(clusters.max()) + 1)
    shrinkage = (counts.double() + 1 / _CLUSTER_VARIANCE).reciprocal().unsqueeze(1)
    x_sums, y_sums = (v.new_zeros(len(counts), v.size(1)).index_add_(0, member, v) for v in (x, y))
    gram = x.T @ x - x_sums.T @ (shrinkage * x_sums)
    gram.diagonal().add_(1)
    weight = torch.linalg.solve(gram, x.T @ y - x_sums.T @ (shrinkage * y_sums))
    offsets = shrinkage * (y_sums - x_sums @ weight)
    return torch.addmm(offsets.to(rows)[clusters], rows, weight.to(rows))


def _arrivals(step: Propagator, nodes: Tensor, targets: Tensor) -> Tensor:
    """Each class's share of the walkers that visit a node, if all classes send as many."""
    per_link = (step.left[nodes] / step.left[nodes].max()).to(targets)  # in any unit of weight
    sources = targets.new_zeros(len(step.left), targets.size(1))
    sources[nodes] = targets / targets.sum(0) * per_link.unsqueeze(1)
    visits = diffuse(step, sources, [_ONWARD**length for length in range(_WALK_STEPS)])
    return normalize(visits, p=1, eps=1e-30)


def _standardised(scores: Tensor) -> Tensor:
    scores = scores - scores.mean(1, keepdim=True)
    return scores / scores.std(correction=0).clamp_min(1e-30)


def _voted(walk: Graph, clusters: Tensor, nodes: Tensor, classes: Tensor) -> Tensor:
    """For very many classes: the nearest known nodes' class, sought in the same cluster first."""
    labels = torch.full_like(clusters, -1).index_put_((nodes,), classes)
    links = walk.undirected
    is_inside = clusters[links.rows()] == clusters[links.col.long()]
    labels = extend_labels(links.with_weight(links.values(walk.dtype) * is_inside), labels)
    votes = majority(clusters[nodes], classes, torch.ones_like(nodes), int(clusters.max()) + 1)
    labels = extend_labels(links, torch.where(labels < 0, votes[clusters], labels))
    return torch.where(labels < 0, classes.mode().values, labels)
