"""How Python's values are modelled while a function is traced, and which objects and functions have a model."""
