_target_: neuromap_pyg.transforms.FilterEdgesBySimilarity
metric: jaccard
threshold: 0.01
