"""Edits of a given partition, priced in bits: to follow a changed graph, or to meet limits."""
