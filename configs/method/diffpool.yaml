_target_: neuromap_pyg.clustering.DiffPool
max_clusters: num_classes
encoder: gcn
