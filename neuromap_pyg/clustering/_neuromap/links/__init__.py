"""Candidates from the links alone, and the choice of their scale."""
