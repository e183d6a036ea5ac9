_target_: neuromap_pyg.clustering.Neuromap
num_clusters: null  # a number, or num_classes for the true one
encoder: auto
scale:
  memory_budget: null  # bytes; above it, training runs in chunks
  checkpoint: null  # a folder from which a killed fit resumes
