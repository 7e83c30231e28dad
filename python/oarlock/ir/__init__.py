"""Programs as MLIR, and rewrite passes written in Python. docs/passes.md is the guide."""

from oarlock.ir import algebra  # noqa: F401  (registers the compiler's own passes)
from oarlock.ir.errors import RewriteError
from oarlock.ir.expressions import derive
from oarlock.ir.pass_desc import PassDesc
from oarlock.ir.passes import RegisterPass, RewritePass, get_pass, load_passes
from oarlock.ir.program import Program

__all__ = [
    "PassDesc",
    "Program",
    "RegisterPass",
    "RewriteError",
    "RewritePass",
    "derive",
    "get_pass",
    "load_passes",
]
