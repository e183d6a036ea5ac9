# @package _global_
datasets: [ogbn_arxiv, ogbn_products]
methods: [neuromap, neuromap_known_k, map_equation_search, infomap, louvain, kmeans_ssgc]
seeds: 3
time_limit: 3600
report:
  title: Open Graph Benchmark
