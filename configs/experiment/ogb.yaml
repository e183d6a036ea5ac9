# @package _global_
datasets: [ogbn_arxiv, ogbn_products]  # ogbn_arxiv_directed keeps the citations' direction
methods: [neuromap, neuromap_known_k, map_equation_search, infomap, louvain, kmeans_ssgc]
seeds: 3
time_limit: 3600
report:
  title: Open Graph Benchmark
