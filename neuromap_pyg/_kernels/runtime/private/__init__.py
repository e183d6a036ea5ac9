"""All that leans on the internals of torch, Numba or NumPy.

Each file is worth a tenth or more of a whole user call, and `tests/kernels/test_private.py` fails
if its library changes.
"""
