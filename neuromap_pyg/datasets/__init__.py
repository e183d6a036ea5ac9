"""Generated, public and users' own graphs."""

from neuromap_pyg.datasets.lfr import LFRDataset, lfr_graph
from neuromap_pyg.datasets.planted import planted_graph
from neuromap_pyg.datasets.public import load_dataset, load_graph, load_ogb
from neuromap_pyg.datasets.read import read_graph
from neuromap_pyg.datasets.storage import DatasetUnavailable
from neuromap_pyg.datasets.text_table import GraphFileError
from neuromap_pyg.datasets.write import spreadsheet_text, write_communities

__all__ = [
    "DatasetUnavailable",
    "GraphFileError",
    "LFRDataset",
    "lfr_graph",
    "load_dataset",
    "load_graph",
    "load_ogb",
    "planted_graph",
    "read_graph",
    "spreadsheet_text",
    "write_communities",
]
