# @package _global_
datasets: [dd, reddit_binary, nci1]
methods: [pool_none, pool_hierarchy, pool_messages, pool_map_equation, pool_topk]
seeds: 10  # each tests on one of ten fixed folds
method:
  max_clusters: 32
  training:
    epochs: 30
    learning_rate: [0.002, 0.01]
    trial_epochs: 3
    cosine_decay: true
    batch_size: 64
report:
  title: Pooling
