"""The sums over nodes and links that the map equation needs."""
