"""Searches around nodes: shared neighbours, two-hop pairs and nearest sources."""
