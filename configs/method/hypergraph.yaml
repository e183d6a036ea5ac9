defaults:
  - gcn
  - _self_

_target_: neuromap_pyg.experiments.node_models.HypergraphNetwork
transform:
  _target_: neuromap_pyg.transforms.CentralityLifting
  ratio: 0.05
  num_nearest: 2
  influence: true
