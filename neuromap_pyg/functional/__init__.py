"""Flow, the map equation, centrality and similarity as functions on tensors."""

from neuromap_pyg.functional.centrality import centrality, hits, pagerank
from neuromap_pyg.functional.chunked import chunked_codelength
from neuromap_pyg.functional.flow import Flow, compute_flow
from neuromap_pyg.functional.graph_share import share_graph
from neuromap_pyg.functional.map_equation import codelength
from neuromap_pyg.functional.nearest_centers import nearest_centers
from neuromap_pyg.functional.pooling import unpool
from neuromap_pyg.functional.random_walk import ConvergenceError
from neuromap_pyg.functional.similarity import similarity
from neuromap_pyg.functional.two_hop import similar_pairs, two_hop_pairs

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
