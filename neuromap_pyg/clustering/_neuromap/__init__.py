"""Neuromap. `estimator` runs a fit; its default makes `candidates` and lets `select` keep one.

`link_candidates` come from the search, whose modules `scales` merges beyond `chance`. The others
come from a `head` on an `embedding`, which `cluster_count` trains. All are tuned by `constants`.
"""
