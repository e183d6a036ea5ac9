"""Neuromap. `estimator` runs a fit; its default makes `candidates`, and `select` keeps one.

Those from `links` come from the search, whose modules merge while they form groups beyond chance.
`feature_candidates` come from a `head` on an `embedding`, which `cluster_count` trains; a `judge`
scores them. `constants` tunes all of it, and `fitted` holds the result.
"""
