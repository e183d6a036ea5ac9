_target_: neuromap_pyg.clustering.Infomap
extra: infomap  # left out, with a hint, where this package is not installed
trials: 10  # its search is quick, and a single trial can end in a poor optimum
