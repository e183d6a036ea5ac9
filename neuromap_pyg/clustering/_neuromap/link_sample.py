"""Random steps of the walker, whose map equation estimates that of the whole graph.

Each sum in the soft map equation is a mean over the walker's steps, and reads only the assignments
of a step's two ends.
"""

from dataclasses import replace

import torch
from torch import Tensor
from torch.nn.functional import pad

from neuromap_pyg._graph.graph import Graph
from neuromap_pyg._kernels.sparse.csr import Csr
from neuromap_pyg.functional._flow import Flow, compute_flow


def sample_links(flow: Flow, count: int, generator: torch.Generator) -> tuple[Tensor, Flow]:
    """The ends [2 count] of links drawn by their flow, sources first, and the flow between them.

    `flow` must have links, and no recorded jumps. Every rank gets the whole sample.
    """
    ranks, links = flow.ranks, flow.adjacency
    draws = flow.masses.new_empty(2, count).uniform_(generator=generator)
    reach = ranks.gather(flow.out_flow).cumsum(0)
    # One from each stretch of the flow, which varies less than independent draws.
    place = torch.arange(1, count + 1, device=flow.device) - draws[0]
    sources = torch.searchsorted(reach, place / count * reach[-1])
    ranks.agree_on(sources)
    rows = sources - ranks.first_node
    held = (rows >= 0) & (rows < links.num_rows)
    targets = torch.zeros_like(sources)
    targets[held] = _neighbors_at(links, rows[held], draws[1, held])

    ends = torch.arange(2 * count, device=flow.device)
    apart = Graph(Csr.from_entries(ends[:count], ends[count:], None, (2 * count, 2 * count)))
    sampled = compute_flow(apart, markov_time=float(reach[-1]))
    sampled = replace(sampled, node_entropy=flow.node_entropy, dtype=flow.dtype)
    return torch.cat([sources, ranks.sum(targets)]), sampled


def _neighbors_at(links: Csr, rows: Tensor, quantiles: Tensor) -> Tensor:
    """For each of the ascending `rows`, the column at that quantile of its weight."""
    if links.weight is None:
        first, last = links.ptr[rows], links.ptr[rows + 1]
        return links.col[first + (quantiles * (last - first)).long()].long()
    distinct, row = rows.unique_consecutive(return_inverse=True)
    owner, entries = links.entries_of(distinct)
    weight = links.weight[entries].double()
    share = weight / weight.new_zeros(len(distinct)).index_add_(0, owner, weight)[owner]
    reach = pad(share.cumsum(0), (1, 0))
    lengths = links.ptr[distinct + 1] - links.ptr[distinct]
    last = lengths.cumsum(0)[row]
    first = last - lengths[row]
    found = torch.searchsorted(reach, reach[first] + quantiles, right=True) - 1
    return links.col[entries[found.minimum(last - 1)]].long()
