# @package _global_
# The LFR grid of the Neuromap paper: ten graphs at each point.
datasets:
  - use: lfr
    grid:
      directed: [false, true]
      avg_degree: [7, 14]
      mu: [0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8]
methods: [neuromap, map_equation_search, infomap, louvain, leiden, label_propagation, ncut]
seeds: 10
pictures: false
report:
  title: LFR benchmark
  curves:
    x: mu
    y: [ami, num_clusters, codelength]
