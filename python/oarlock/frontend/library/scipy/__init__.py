"""SciPy, which need not be installed: its functions and classes are registered by their dotted names."""
