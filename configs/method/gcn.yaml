_target_: neuromap_pyg.experiments.node_models.GCN
task: node_classification
training:
  epochs: 300
  patience: 100
  learning_rate: 0.01
  weight_decay: 0.0005
