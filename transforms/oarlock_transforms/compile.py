"""What goes into the pipeline and comes out of it: a layout, an interface, and the support library."""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import Any

from mlir import ir

from oarlock_dialect.regions import operations
from oarlock_transforms.analysis.aliasing import DISJOINT
from oarlock_transforms.functions import name_of, programs
from oarlock_transforms.host.lower_host import INTERFACE
from oarlock_transforms.lowering.form_kernels import READ_ONLY, STRIDED, UNALIGNED
from oarlock_transforms.native import support
from oarlock_transforms.native.core.to_llvm import convert_to_llvm, object_code
from oarlock_transforms.target import Target


def assume_layout(
    function: ir.Operation,
    strided: Sequence[int],
    read_only: Sequence[int],
    overlapping: bool,
    unaligned: Sequence[int] = (),
) -> None:
    """Let the passes rely on what the caller has tested of the arguments."""
    function.attributes[STRIDED] = ir.DenseI64ArrayAttr.get(list(strided))
    function.attributes[READ_ONLY] = ir.DenseI64ArrayAttr.get(list(read_only))
    if unaligned:
        function.attributes[UNALIGNED] = ir.DenseI64ArrayAttr.get(list(unaligned))
    if not overlapping:
        function.attributes[DISJOINT] = ir.UnitAttr.get()
    elif DISJOINT in function.attributes:
        del function.attributes[DISJOINT]


def interface_of(module: ir.Module) -> dict[str, Any]:
    """How the runtime calls the one program of a module that the pipeline has lowered."""
    (function,) = (x for x in operations(module.body) if INTERFACE in x.attributes)
    return json.loads(function.attributes[INTERFACE].value) | {"symbol": name_of(function)}


def compile_library(target: Target) -> tuple[bytes, list[str]]:
    """The object code of the support library, and the symbols that it exports."""
    module = support.library(target)
    exported = list(map(name_of, programs(module)))
    convert_to_llvm(module)
    return object_code(module, target), exported
