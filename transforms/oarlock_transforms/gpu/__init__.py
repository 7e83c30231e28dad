"""Fused kernels to PTX for NVIDIA GPUs, and the host code that launches them."""
