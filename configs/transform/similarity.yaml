_target_: neuromap_pyg.transforms.AddEdgeSimilarity
metric: jaccard
attr_name: edge_weight  # the scores become the weights that methods see
