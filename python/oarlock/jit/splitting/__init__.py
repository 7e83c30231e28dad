"""Runs a function that cannot be compiled whole. The interpreter runs its skeleton, and the rest is native pieces."""
