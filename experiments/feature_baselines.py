"""Baselines that cluster the nodes' features and ignore the links."""

from dataclasses import dataclass

import numpy as np
import torch
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.neighbors import kneighbors_graph
from sklearn.preprocessing import normalize
from torch import Tensor
from torch_geometric.data import Data

from neuromap_pyg._graph.features import features_of, to_features
from neuromap_pyg.clustering import Leiden

from .build import NotApplicable


@dataclass
class FeatureKMeans:
    """k-means on the feature directions; the best of `trials` starts."""

    num_clusters: int
    num_components: int = 32
    trials: int = 10
    seed: int = 0

    def fit_predict(self, data: Data) -> np.ndarray:
        points = feature_directions(data, self.num_components, self.seed)
        kmeans = KMeans(self.num_clusters, n_init=self.trials, random_state=self.seed)
        return kmeans.fit_predict(points)


@dataclass
class FeatureLeiden:
    """Leiden on the undirected graph that links each feature direction to its nearest others."""

    num_neighbors: int = 15
    num_components: int = 32
    seed: int = 0

    def fit_predict(self, data: Data) -> Tensor:
        points = feature_directions(data, self.num_components, self.seed)
        nearest = kneighbors_graph(points, min(self.num_neighbors, len(points) - 1))
        return Leiden(seed=self.seed).fit_predict(nearest.maximum(nearest.T))


def feature_directions(data: Data, num_components: int, seed: int) -> np.ndarray:
    """The leading principal components in rows of length 1, after TF-IDF for sparse counts."""
    x = features_of(data, data.num_nodes)
    if x is None:
        raise NotApplicable("it clusters the nodes' features, and the data set has none")
    features = to_features(x.cpu(), torch.float64)
    matrix = features.numpy() if isinstance(features, Tensor) else features.to_scipy()
    if not isinstance(features, Tensor) and matrix.min() >= 0:
        matrix = TfidfTransformer().fit_transform(matrix)
    if min(matrix.shape) > num_components:
        return normalize(PCA(num_components, random_state=seed).fit_transform(matrix))
    # All components are kept, and turning the axes would change no distance.
    points = matrix if isinstance(matrix, np.ndarray) else matrix.toarray()
    return normalize(points - points.mean(axis=0))
