"""Programs as MLIR, and rewrite passes written in Python."""

from oarlock.ir.program import Program

__all__ = ["Program"]
