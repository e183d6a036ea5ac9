"""Tell whether a stored level still belongs to the graph below it."""

import torch
from torch import Tensor

from neuromap_pyg._coarsening.hierarchy import FINE_LINKS, FINE_NODES, StoredLevel

_ADVICE = "since AddCommunityHierarchy ran; apply it last"


def check_sizes(stored: StoredLevel, edge_index: Tensor | None) -> None:
    totals = stored.counts.sum(0).tolist()
    if len(stored.id) != totals[FINE_NODES]:
        raise ValueError(f"the number of nodes has changed {_ADVICE}")
    if edge_index is not None and edge_index.size(1) != totals[FINE_LINKS]:
        raise ValueError(f"the number of links has changed {_ADVICE}")


def check_links(stored: StoredLevel, edge_index: Tensor, weight: Tensor | None) -> None:
    """Whether the stored links are HᵀAH, by Freivalds' test: uᵀ(HᵀAH)v = (Hu)ᵀA(Hv).

    The order of the nodes and of the links does not matter, so they may have been sorted since.
    """
    with torch.no_grad():
        phase = torch.arange(1, len(stored.size) + 1, dtype=torch.float64, device=stored.id.device)
        u, v = phase.sin(), phase.cos()
        coarse = _bilinear(u, v, stored.links.T, stored.weight)
        fine = _bilinear(u.take(stored.id), v.take(stored.id), edge_index, weight)
        tolerance = 2 * max(_precision(stored.weight), _precision(weight))
        is_equal = (fine - coarse).abs() <= tolerance * stored.weight.sum(dtype=torch.float64)
    if not is_equal:
        raise ValueError(
            f"the links or their weights have changed {_ADVICE}, "
            "or pass new weights to the layer as edge_weight"
        )


def _bilinear(u: Tensor, v: Tensor, edge_index: Tensor, weight: Tensor | None) -> Tensor:
    at_source, at_target = u.index_select(0, edge_index[0]), v.index_select(0, edge_index[1])
    return at_source.dot(at_target if weight is None else at_target * weight.flatten())


def _precision(weight: Tensor | None) -> float:
    """At best float32's, in which the sums may have been rounded before they were widened."""
    if weight is None or not weight.is_floating_point() or weight.dtype == torch.float64:
        return torch.finfo(torch.float32).eps
    return torch.finfo(weight.dtype).eps
