_target_: neuromap_pyg.clustering.Neuromap
num_clusters: null  # a number, or num_classes for the true one
encoder: auto
