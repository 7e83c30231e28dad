"""Passes on a program of tensors and references, before it is lowered."""
