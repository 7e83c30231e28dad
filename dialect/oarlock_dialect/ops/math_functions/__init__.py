"""Elementwise ops whose element code is a numerical method, by family."""
