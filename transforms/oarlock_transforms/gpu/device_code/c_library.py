"""The ops of complex numbers that call the C library, which a GPU does not have."""

from __future__ import annotations

import math

from mlir import ir

from oarlock_dialect.lanes import Lanes, select
from oarlock_dialect.locations import from_location
from oarlock_dialect.regions import walk
from oarlock_dialect.schema import OPS, Unsupported
from oarlock_dialect.types import FLOAT64


def replace_library_calls(device: ir.Operation) -> None:
    for call in [operation for operation in walk(device) if operation.name == "llvm.call"]:
        if (name := call.attributes["callee"].value) != "cexp":
            raise Unsupported(
                f"`{name[1:]}` of complex numbers has no GPU lowering",
                'compile the function without `device="cuda"`',
                from_location(call.location),
            )
        with ir.InsertionPoint(call), call.location:
            parts = _extreme_exp(*(Lanes(part, FLOAT64) for part in call.operands))
        for extraction in [use.owner.operation for use in call.result.uses]:
            extraction.result.replace_all_uses_with(parts[extraction.attributes["position"][0]].value)
            extraction.erase()
        call.erase()


def _extreme_exp(a: Lanes, b: Lanes) -> tuple[Lanes, Lanes]:
    """`exp(a + bj)` with C's special values. The op has code of its own for the usual range."""
    exp, cos, sin = (OPS[name].lower for name in ("exp", "cos", "sin"))  # type: ignore[attr-defined]
    root = exp(a * 0.5)  # `exp(a)` may overflow where the result does not.
    real, imaginary = root * cos(b) * root, select(b.eq(0), b, root * sin(b) * root)
    has_no_angle = abs(a).eq(math.inf) & ~(abs(b) < math.inf)
    return select(has_no_angle, root, real), select(has_no_angle, root - root, imaginary)
