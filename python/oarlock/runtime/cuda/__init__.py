"""Runs compiled programs on an NVIDIA GPU, with nothing installed but its driver."""
