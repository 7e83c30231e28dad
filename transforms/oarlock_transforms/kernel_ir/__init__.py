"""Scalar expressions and fused kernels, as fusion makes them and each back end reads them."""
