"""Linear systems and eigenvectors of sparse matrices."""


class ConvergenceError(RuntimeError):
    """An iteration did not reach its tolerance."""
