_target_: neuromap_pyg.experiments.graph_models.PoolingClassifier
task: graph_classification
pooling: none
training:
  epochs: 100
  patience: 20
  learning_rate: 0.002
  batch_size: 64
  select_by: loss
