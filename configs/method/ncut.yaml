_target_: neuromap_pyg.clustering.Ncut
num_clusters: num_classes
