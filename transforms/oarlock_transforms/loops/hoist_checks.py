"""The `hoist-checks` pass."""

from __future__ import annotations

from mlir import ir

from oarlock_dialect.regions import walk
from oarlock_transforms.analysis.loop_nests import LoopNest
from oarlock_transforms.analysis.ranges import CheckRanges
from oarlock_transforms.functions import host_functions
from oarlock_transforms.kernel_ir.emitter import Emitter
from oarlock_transforms.loops.versioning import copy_without, is_tight, replace_unless


def hoist_checks(module: ir.Module) -> None:
    """Test a tight loop's checks once, before it, which leaves a body that LLVM can vectorise.

    If the test fails, the loop runs with all its checks, so that an error comes in the right iteration.
    """
    for function in host_functions(module):
        for loop in list(filter(is_tight, walk(function))):
            _hoist(loop)


def _hoist(loop: ir.Operation) -> None:
    checks = CheckRanges(LoopNest(loop))
    if checks.hoistable and not checks.may_fail.known:
        with ir.InsertionPoint(loop), loop.location:
            replace_unless(
                Emitter(loop.block),
                loop,
                checks.may_fail,
                lambda: list(copy_without(checks.nest, checks.hoistable).results),
            )
