# The paper's setting for graphs without features. It needs N × N memory.
defaults:
  - neuromap_paper
  - _self_

max_clusters: num_nodes
encoder:
  hidden_channels: num_nodes
  features: adjacency
