"""Passes on the loops and branches of a lowered program."""
