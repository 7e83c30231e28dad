"""The passes, in the order that takes a program to the LLVM dialect. Nothing else lists them."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from mlir import ir

from oarlock_dialect.lanes import saturating_casts
from oarlock_transforms.cpu.emit_kernels import emit_cpu_kernels
from oarlock_transforms.fusion.relayout import transpose_operands
from oarlock_transforms.fusion.splitting import split_reductions
from oarlock_transforms.gpu.element_loops import offload_element_loops
from oarlock_transforms.gpu.emit_kernels import emit_gpu_kernels, place_on_gpu
from oarlock_transforms.gpu.interface import serialise_device_code
from oarlock_transforms.gpu.lower_host import lower_gpu_host
from oarlock_transforms.gpu.scalars import offload_scalars
from oarlock_transforms.gpu.to_ptx import convert_to_nvvm
from oarlock_transforms.host.lower_host import lower_host
from oarlock_transforms.host.plan_buffers import plan_buffers
from oarlock_transforms.levels import Level, set_level
from oarlock_transforms.loops.counted_loops import peel_loops, strip_mine_loops, unroll_short_loops
from oarlock_transforms.loops.counters import remove_counter_checks
from oarlock_transforms.loops.heap_checks import remove_heap_checks
from oarlock_transforms.loops.heap_loops import peel_heap_loops
from oarlock_transforms.loops.hoist_checks import hoist_checks
from oarlock_transforms.loops.parallel_loops import parallelise_loops
from oarlock_transforms.loops.recursion import peel_base_cases, unroll_recursion
from oarlock_transforms.loops.search_loops import version_search_loops
from oarlock_transforms.loops.select_branches import select_branches
from oarlock_transforms.loops.wavefronts import form_wavefronts
from oarlock_transforms.lowering.expand_scalars import expand_scalars
from oarlock_transforms.lowering.form_kernels import form_kernels
from oarlock_transforms.native.core.to_llvm import convert_to_llvm
from oarlock_transforms.program.check_types import check_types
from oarlock_transforms.program.inline_calls import inline_all_calls, inline_calls
from oarlock_transforms.program.inline_composites import inline_composites
from oarlock_transforms.program.merge_duplicates import merge_duplicates
from oarlock_transforms.program.promote_references import promote_references
from oarlock_transforms.program.remove_dead_code import remove_dead_code
from oarlock_transforms.target import Target


@dataclass(frozen=True)
class Pass:
    """Valid MLIR in, valid MLIR out."""

    function: Callable[..., object]
    takes: Level
    gives: Level | None = None
    """The module's level afterwards, if the pass lowers it."""
    takes_target: bool = False
    needs_expansion: bool = False
    """Whether `expand-scalars` must run first. It then does, so that a user's list of passes may leave it out."""

    @property
    def name(self) -> str:
        return self.function.__name__.replace("_", "-")

    @property
    def summary(self) -> str:
        return (self.function.__doc__ or "").splitlines()[0]

    def run(self, module: ir.Module, target: Target) -> None:
        with saturating_casts(target.saturates_casts):
            if self.needs_expansion:
                expand_scalars(module)
            self.function(module, *[target] * self.takes_target)
        if self.gives:
            set_level(module, self.gives)


CHECK_TYPES = Pass(check_types, Level.PROGRAM)
"""For a program from a file. The front end's builder makes the same checks, so no pipeline repeats them."""

_TO_KERNELS = (
    Pass(inline_composites, Level.PROGRAM),
    Pass(promote_references, Level.PROGRAM),
    Pass(merge_duplicates, Level.PROGRAM),
    Pass(remove_dead_code, Level.PROGRAM),
    Pass(form_kernels, Level.PROGRAM, Level.KERNELS),
    Pass(remove_counter_checks, Level.KERNELS),
)
_PLAN_BUFFERS = Pass(plan_buffers, Level.KERNELS, needs_expansion=True)
_TO_LLVM = Pass(convert_to_llvm, Level.NATIVE, Level.LLVM)

_CPU = (
    *_TO_KERNELS,
    Pass(remove_heap_checks, Level.KERNELS),
    Pass(transpose_operands, Level.KERNELS),
    Pass(split_reductions, Level.KERNELS),
    Pass(form_wavefronts, Level.KERNELS),
    Pass(version_search_loops, Level.KERNELS),
    Pass(hoist_checks, Level.KERNELS),
    Pass(select_branches, Level.KERNELS),
    Pass(expand_scalars, Level.KERNELS),
    Pass(unroll_short_loops, Level.KERNELS),
    Pass(peel_loops, Level.KERNELS),
    Pass(strip_mine_loops, Level.KERNELS),
    Pass(peel_heap_loops, Level.KERNELS),
    Pass(peel_base_cases, Level.KERNELS, needs_expansion=True),
    Pass(unroll_recursion, Level.KERNELS, needs_expansion=True),
    _PLAN_BUFFERS,
    Pass(emit_cpu_kernels, Level.KERNELS, Level.LOOPS, takes_target=True, needs_expansion=True),
    Pass(lower_host, Level.LOOPS, Level.NATIVE),
    _TO_LLVM,
)
_GPU = (
    Pass(place_on_gpu, Level.PROGRAM),
    *_TO_KERNELS,
    Pass(parallelise_loops, Level.KERNELS),
    Pass(hoist_checks, Level.KERNELS),
    Pass(select_branches, Level.KERNELS),
    Pass(expand_scalars, Level.KERNELS),
    Pass(strip_mine_loops, Level.KERNELS),
    Pass(offload_element_loops, Level.KERNELS, needs_expansion=True),
    Pass(offload_scalars, Level.KERNELS, needs_expansion=True),
    _PLAN_BUFFERS,
    Pass(emit_gpu_kernels, Level.KERNELS, Level.LOOPS, needs_expansion=True),
    Pass(lower_gpu_host, Level.LOOPS, Level.NATIVE),
    Pass(convert_to_nvvm, Level.NATIVE),
    Pass(serialise_device_code, Level.NATIVE),
    _TO_LLVM,
)


def pipeline(rewrites: Callable[[ir.Module], object], on_gpu: bool = False) -> tuple[Pass, ...]:
    """Every pass that a compilation runs.

    The built-in `rewrites` are an argument because the front end traces their patterns, and it imports this package.
    """
    inlining = Pass(inline_all_calls if on_gpu else inline_calls, Level.PROGRAM)
    return (inlining, Pass(rewrites, Level.PROGRAM), *(_GPU if on_gpu else _CPU))
