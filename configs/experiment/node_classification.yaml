# @package _global_
datasets: [cora, citeseer]
methods: [gcn, gcn_centrality, gcn_similarity, gcn_codelength, hypergraph]
seeds: 10
report:
  title: Node classification
