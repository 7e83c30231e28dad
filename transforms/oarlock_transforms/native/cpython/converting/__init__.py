"""Converts Python objects to the heap as a call begins, and back as it ends."""
