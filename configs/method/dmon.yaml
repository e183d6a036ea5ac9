_target_: neuromap_pyg.clustering.DMoN
max_clusters: num_classes
encoder: gcn
