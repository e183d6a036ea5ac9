"""Moves of single nodes, on all threads."""
