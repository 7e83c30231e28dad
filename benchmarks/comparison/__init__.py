"""The parts of `compare.py`, which times the working tree against a commit."""
