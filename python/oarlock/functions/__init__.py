"""PaddlePaddle's functions on tensors and arrays. Each is plain NumPy, run eagerly or compiled from source."""
