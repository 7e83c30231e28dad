"""A function's source and syntax tree, and the analyses of that tree. Nothing here emits an op."""
