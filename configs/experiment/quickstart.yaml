# @package _global_
datasets: [karate, lfr]
methods: [neuromap, louvain, infomap, ncut]
report:
  title: Communities
