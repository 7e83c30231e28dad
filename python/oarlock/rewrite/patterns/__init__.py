"""Turns the Python functions of a pass into rules: graphs of ops, with conditions on their attributes."""
