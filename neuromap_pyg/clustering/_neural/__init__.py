"""Training by gradient descent, for Neuromap and the neural baselines."""
