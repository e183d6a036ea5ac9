# @package _global_
datasets: [dd, reddit_binary, nci1]
methods: [pool_none, pool_hierarchy, pool_messages, pool_map_equation, pool_topk]
seeds: 10  # each tests on one of ten fixed folds
method:
  channels: 32
  max_clusters: 32
  training:
    epochs: 12
    learning_rate: [0.003, 0.01]
    trial_epochs: 2
    cosine_decay: true
    batch_size: 32
report:
  title: Pooling
