"""Finds a rule's pattern in a program through PDL, and puts the replacement in its place."""
