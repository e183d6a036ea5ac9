"""Generated, public and users' own graphs."""

from neuromap_pyg._spreadsheet import spreadsheet_text
from neuromap_pyg.datasets._files.read import read_graph
from neuromap_pyg.datasets._files.text import GraphFileError
from neuromap_pyg.datasets._files.write import write_communities
from neuromap_pyg.datasets._public.catalog import load_dataset, load_graph, load_ogb
from neuromap_pyg.datasets._public.storage import DatasetUnavailable
from neuromap_pyg.datasets._synthetic.lfr import LFRDataset, lfr_graph
from neuromap_pyg.datasets._synthetic.planted import planted_graph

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
