"""Scores of a partition: against known classes, and against the graph.

Labels are tensors, arrays or lists [N] in the order of the nodes (for NetworkX, of `graph.nodes`),
or dictionaries by node. Nodes labelled −1, NaN or None are unlabelled: they are left out, with
their links. Every score is a Python float.
"""

from neuromap_pyg.metrics._agreement import accuracy, ami, ari, nmi
from neuromap_pyg.metrics._graph_scores import codelength, conductance, evaluate, modularity
from neuromap_pyg.metrics._overlap import overlapping_nmi

__all__ = [
    "accuracy",
    "ami",
    "ari",
    "codelength",
    "conductance",
    "evaluate",
    "modularity",
    "nmi",
    "overlapping_nmi",
]
