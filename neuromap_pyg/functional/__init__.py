"""Flow, the map equation, centrality and similarity as functions on tensors."""

from neuromap_pyg.functional.chunked import chunked_codelength
from neuromap_pyg.functional.flow import Flow, compute_flow
from neuromap_pyg.functional.graph_share import share_graph
from neuromap_pyg.functional.map_equation import codelength
from neuromap_pyg.functional.pooling import unpool

__all__ = [
    "Flow",
    "chunked_codelength",
    "codelength",
    "compute_flow",
    "share_graph",
    "unpool",
]
