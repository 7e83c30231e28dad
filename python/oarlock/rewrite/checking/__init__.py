"""Checks in NumPy that a replacement computes what its pattern does."""
