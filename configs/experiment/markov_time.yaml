# @package _global_
# A resolution sweep: longer Markov times give fewer, larger clusters.
datasets: [lfr]
methods:
  - {use: neuromap, grid: {markov_time: [0.25, 0.5, 1, 2, 4, 8, 16]}}
  - {use: map_equation_search, grid: {markov_time: [0.25, 0.5, 1, 2, 4, 8, 16]}}
pictures: false
report:
  title: Resolution sweep
  curves:
    x: markov_time
    y: [num_clusters, codelength, ami]
    log: true
