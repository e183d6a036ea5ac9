_target_: neuromap_pyg.clustering.NOCD
max_clusters: num_classes
encoder: gcn
