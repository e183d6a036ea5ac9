"""Sparse primitives on arrays. Callers check every index before it gets here."""
