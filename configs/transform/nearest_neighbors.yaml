_target_: neuromap_pyg.transforms.NearestNeighborGraph
k: 15
