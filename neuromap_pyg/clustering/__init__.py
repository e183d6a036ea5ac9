"""Neuromap and the baselines, under one contract."""
