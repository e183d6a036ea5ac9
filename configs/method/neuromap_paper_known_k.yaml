defaults:
  - neuromap_paper
  - _self_

max_clusters: num_classes
encoder:
  hidden_channels: 512
