"""Every pass by name, and the order that takes a program to the LLVM dialect."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from mlir import ir

from oarlock_dialect.lanes import saturating_casts
from oarlock_transforms.cpu.emit_kernels import emit_cpu_kernels
from oarlock_transforms.gpu.element_loops import offload_element_loops
from oarlock_transforms.gpu.emit_kernels import emit_gpu_kernels
from oarlock_transforms.gpu.lower_host import lower_gpu_host
from oarlock_transforms.gpu.scalars import offload_scalars
from oarlock_transforms.gpu.to_ptx import convert_to_nvvm
from oarlock_transforms.host.lower_host import lower_host
from oarlock_transforms.host.plan_buffers import plan_buffers
from oarlock_transforms.lowering.form_kernels import form_kernels
from oarlock_transforms.native.core.to_llvm import convert_to_llvm
from oarlock_transforms.program.check_types import check_types
from oarlock_transforms.program.cleanup import merge_duplicates, remove_dead_code
from oarlock_transforms.program.inline_composites import inline_composites
from oarlock_transforms.program.promote_references import promote_references
from oarlock_transforms.target import Target


@dataclass(frozen=True)
class Pass:
    """Valid MLIR in, valid MLIR out. `level` says which ops it expects: see `PIPELINE`."""

    function: Callable[..., None]
    level: str
    takes_target: bool = False

    @property
    def name(self) -> str:
        return self.function.__name__.replace("_", "-")

    @property
    def summary(self) -> str:
        return (self.function.__doc__ or "").splitlines()[0]

    def run(self, module: ir.Module, target: Target) -> None:
        with saturating_casts(target.saturates_casts):
            self.function(module, *[target] * self.takes_target)


PIPELINE = (
    Pass(check_types, "program"),
    Pass(inline_composites, "program"),
    Pass(promote_references, "program"),
    Pass(merge_duplicates, "program"),
    Pass(remove_dead_code, "program"),
    Pass(form_kernels, "program"),
    Pass(plan_buffers, "kernels"),
    Pass(emit_cpu_kernels, "kernels", takes_target=True),
    Pass(lower_host, "loops"),
    Pass(convert_to_llvm, "native"),
)
GPU_PIPELINE = (
    *(step for step in PIPELINE if step.level == "program"),
    Pass(offload_element_loops, "kernels"),
    Pass(offload_scalars, "kernels"),
    Pass(plan_buffers, "kernels"),
    Pass(emit_gpu_kernels, "kernels"),
    Pass(lower_gpu_host, "loops"),
    Pass(convert_to_nvvm, "native"),
)
"""It leaves a `gpu.module` that is ready for PTX, beside host code that is ready for `convert-to-llvm`."""

PASSES = {step.name: step for step in (*PIPELINE, *GPU_PIPELINE)}
