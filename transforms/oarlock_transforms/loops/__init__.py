"""Passes on the loops and branches of a lowered program. Each is optional: the program is right without it."""
