_target_: neuromap_pyg.clustering.Infomap
extra: infomap  # left out, with a hint, where this package is not installed
