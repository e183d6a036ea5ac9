"""Discrete steps after the gradient stage."""

import torch
from torch import Tensor
from torch.nn.functional import normalize

from neuromap_pyg._graph.features import Features
from neuromap_pyg._graph.graph import Graph
from neuromap_pyg._search.api import search_modules
from neuromap_pyg.clustering._neural.randomness import draw_seed
from neuromap_pyg.clustering._neuromap.embedding.projection import OtherNodes
from neuromap_pyg.clustering._neuromap.embedding.reduction import fit_reduction
from neuromap_pyg.clustering.labels import labels_of_scores, majority
from neuromap_pyg.functional._flow import Flow
from neuromap_pyg.functional._map_equation import codelength


def refined_labels(
    flow: Flow, labels: Tensor, exact: int | None, cap: int | None, generator: torch.Generator
) -> Tensor:
    """The lowest codelength among `labels`, a search from them and a search from scratch.

    Where a search finds more or fewer modules than are allowed, `labels` says how to merge or
    split them. Ids are 0..k-1.
    """
    flow, limit = flow.double(), exact or cap
    candidates = []
    for start in (labels, None):
        found = search_modules(flow, start, seed=draw_seed(generator))
        count = int(found.max()) + 1
        if limit and count > limit:
            found = _merged(found, labels, flow.node_flow, fill=exact is not None)
        elif exact and count < exact:
            found = _split(found, labels, exact - count)
        candidates.append(found)
    return min([*candidates, labels], key=lambda found: float(codelength(flow, found)))


def _merged(modules: Tensor, labels: Tensor, node_flow: Tensor, fill: bool) -> Tensor:
    """Each module joins the cluster that holds most of its flow."""
    overlap = node_flow.new_zeros(int(modules.max()) + 1, int(labels.max()) + 1)
    overlap.index_put_((modules, labels), node_flow, accumulate=True)
    return labels_of_scores(overlap, fill)[0][modules]


def _split(modules: Tensor, labels: Tensor, missing: int) -> Tensor:
    """The largest pieces that `labels` cuts off the modules become modules of their own."""
    count, width = int(modules.max()) + 1, int(labels.max()) + 1
    pieces, piece, sizes = (modules * width + labels).unique(
        return_inverse=True, return_counts=True
    )
    owner = pieces // width
    sizes[majority(owner, torch.arange(len(pieces), device=owner.device), sizes, count)] = 0
    owner[sizes.topk(missing).indices] = torch.arange(count, count + missing, device=owner.device)
    return owner[piece]


@torch.no_grad()
def place_isolated(
    graph: Graph, x: Features, labels: Tensor, keep_count: bool, generator: torch.Generator
) -> Tensor:
    """Move each node without neighbours to the cluster whose features are most like its own."""
    isolated = OtherNodes.of(graph.undirected, graph.ranks).degree == 0
    if not isolated.any() or isolated.all():
        return labels
    rows = fit_reduction(x, generator)(x)
    rows = normalize(rows.sub_(rows.mean(0)), out=rows)
    clusters, member = labels[~isolated].unique(return_inverse=True)
    if keep_count and len(clusters) <= labels.max():
        return labels
    centers = rows.new_zeros(len(clusters), rows.size(1)).index_add_(0, member, rows[~isolated])
    centers = normalize(centers).T
    nearest = torch.cat([(part @ centers).argmax(1) for part in rows[isolated].split(1024)])
    return labels.masked_scatter(isolated, clusters[nearest]).unique(return_inverse=True)[1]
