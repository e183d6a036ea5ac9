# @package _global_
# The neural losses on one encoder and one training loop, each capped at the number of classes.
datasets: [cora, citeseer]
methods:
  - {use: neuromap_paper, alias: neuromap_gcn, max_clusters: num_classes}
  - dmon
  - mincut
  - diffpool
  - ortho
  - nocd
seeds: 5
report:
  title: Neural clustering losses
