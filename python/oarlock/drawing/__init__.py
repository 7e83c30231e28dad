"""Draws a program as SVG: its fused kernels, the loops and branches around them, and what flows between."""

from __future__ import annotations

from oarlock.drawing.graph import Graph
from oarlock.drawing.picture import picture
from oarlock.jit.backend import fused
from oarlock.runtime import linker
from oarlock.runtime.signatures import Signature
from oarlock_dialect.registration import mlir_session


def svg(signature: Signature) -> str:
    with linker.lock, mlir_session():
        return picture(Graph(fused(signature)).whole(signature))
