"""Layers and encoders."""
