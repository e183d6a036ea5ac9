"""Neuromap and the baselines, under one contract."""

from neuromap_pyg.clustering.base import Clusterer
from neuromap_pyg.clustering.infomap import Infomap
from neuromap_pyg.clustering.louvain import Louvain
from neuromap_pyg.clustering.ncut import Ncut

__all__ = [
    "Clusterer",
    "Infomap",
    "Louvain",
    "Ncut",
]
