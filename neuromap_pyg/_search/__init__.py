"""The map equation minimised by discrete moves. `estimator` is the way in."""
