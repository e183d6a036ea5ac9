"""PyG transforms."""

from neuromap_pyg.transforms.add_centrality import AddCentrality
from neuromap_pyg.transforms.add_community_hierarchy import AddCommunityHierarchy
from neuromap_pyg.transforms.add_edge_similarity import AddEdgeSimilarity
from neuromap_pyg.transforms.add_flow import AddFlow
from neuromap_pyg.transforms.add_hits import AddHITS
from neuromap_pyg.transforms.add_pagerank import AddPageRank
from neuromap_pyg.transforms.add_similar_edges import AddSimilarEdges
from neuromap_pyg.transforms.centrality_lifting import CentralityLifting
from neuromap_pyg.transforms.filter_edges_by_similarity import FilterEdgesBySimilarity
from neuromap_pyg.transforms.lifted_data import LiftedData
from neuromap_pyg.transforms.nearest_neighbor_graph import NearestNeighborGraph

__all__ = [
    "AddCentrality",
    "AddCommunityHierarchy",
    "AddEdgeSimilarity",
    "AddFlow",
    "AddHITS",
    "AddPageRank",
    "AddSimilarEdges",
    "CentralityLifting",
    "FilterEdgesBySimilarity",
    "LiftedData",
    "NearestNeighborGraph",
]
