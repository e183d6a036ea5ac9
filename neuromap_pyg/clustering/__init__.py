"""Neuromap and the baselines, under one contract."""

from neuromap_pyg.clustering.base import Clusterer
from neuromap_pyg.clustering.infomap import Infomap
from neuromap_pyg.clustering.louvain import Louvain
from neuromap_pyg.clustering.ncut import Ncut
from neuromap_pyg.clustering.search import MapEquationSearch, search_hierarchy, search_modules

__all__ = [
    "Clusterer",
    "Infomap",
    "Louvain",
    "MapEquationSearch",
    "Ncut",
    "search_hierarchy",
    "search_modules",
]
