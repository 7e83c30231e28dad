"""An NVIDIA GPU, its memory and the arrays in it, with nothing installed but its driver."""
