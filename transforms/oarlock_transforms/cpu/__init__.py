"""The CPU back end: turns each kernel into vector loops, and divides those between threads."""
