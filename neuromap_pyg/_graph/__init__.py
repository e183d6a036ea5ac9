"""Users' graphs and features, checked and in the form that kernels read."""
