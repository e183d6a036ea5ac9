_target_: neuromap_pyg.clustering.Neuromap
num_clusters: num_classes
encoder: auto
