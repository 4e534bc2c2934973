"""Sums over rows: in NumPy, compiled by JAX, and on several threads."""
