"""The sparse matrix, and products with it."""
