"""The map equation of hard, soft and nested assignments."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from neuromap_pyg._kernels.map_equation.two_level import soft_codelength, two_level_bits
from neuromap_pyg._kernels.map_equation.within_labels import weight_within
from neuromap_pyg._kernels.sparse.segment_matmul import segment_matmul
from neuromap_pyg.functional import _assignments as assignments
from neuromap_pyg.functional._flow import SOURCE, TARGET, Flow, plogp

# The rows of "words" [B, 3, K]: how often each cluster's enter word, its exit word and its whole
# codebook are used.
ENTER, EXIT, CODEBOOK = range(3)


def codelength(flow: Flow, s: Tensor | Sequence[Tensor], *, from_logits: bool = False) -> Tensor:
    r"""The map equation, in bits per step of the walker.

    With :math:`C = S^\top F S`, :math:`f(x) = x \log_2 x`, and the exit and enter flows the row
    and column sums of C without its diagonal,

    .. math:: L = f(\sum enter) - \sum f(enter) - \sum f(exit) + \sum f(exit + S^\top p)
        - \sum f(p)

    (`Rosvall and Bergstrom, 2008 <https://arxiv.org/abs/0707.0609>`__; soft form: `Blöcker, Tan
    and Scholtes, 2024 <https://arxiv.org/abs/2310.01144>`__). C is never built. A soft value can
    lie below that of every hard partition, so compare methods by the codelength of their labels.

    Args:
        flow: From `compute_flow`.
        s: Integer labels [N] or probabilities [N, K]. A list, finest first, is a hierarchy: each
            further level assigns the clusters of the level before, as labels [K] or
            probabilities [K, K'] ([B, K, K'] to differ by graph). Where all levels are labels
            and K < N, a level of length N is read as each node's cluster at that level.
        from_logits: Whether float assignments are logits. This is faster, and on a GPU it spares
            the wait for the check that rows sum to 1.

    Returns:
        A scalar, or [B] where the flow has a batch.

    Example:
        >>> from torch_geometric.datasets import KarateClub
        >>> from neuromap_pyg.functional import compute_flow
        >>> data = KarateClub()[0]
        >>> codelength(compute_flow(data), data.y)
        tensor(4.3135)
    """
    if not isinstance(flow, Flow):
        raise TypeError(f"flow must come from compute_flow, but is a {type(flow).__name__}")
    levels = assignments.checked_levels(s, flow)
    dtype = flow.dtype
    for level in levels:
        dtype = torch.float64 if level.dtype == torch.float64 else dtype
    if not any(level.is_floating_point() for level in levels):
        bits = _nested_bits(flow, _hard_words(flow, levels))
    elif len(levels) > 1:
        bits = _nested_bits(flow, _soft_words(flow, levels, from_logits, dtype))
    else:
        bits = _soft_bits(flow, assignments.as_scores(levels[0], from_logits, dtype), from_logits)
    return (bits.squeeze(0) if flow.batch is None else bits).to(dtype)


def soft_sums(flow: Flow, scores: Tensor, from_logits: bool) -> Tensor:
    """[B, R + 1, K]: each cluster's R masses, then its link counts with itself."""
    links, masses = flow.link_counts, flow.masses
    return flow.ranks.cluster_sums(scores, links, masses, flow.node_ptr, from_logits)


def bits_of_sums(sums: Tensor, to_words: Tensor, node_entropy: Tensor) -> Tensor:
    """The two-level codelength [B] from `soft_sums`, which add up over shares of a graph."""
    return node_entropy + two_level_bits(_words(sums, to_words))


def _soft_bits(flow: Flow, scores: Tensor, from_logits: bool) -> Tensor:
    # The single op knows nothing of jumps, of other ranks or of the weights' gradient.
    if flow.recorded or flow.ranks.is_distributed or flow.masses.requires_grad:
        return bits_of_sums(soft_sums(flow, scores, from_logits), flow.to_words, flow.node_entropy)
    graph = flow.link_counts, flow.masses, flow.node_ptr
    return soft_codelength(scores, *graph, flow.to_words, flow.node_entropy, from_logits)


def _nested_bits(flow: Flow, words: list[Tensor]) -> Tensor:
    bits = flow.node_entropy + two_level_bits(words[-1])
    for finer in words[:-1]:  # its enter words are in its parents' codebooks, not in an index
        bits = bits + two_level_bits(finer) - plogp(finer[:, ENTER].sum(1))
    return bits


def _words(sums: Tensor, to_words: Tensor) -> Tensor:
    words = torch.bmm(to_words, sums)
    if sums.size(1) <= TARGET:  # jumps are not recorded
        return words
    source, target = sums[:, SOURCE], sums[:, TARGET]
    jumps_in = target * (source.sum(1, keepdim=True) - source)
    jumps_out = source * (target.sum(1, keepdim=True) - target)
    return words + torch.stack([jumps_in, jumps_out, jumps_out], 1)


def _above(words: Tensor, children_enter: Tensor) -> Tensor:
    """Clusters of clusters: their codebooks name their children, not their nodes."""
    return torch.stack([words[:, ENTER], words[:, EXIT], words[:, EXIT] + children_enter], 1)


def _soft_words(
    flow: Flow, levels: list[Tensor], from_logits: bool, dtype: torch.dtype
) -> list[Tensor]:
    def words_of(s: Tensor) -> Tensor:
        return _words(soft_sums(flow, s, from_logits=False), flow.to_words)

    nodes, *parents = assignments.as_matrices(levels, flow, from_logits, dtype)
    words = [words_of(nodes)]
    for parent in parents:
        nodes = segment_matmul(nodes, parent, flow.node_ptr)
        children_enter = (words[-1][:, ENTER, :, None] * parent).sum(1)
        words.append(_above(words_of(nodes), children_enter))
    return words


def _hard_words(flow: Flow, levels: list[Tensor]) -> list[Tensor]:
    words: list[Tensor] = []
    for slots, width, parent in assignments.as_nested_labels(levels, flow):
        within = weight_within(flow.link_counts, slots, flow.ranks.gather(slots))
        per_node = torch.cat([flow.masses.T, within.unsqueeze(0)])
        table = flow.num_graphs, width
        sums = per_node.new_zeros(len(per_node), math.prod(table)).index_add(1, slots, per_node)
        sums = flow.ranks.sum(sums)
        level = _words(sums.unflatten(1, table).transpose(0, 1), flow.to_words)
        if parent is not None:
            children_enter = level.new_zeros(math.prod(table))
            children_enter = children_enter.index_add(0, parent, words[-1][:, ENTER].flatten())
            level = _above(level, children_enter.view(table))
        words.append(level)
    return words
