# @package _global_
defaults:
  - pooling
  - _self_

datasets: [ogbg_molhiv]
methods: [pool_none, pool_hierarchy, pool_messages, pool_map_equation, pool_topk, pool_mincut]
seeds: 5
method:
  training:
    epochs: 20
    trial_epochs: 2
    batch_size: 256
