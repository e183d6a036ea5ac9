_target_: neuromap_pyg.transforms.CentralityLifting
ratio: 0.05
num_nearest: 2
centrality: pagerank
influence: false
