"""How each family of ops is lowered to kernels and host code."""
