# @package _global_
datasets: [cora, citeseer, cora_ml, photo, cs]
methods:
  - neuromap
  - map_equation_search
  - infomap
  - louvain
  - leiden
  - label_propagation
  - neuromap_known_k
  - ncut
  - nmfr
  - kmeans_spectral
  - kmeans_svd
  - kmeans_ssgc
seeds: 5
report:
  title: Real graphs with features
