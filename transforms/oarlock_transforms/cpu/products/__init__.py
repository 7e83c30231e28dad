"""Kernels around a matrix product: blocks of register tiles, each followed by the fused epilogue."""

from oarlock_transforms.cpu.products.nest import ProductNest

__all__ = ["ProductNest"]
