"""Neuromap. `estimator` runs a fit, and its default passes through these files in turn:

`candidates` fits on the features, the links or both. `feature_map` and `embedding` turn features
into rows, which `head` assigns to clusters and `cluster_count` trains. `refinement` and
`memberships` finish a fit from links alone. `predictors` and `model_file` keep the result.
"""
