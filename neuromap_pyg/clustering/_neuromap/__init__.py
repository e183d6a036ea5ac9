"""Neuromap. `estimator` runs a fit from start to end."""
