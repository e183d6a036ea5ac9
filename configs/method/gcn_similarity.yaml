defaults:
  - gcn
  - _self_

edge_scores: edge_jaccard
transform:
  _target_: neuromap_pyg.transforms.AddEdgeSimilarity
  metric: jaccard
