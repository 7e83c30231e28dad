"""The parts of the native runtime that need no interpreter."""
