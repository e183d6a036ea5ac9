_target_: neuromap_pyg.transforms.AddEdgeSimilarity
metric: jaccard
attr_name: edge_weight  # the weights that methods see
reweight: true  # the graph's own times 1 + score, so that no link is cut
