"""Layers and encoders."""

from neuromap_pyg.nn.assignment_head import AssignmentHead
from neuromap_pyg.nn.community_pooling import CommunityPooling, PooledGraph
from neuromap_pyg.nn.encoders import Encoder
from neuromap_pyg.nn.hierarchy_conv import HierarchyConv
from neuromap_pyg.nn.hierarchy_pooling import CoarseGraph, HierarchyPooling
from neuromap_pyg.nn.map_equation_loss import MapEquationLoss
from neuromap_pyg.nn.map_equation_pooling import MapEquationPooling, Pooled, dense_map_equation_pool
from neuromap_pyg.nn.weighted_hypergraph_conv import WeightedHypergraphConv

__all__ = [
    "AssignmentHead",
    "CoarseGraph",
    "CommunityPooling",
    "Encoder",
    "HierarchyConv",
    "HierarchyPooling",
    "MapEquationLoss",
    "MapEquationPooling",
    "Pooled",
    "PooledGraph",
    "WeightedHypergraphConv",
    "dense_map_equation_pool",
]
