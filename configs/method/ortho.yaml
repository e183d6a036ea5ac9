_target_: neuromap_pyg.clustering.Ortho
max_clusters: num_classes
encoder: gcn
