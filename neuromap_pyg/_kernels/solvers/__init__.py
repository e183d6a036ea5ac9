"""Linear systems and eigenvectors of sparse matrices."""
