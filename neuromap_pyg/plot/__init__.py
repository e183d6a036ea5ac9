"""Pictures of communities, scores and hyperedges.

Each function takes a graph in any form that a clusterer takes, and draws on `ax` or on a new
figure. Up to 300 nodes are placed by springs, and more in a disc for each community, unless `pos`
places them. Of more than 20,000 edges a sample is drawn. Values [N] are in the order of the nodes,
or a dictionary by node.
"""

from neuromap_pyg.plot._communities import plot_communities, plot_memberships
from neuromap_pyg.plot._hyperedges import plot_hyperedges
from neuromap_pyg.plot._scores import plot_edge_scores, plot_node_scores
from neuromap_pyg.plot._sweep import plot_sweep

__all__ = [
    "plot_communities",
    "plot_edge_scores",
    "plot_hyperedges",
    "plot_memberships",
    "plot_node_scores",
    "plot_sweep",
]
