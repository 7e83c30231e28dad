"""The CPU back end: vector loops for kernels, the runtime's native half, and machine code."""
