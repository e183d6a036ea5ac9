# @package _global_
datasets:
  - use: lfr
    avg_degree: 20
    max_degree: 100
    grid:
      num_nodes: [1000, 10000, 100000, 1000000]
methods: [neuromap, map_equation_search, infomap, louvain, leiden]
time_limit: 600
pictures: false
report:
  title: Scaling
  curves:
    x: num_nodes
    y: [seconds, peak_memory_mb, ami]
    log: true
