"""Neuromap and the baselines, under one contract."""

from neuromap_pyg.clustering.base import Clusterer
from neuromap_pyg.clustering.embedding_kmeans import EmbeddingKMeans
from neuromap_pyg.clustering.infomap import Infomap
from neuromap_pyg.clustering.label_propagation import LabelPropagation
from neuromap_pyg.clustering.leiden import Leiden
from neuromap_pyg.clustering.louvain import Louvain
from neuromap_pyg.clustering.ncut import Ncut
from neuromap_pyg.clustering.network import Architecture
from neuromap_pyg.clustering.neural_baselines import NOCD, DiffPool, DMoN, MinCut, Ortho
from neuromap_pyg.clustering.neuromap import Neuromap
from neuromap_pyg.clustering.nmfr import NMFR
from neuromap_pyg.clustering.scale import Scale
from neuromap_pyg.clustering.search import MapEquationSearch, search_hierarchy, search_modules
from neuromap_pyg.clustering.sweep import ResolutionSweep, markov_time_sweep
from neuromap_pyg.clustering.training import Training

__all__ = [
    "NMFR",
    "NOCD",
    "Architecture",
    "Clusterer",
    "DMoN",
    "DiffPool",
    "EmbeddingKMeans",
    "Infomap",
    "LabelPropagation",
    "Leiden",
    "Louvain",
    "MapEquationSearch",
    "MinCut",
    "Ncut",
    "Neuromap",
    "Ortho",
    "ResolutionSweep",
    "Scale",
    "Training",
    "markov_time_sweep",
    "search_hierarchy",
    "search_modules",
]
