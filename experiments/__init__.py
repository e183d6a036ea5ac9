"""The Hydra application behind the `neuromap-pyg` command."""
