# @package _global_
datasets: [mutag, proteins, imdb_binary, ogbg_molbace]
methods: [pool_none, pool_hierarchy, pool_messages, pool_map_equation, pool_topk, pool_diffpool, pool_mincut, pool_dmon]
seeds: 10  # on the TU sets, each seed tests on one of ten fixed folds
report:
  title: Graph classification
