"""The mode that drops uncompilable statements into the programs of either grammar."""
