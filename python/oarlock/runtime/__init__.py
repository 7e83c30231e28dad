"""Links and calls compiled programs. It imports MLIR only when there is something to compile."""
