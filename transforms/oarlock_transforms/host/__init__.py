"""Passes on the code between kernels, for every target."""
