# @package _global_
defaults:
  - pooling
  - _self_

datasets: [ogbg_molhiv]
methods: [pool_none, pool_hierarchy, pool_messages, pool_map_equation, pool_topk, pool_mincut]
seeds: 3
method:
  training:
    epochs: 6
    trial_epochs: 1
    batch_size: 128
