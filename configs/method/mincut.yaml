_target_: neuromap_pyg.clustering.MinCut
max_clusters: num_classes
encoder: gcn
