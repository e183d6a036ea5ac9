"""Flow, the map equation, centrality and similarity as functions on tensors."""
