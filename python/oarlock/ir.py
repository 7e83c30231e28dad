"""Programs as MLIR, and rewrite passes written in Python. docs/passes.md is the guide."""

from oarlock.jit.program import Program
from oarlock.rewrite.errors import RewriteError
from oarlock.rewrite.passes import RegisterPass, RewritePass, get_pass, load_passes
from oarlock.rewrite.patterns.expressions import derive
from oarlock.rewrite.patterns.pass_desc import PassDesc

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
