"""Draws a program as SVG: its fused kernels, the loops and branches around them, and what flows between."""

from __future__ import annotations

from mlir import ir

from oarlock.drawing.graph import Graph
from oarlock.drawing.picture import picture
from oarlock.runtime.signatures import Signature


def svg(fused: ir.Module, signature: Signature) -> str:
    """`fused` is the signature's program once its kernels are formed."""
    return picture(Graph(fused).whole(signature))
