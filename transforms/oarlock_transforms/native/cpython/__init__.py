"""The parts of the native runtime that call CPython and NumPy."""
