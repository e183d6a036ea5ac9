"""Flow, the map equation, centrality and similarity as functions on tensors."""

from neuromap_pyg.functional.flow import Flow, compute_flow
from neuromap_pyg.functional.map_equation import codelength
from neuromap_pyg.functional.pooling import unpool

__all__ = [
    "Flow",
    "codelength",
    "compute_flow",
    "unpool",
]
