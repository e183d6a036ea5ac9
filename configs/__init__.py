"""Hydra configs of the `neuromap-pyg` command."""
