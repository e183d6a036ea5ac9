_target_: neuromap_pyg.clustering.Louvain
