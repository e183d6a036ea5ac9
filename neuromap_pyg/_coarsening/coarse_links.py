"""The links between modules, and what they carry."""

import torch
from torch import Tensor

from neuromap_pyg._graph.checks import check_same_device
from neuromap_pyg._kernels.runtime.ops import widened


def sum_over_links(
    name: str, values: Tensor, edge_index: Tensor, cluster: Tensor, coarse_index: Tensor
) -> Tensor:
    """For each of the sorted links `coarse_index`, the sum of `values` [E, ...] between its ends.

    The links are looked up by their ends, so `edge_index` may be in any order.
    """
    check_same_device(edge_index=edge_index, **{name: values})
    if values.dim() == 0 or values.size(0) != edge_index.size(1):
        raise ValueError(
            f"{name} must have a row for each of the {edge_index.size(1)} links, "
            f"but has shape {tuple(values.shape)}"
        )
    keys = _pair_keys(coarse_index[0], coarse_index[1])
    wanted = _pair_keys(*[cluster.index_select(0, ends) for ends in edge_index])
    slot = torch.searchsorted(keys, wanted).clamp_max(keys.size(0) - 1)
    if not (torch.compiler.is_compiling() or torch.equal(keys.index_select(0, slot), wanted)):
        raise ValueError("the links have changed since their modules were found")
    terms = widened(values) if values.is_floating_point() else values.long()
    sums = terms.new_zeros(keys.size(0), *terms.shape[1:]).index_add(0, slot, terms)
    return sums.to(values.dtype) if values.is_floating_point() else sums


def _pair_keys(source: Tensor, target: Tensor) -> Tensor:
    return source * 2**32 + target
