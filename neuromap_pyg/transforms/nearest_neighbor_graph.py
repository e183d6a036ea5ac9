"""Link points to their nearest neighbours."""

from dataclasses import KW_ONLY, dataclass
from itertools import pairwise

import torch
from torch import Tensor
from torch.nn.functional import normalize
from torch_geometric.data import Batch, Data

from neuromap_pyg._graph.arrays import as_floats, to_tensor
from neuromap_pyg._graph.checks import check_positive
from neuromap_pyg._graph.convert import has_links
from neuromap_pyg._graph.features import check_finite
from neuromap_pyg._graph.graph import Graph
from neuromap_pyg._graph.points import NUM_NEIGHBORS, neighbor_matrix
from neuromap_pyg._kernels.runtime.arrays import check_fits
from neuromap_pyg.functional._centrality import check_choice
from neuromap_pyg.transforms._batch_slices import record_slices
from neuromap_pyg.transforms.base import GraphTransform, named


@dataclass(eq=False)
class NearestNeighborGraph(GraphTransform):
    """Link each point with its `k` nearest others, in both directions and without self-loops.

    A point gives its r-th nearest neighbour the weight 1 / r, and `edge_weight` [E] is the sum of
    what the two ends give each other. It needs none of PyG's compiled extras. Data that has links
    already is refused.

    Args:
        k: The neighbours of each point; all others where there are no more.
        metric: "euclidean" or "cosine".
        attr: The attribute that holds the points [N, F], such as "pos".
        exact: By default the search is exact on CUDA and for up to 32,768 points. Otherwise it
            looks in the 12 nearest of √N k-means cells.

    Example:
        >>> import torch
        >>> from torch_geometric.data import Data
        >>> data = NearestNeighborGraph(k=1)(Data(x=torch.tensor([[0.0], [1.0], [3.0]])))
        >>> data.edge_index.tolist(), data.edge_weight.tolist()
        ([[0, 1, 1, 2], [1, 0, 2, 1]], [2.0, 2.0, 1.0, 1.0])
    """

    k: int = NUM_NEIGHBORS
    _: KW_ONLY
    metric: str = "euclidean"
    attr: str = "x"
    exact: bool | None = None

    def __post_init__(self) -> None:
        check_positive(self.k, "k")
        check_choice("metric", self.metric, ("euclidean", "cosine"))

    def forward(self, data: Data) -> Data:
        if has_links(data) and data.num_edges:
            raise ValueError("data has links already; delete them and their attributes first")
        points = self._points(data)
        edge_index = [points.new_empty(2, 0, dtype=torch.long)]
        edge_weight = [points.new_empty(0, dtype=torch.float32)]
        bounds = data.ptr.tolist() if isinstance(data, Batch) else [0, len(points)]
        for start, stop in pairwise(bounds):
            if start < stop:
                matrix = neighbor_matrix(points[start:stop], self.k, self.exact)
                edge_index.append(Graph(matrix).links().edge_index + start)
                edge_weight.append(matrix.values(torch.float32))
        data.edge_index, data.edge_weight = torch.cat(edge_index, 1), torch.cat(edge_weight)
        if isinstance(data, Batch):
            graph_of = data.batch[data.edge_index[0]]
            record_slices(data, "edge_index", graph_of, data.ptr[:-1])
            record_slices(data, "edge_weight", graph_of)
        elif self.attr not in ("x", "pos") or not isinstance(data[self.attr], Tensor):
            data.num_nodes = len(points)  # which PyG could not count
        return data

    def _points(self, data: Data) -> Tensor:
        points = to_tensor(named(data, self.attr), self.attr).detach()
        points = points.unsqueeze(1) if points.dim() == 1 else points
        if points.dim() != 2 or points.size(1) == 0:
            raise ValueError(f"{self.attr} must have shape [N, F], not {tuple(points.shape)}")
        if points.layout != torch.strided:
            advice = "reduce them first, as by PCA"
            check_fits(16 * points.numel(), points.device, "dense points", advice)
        points = as_floats(points.to_dense())
        check_finite(points, self.attr)
        return normalize(points) if self.metric == "cosine" else points
