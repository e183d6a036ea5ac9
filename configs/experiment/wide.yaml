# @package _global_
# Neuromap and its peers on every labelled graph of a folder.
folder: ???  # holds a NAME.npz for each graph
# _k: methods are given the number of classes
settings: [links, links_k, features, features_k, points, points_k, typed, typed_k]
max_nodes: 100000  # larger graphs are left out; null for no limit
max_classes: 100  # graphs with more are left out of the _k settings
compare:
  links:
    - neuromap
    - leiden
    - {use: infomap, trials: 1}
    - {use: infomap, trials: 1, two_level: false, alias: infomap_top_level}
  links_k: [neuromap_known_k, ncut, kmeans_spectral]
  features: [neuromap, leiden, leiden_feature_knn]
  features_k: [neuromap_known_k, ncut, kmeans_features, kmeans_ssgc]
  points: [neuromap, leiden, {use: infomap, trials: 1}, leiden_feature_knn]
  points_k: [neuromap_known_k, ncut, kmeans_features]
  typed: [neuromap, leiden, {use: infomap, trials: 1}]
  typed_k: [neuromap_known_k, ncut]
pictures: false
report:
  title: Neuromap and its peers
