"""Finds the launches of kernels that reduce, for the passes that replace one launch by several."""

from __future__ import annotations

import functools
from collections.abc import Callable, Hashable, Iterator

from mlir import ir

from oarlock_dialect.regions import walk
from oarlock_transforms.functions import host_functions, kernels, name_of, remove_unused_kernels
from oarlock_transforms.kernel_ir.emitter import KernelEmitter, unused_kernel_number
from oarlock_transforms.kernel_ir.kernel import Kernel, count_axes, read_kernel


def replace_launches(
    module: ir.Module,
    takes_axes: Callable[[int], bool],
    applies_to: Callable[[Kernel], bool],
    launch_instead: Callable[[KernelEmitter, Kernel], None],
) -> None:
    """Replace each call of a kernel that has a fold, if `takes_axes` accepts its rank and `applies_to` the whole."""
    reducing = {
        name_of(x): x
        for x in kernels(module)
        if takes_axes(count_axes(x)) and any(step.name == "oar.fold" for step in walk(x))
    }
    read = functools.cache(lambda name: read_kernel(reducing[name]))
    if not (chosen := {name for name in reducing if applies_to(read(name)[0])}):
        return
    kernel_names, first_number = dict[Hashable, str](), unused_kernel_number(module)
    for call in _calls(module):
        if (name := call.attributes["callee"].value) in chosen:
            kernel, parameters = read(name)
            emitter = KernelEmitter(module, call.block, kernel_names, first_number)
            emitter.scope.computed.update(zip(parameters, call.operands, strict=True))
            with ir.InsertionPoint(call), call.location:
                launch_instead(emitter, kernel)
            call.erase()
    remove_unused_kernels(module)


def _calls(module: ir.Module) -> Iterator[ir.Operation]:
    for function in host_functions(module):
        yield from [step for step in walk(function) if step.name == "func.call"]
