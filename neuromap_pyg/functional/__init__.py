"""Flow, the map equation, centrality and similarity as functions on tensors."""

from neuromap_pyg._graph.shard import share_graph
from neuromap_pyg._kernels.solvers import ConvergenceError
from neuromap_pyg.functional._centrality import centrality, hits, pagerank
from neuromap_pyg.functional._chunked import chunked_codelength
from neuromap_pyg.functional._flow import Flow, compute_flow
from neuromap_pyg.functional._map_equation import codelength
from neuromap_pyg.functional._nearest_centers import nearest_centers
from neuromap_pyg.functional._pooling import unpool
from neuromap_pyg.functional._similarity import similarity
from neuromap_pyg.functional._two_hop import similar_pairs, two_hop_pairs

__all__ = [
    "ConvergenceError",
    "Flow",
    "centrality",
    "chunked_codelength",
    "codelength",
    "compute_flow",
    "hits",
    "nearest_centers",
    "pagerank",
    "share_graph",
    "similar_pairs",
    "similarity",
    "two_hop_pairs",
    "unpool",
]
