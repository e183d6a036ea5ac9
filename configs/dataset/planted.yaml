# A block model with features, of the size of ogbn-arxiv.
_target_: neuromap_pyg.datasets.planted_graph
num_nodes: 169343
num_edges: 1166243
num_clusters: 40
num_features: 128
directed: true
seed: run_seed
