"""Plain NumPy programs of the kinds that people bring. Oarlock compiles them as they stand."""

from programs import calls, dense, fused, loops, updates
from programs.cases import CASES, Case

__all__ = ["CASES", "Case", "calls", "dense", "fused", "loops", "updates"]
