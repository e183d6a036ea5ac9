"""A planted-partition graph with features, cheap enough to generate at any size."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch_geometric.data import Data

from neuromap_pyg._graph.checks import MAX_NODES

_LOW_BITS = 2**32 - 1  # a link is one int64 key: source << 32 | target


def planted_graph(
    num_nodes: int,
    num_edges: int,
    num_clusters: int,
    num_features: int = 0,
    *,
    mixing: float = 0.3,
    directed: bool = False,
    signal: float = 2.0,
    seed: int = 0,
    device: torch.device | str = "cpu",
) -> Data:
    """A simple graph with planted clusters, heavy-tailed degrees and noisy dense features.

    It is a `degree-corrected block model <https://arxiv.org/abs/1008.3926>`__ (Karrer, Newman,
    2011). The m-th cluster's size is ∝ 1/√m, and so is the expected degree of the m-th node of a
    cluster: degrees have the tail k⁻³. Node ids are in random order. On a CPU it needs little more
    memory than its result.

    Args:
        num_nodes: The number N of nodes.
        num_edges: The exact number of edges, or of arcs if directed.
        num_clusters: The number K of clusters.
        num_features: F; 0 gives no features.
        mixing: The share of edges between clusters.
        directed: Whether links have one direction.
        signal: Features are standard normal noise around cluster centres of this length. At the
            default, even the true centres place under half of the nodes in 47 clusters rightly.
        seed: The same seed gives the same graph on the same kind of device.
        device: Where to generate it.

    Returns:
        `edge_index` [2, E], sorted, with both directions of an edge; `x` [N, F]; and `y` [N].

    Example:
        >>> planted_graph(num_nodes=1000, num_edges=5000, num_clusters=4, num_features=8)
        Data(edge_index=[2, 10000], y=[1000], num_nodes=1000, x=[1000, 8])
    """
    if not 1 <= num_clusters <= num_nodes <= MAX_NODES or num_edges < 0 or num_features < 0:
        raise ValueError(
            f"expected 1 <= num_clusters <= num_nodes <= {MAX_NODES:,} and no negative count, not "
            f"{num_clusters} clusters, {num_nodes} nodes, {num_edges} edges and {num_features} "
            "features"
        )
    if not 0 <= mixing <= 1:
        raise ValueError(f"mixing is a share of edges, from 0 to 1, not {mixing}")
    blocks = _Blocks(num_nodes, num_clusters, directed, torch.Generator(device).manual_seed(seed))
    num_between, directions = round(mixing * num_edges), 1 if directed else 2
    squares = int(blocks.size.square().sum())
    for place, count, pairs in [
        ("inside", num_edges - num_between, (squares - num_nodes) // directions),
        ("between", num_between, (num_nodes**2 - squares) // directions),
    ]:
        if 2 * count > pairs:
            raise ValueError(
                f"{count:,} edges {place} clusters would fill over half of the {pairs:,} pairs "
                "there; ask for fewer edges, or another mixing or num_clusters"
            )

    edge_index = torch.empty(2, directions * num_edges, dtype=torch.int64, device=device)
    scratch, keys = edge_index
    _fill_distinct(keys[:num_between], lambda count: blocks.draw_links(count, inside=False))
    _fill_distinct(keys[num_between:num_edges], lambda count: blocks.draw_links(count, inside=True))
    if not directed:
        torch.bitwise_left_shift(keys[:num_edges], 32, out=keys[num_edges:])
        keys[num_edges:] |= torch.bitwise_right_shift(keys[:num_edges], 32, out=scratch[:num_edges])
    _sort(keys)
    torch.bitwise_right_shift(keys, 32, out=scratch)
    keys &= _LOW_BITS

    y = torch.empty_like(blocks.cluster).index_copy_(0, blocks.node, blocks.cluster)
    data = Data(edge_index=edge_index, y=y, num_nodes=num_nodes)
    if num_features:
        data.x = _features(y, num_clusters, num_features, signal, blocks.generator)
    return data


class _Blocks:
    """The nodes lined up cluster by cluster, the busiest of each first."""

    def __init__(
        self, num_nodes: int, num_clusters: int, directed: bool, generator: torch.Generator
    ) -> None:
        self.generator, self.directed, device = generator, directed, generator.device
        count = torch.arange(1, num_clusters + 1, device=device)
        share = count.double().rsqrt().cumsum(0)
        stop = (share / share[-1] * (num_nodes - num_clusters)).round().long() + count
        self.size = stop.diff(prepend=stop.new_zeros(1))
        self.start = stop - self.size
        self.cluster = torch.repeat_interleave(self.size, output_size=num_nodes)
        self.node = torch.randperm(num_nodes, generator=generator, device=device)

    def draw_links(self, count: int, inside: bool) -> Tensor:
        """Keys of random links, with −1 in place of self-loops."""
        num_nodes = len(self.node)
        first = second = self.cluster.index_select(0, (self._uniform(count) * num_nodes).long())
        if not inside:
            size = self.size.index_select(0, first)
            place = (self._uniform(count) * (num_nodes - size)).long()
            place += size * (place >= self.start.index_select(0, first))
            second = self.cluster.index_select(0, place)
        source, target = self._member(first), self._member(second)
        if not self.directed:
            source, target = torch.minimum(source, target), torch.maximum(source, target)
        return (source << 32 | target).masked_fill_(source == target, -1)

    def _member(self, cluster: Tensor) -> Tensor:
        rank = self._uniform(len(cluster)).square_().mul_(self.size.index_select(0, cluster)).long()
        return self.node.index_select(0, rank.add_(self.start.index_select(0, cluster)))

    def _uniform(self, count: int) -> Tensor:
        values = self.node.new_empty(count, dtype=torch.float64)
        return values.uniform_(generator=self.generator)


def _fill_distinct(keys: Tensor, draw: Callable[[int], Tensor]) -> None:
    """Fill `keys` with draws, and draw again for repeats and for −1."""
    done, kept = 0, list[Tensor]()
    while done < len(keys):
        rest = keys[done:]
        for chunk in rest.split(_chunk_size(keys)):
            chunk.copy_(draw(len(chunk)))
        _sort(rest)
        fresh = rest >= 0
        fresh[1:] &= rest[1:] != rest[:-1]
        for earlier in kept:
            fresh &= earlier[torch.searchsorted(earlier, rest).clamp_(max=len(earlier) - 1)] != rest
        start = done
        for chunk, mask in zip(*(t.split(_chunk_size(keys)) for t in (rest, fresh)), strict=True):
            new = chunk[mask]
            keys[done : done + len(new)] = new
            done += len(new)
        if done > start:
            kept.append(keys[start:done])


def _features(
    y: Tensor, num_clusters: int, num_features: int, signal: float, generator: torch.Generator
) -> Tensor:
    centers = torch.randn(num_clusters, num_features, generator=generator, device=y.device)
    centers *= signal / centers.norm(dim=1, keepdim=True)
    x = torch.randn(len(y), num_features, generator=generator, device=y.device)
    rows = max(_chunk_size(x) // num_features, 1)
    for chunk, cluster in zip(x.split(rows), y.split(rows), strict=True):
        chunk += centers.index_select(0, cluster)
    return x


def _sort(keys: Tensor) -> None:
    if keys.is_cpu:
        keys.numpy().sort()  # in place, and several times faster than torch's
    else:
        keys.copy_(keys.sort().values)


def _chunk_size(tensor: Tensor) -> int:
    return 1 << 17 if tensor.is_cpu else 1 << 24
