"""A program, or the support library, to object code."""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import Any

from mlir import ir

from oarlock_transforms.analysis.aliasing import DISJOINT
from oarlock_transforms.functions import ON_GPU, name_of, programs
from oarlock_transforms.gpu.interface import take_device_code
from oarlock_transforms.host.lower_host import INTERFACE
from oarlock_transforms.lowering.form_kernels import READ_ONLY, STRIDED
from oarlock_transforms.native import support
from oarlock_transforms.native.core.to_llvm import convert_to_llvm, object_code
from oarlock_transforms.pipeline import GPU_PIPELINE, PIPELINE
from oarlock_transforms.target import Target


def lower_program(
    module: ir.Module,
    target: Target,
    strided: Sequence[int] = (),
    read_only: Sequence[int] = (),
    overlapping: bool = False,
    on_gpu: bool = False,
) -> dict[str, Any]:
    """Take a checked module of one program to the LLVM dialect, for arguments of this layout.

    Returns the program's interface, with its `symbol`.
    """
    (function,) = programs(module)
    function.attributes[STRIDED] = ir.DenseI64ArrayAttr.get(list(strided))
    function.attributes[READ_ONLY] = ir.DenseI64ArrayAttr.get(list(read_only))
    if not overlapping:
        function.attributes[DISJOINT] = ir.UnitAttr.get()
    elif DISJOINT in function.attributes:
        del function.attributes[DISJOINT]
    if on_gpu:
        function.attributes[ON_GPU] = ir.UnitAttr.get()
    for step in GPU_PIPELINE[1:] if on_gpu else PIPELINE[1:-1]:
        step.run(module, target)
    (function,) = (function for function in programs(module) if INTERFACE in function.attributes)
    interface = json.loads(function.attributes[INTERFACE].value)
    if on_gpu:
        interface |= take_device_code(module)
    interface["symbol"] = name_of(function)
    convert_to_llvm(module)
    return interface


def compile_library(target: Target) -> tuple[bytes, list[str]]:
    """The object code of the support library, and the symbols that it exports."""
    module = support.library(target)
    exported = list(map(name_of, programs(module)))
    convert_to_llvm(module)
    return object_code(module, target), exported
