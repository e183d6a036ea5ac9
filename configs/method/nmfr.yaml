_target_: neuromap_pyg.clustering.NMFR
num_clusters: num_classes
