_target_: neuromap_pyg.transforms.AddPageRank
attr_name: null  # appended to the features
scale: log
