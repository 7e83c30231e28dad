"""Evaluates the syntax of a function, and the calls that it makes."""
