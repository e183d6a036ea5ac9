_target_: neuromap_pyg.datasets.lfr_graph
num_nodes: 1000
avg_degree: 14
max_degree: 63
mu: 0.3
directed: false
seed: run_seed  # a new graph with each seed
