_target_: neuromap_pyg.clustering.Leiden
