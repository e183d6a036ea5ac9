_target_: neuromap_pyg.transforms.AddSimilarEdges
metric: jaccard
top_k: 2
