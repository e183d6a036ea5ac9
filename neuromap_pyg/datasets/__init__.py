"""Generated, public and users' own graphs."""

from neuromap_pyg.datasets.lfr import LFRDataset, lfr_graph
from neuromap_pyg.datasets.planted import planted_graph
from neuromap_pyg.datasets.public import load_dataset, load_graph, load_ogb
from neuromap_pyg.datasets.storage import DatasetUnavailable

__all__ = [
    "DatasetUnavailable",
    "LFRDataset",
    "lfr_graph",
    "load_dataset",
    "load_graph",
    "load_ogb",
    "planted_graph",
]
