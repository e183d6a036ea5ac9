"""Neuromap and the baselines, under one contract."""

from neuromap_pyg._search.api import (
    search_hierarchy,
    search_modules,
)
from neuromap_pyg.clustering._baselines.embedding_kmeans import EmbeddingKMeans
from neuromap_pyg.clustering._baselines.infomap import Infomap
from neuromap_pyg.clustering._baselines.label_propagation import LabelPropagation
from neuromap_pyg.clustering._baselines.leiden import Leiden
from neuromap_pyg.clustering._baselines.louvain import Louvain
from neuromap_pyg.clustering._baselines.ncut import Ncut
from neuromap_pyg.clustering._baselines.neural import (
    NOCD,
    DiffPool,
    DMoN,
    MinCut,
    NeuralBaseline,
    Ortho,
)
from neuromap_pyg.clustering._baselines.nmfr import NMFR
from neuromap_pyg.clustering._map_equation_search import MapEquationSearch
from neuromap_pyg.clustering._names import by_name
from neuromap_pyg.clustering._neural.encoder_fit import Architecture
from neuromap_pyg.clustering._neural.scale import Scale
from neuromap_pyg.clustering._neural.training import Training
from neuromap_pyg.clustering._neuromap.estimator import Neuromap, StructureWarning
from neuromap_pyg.clustering._neuromap.sweep import ResolutionSweep, markov_time_sweep
from neuromap_pyg.clustering.base import Clusterer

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
    "NeuralBaseline",
    "Neuromap",
    "Ortho",
    "ResolutionSweep",
    "Scale",
    "StructureWarning",
    "Training",
    "by_name",
    "markov_time_sweep",
    "search_hierarchy",
    "search_modules",
]
