"""The `place-on-gpu` and `emit-gpu-kernels` passes."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Sequence
from typing import Any

from mlir import ir
from mlir.dialects import gpu

from oarlock_dialect.builder import definition
from oarlock_dialect.lanes import Lanes, machine_type
from oarlock_dialect.locations import from_location
from oarlock_dialect.ops import heap, lowered
from oarlock_dialect.regions import operations, walk
from oarlock_dialect.schema import Unsupported
from oarlock_dialect.types import INT64, Buffer, type_of
from oarlock_transforms.functions import ON_GPU, body_of, kernels, launcher_name, name_of, programs
from oarlock_transforms.gpu.device_code.c_library import replace_library_calls
from oarlock_transforms.gpu.device_code.device import DeviceFunction
from oarlock_transforms.gpu.driver_calls import DriverCalls
from oarlock_transforms.gpu.launcher import Launcher
from oarlock_transforms.gpu.outlining import SERIAL
from oarlock_transforms.gpu.work import Work
from oarlock_transforms.kernel_ir.kernel import read_kernel
from oarlock_transforms.native.core.builder import Pointer, Unit, finish, pointer_type
from oarlock_transforms.native.core.frame import Frame

NewFunction = Callable[[int], tuple[DeviceFunction, int]]


def place_on_gpu(module: ir.Module) -> None:
    """Mark each program as one for the GPU, so that later passes choose the forms that suit it."""
    for function in programs(module):
        _refuse_heap(function)
        function.attributes[ON_GPU] = ir.UnitAttr.get()


def _refuse_heap(function: ir.Operation) -> None:
    for operation in walk(function):
        if isinstance(definition(operation), heap.HeapOp):
            raise Unsupported(
                "the GPU cannot hold objects or containers whose structure is known only at run time",
                "keep the data in arrays, or run the function on the CPU",
                from_location(operation.location),
            )


def emit_gpu_kernels(module: ir.Module) -> None:
    """Give each kernel its `gpu.func`s, and a host function that launches them and returns a status.

    The launchers find the `gpu.func`s by their order in the one `gpu.module`.
    """
    holder = gpu.GPUModuleOp("device", ip=ir.InsertionPoint(module.body)).operation
    holder.regions[0].blocks.append()
    calls, numbers = DriverCalls(Unit(module)), itertools.count()

    def new_function(name: str, threads: int) -> tuple[DeviceFunction, int]:
        number = next(numbers)
        return DeviceFunction(holder, f"{name}_launch_{number}", threads), number

    for kernel in kernels(module):
        given = [type_of(argument) for argument in body_of(kernel).arguments]
        types = [pointer_type() if isinstance(x, Buffer) else machine_type(x.dtype) for x in given]
        name, emit = name_of(kernel), _emit_serial if SERIAL in kernel.attributes else _emit_fused
        with (
            kernel.location,
            calls.unit.define(launcher_name(name), [machine_type(INT64), *types], inline=False) as values,
        ):
            arguments = [
                (Pointer if isinstance(x, Buffer) else Lanes)(value, x.dtype)
                for value, x in zip(values[1:], given, strict=True)
            ]
            emit(
                kernel,
                calls,
                Frame(Lanes(values[0], INT64)),
                arguments,
                functools.partial(new_function, name),
            )
            finish()
    replace_library_calls(holder)


def _emit_fused(
    source: ir.Operation,
    calls: DriverCalls,
    frame: Frame,
    arguments: Sequence[Any],
    new_function: NewFunction,
) -> None:
    kernel, parameters = read_kernel(source)
    launcher = Launcher(calls, frame, dict(zip(parameters, arguments, strict=True)), new_function)
    with launcher.scope():
        launcher.run(Work.of(kernel))


def _emit_serial(
    source: ir.Operation,
    calls: DriverCalls,
    frame: Frame,
    arguments: Sequence[Any],
    new_function: NewFunction,
) -> None:
    (function, number), here = new_function(1), ir.InsertionPoint.current.block
    buffers: dict[ir.Value, Pointer] = {}
    with function.body():
        for parameter, argument in zip(body_of(source).arguments, arguments, strict=True):
            received = function.receive(argument, here)
            if isinstance(received, Pointer):
                buffers[parameter] = received
            else:
                parameter.replace_all_uses_with(received.value)
        for step in operations(body_of(source))[:-1]:
            ir.InsertionPoint.current.block.append(step)
            for operation in walk(step):
                _lower_access(operation, buffers)
    calls.launch(frame, number, 1, 1, function.arguments)


def _lower_access(operation: ir.Operation, buffers: dict[ir.Value, Pointer]) -> None:
    if (op := definition(operation)) in (None, lowered.exit_):
        return
    buffer, *others = operation.operands
    with ir.InsertionPoint(operation), operation.location:
        start = buffers[buffer]
        if op is lowered.store:
            start[Lanes(others[0], INT64)] = Lanes(others[1], start.dtype)
        else:
            result = start.address if op is lowered.address else start[Lanes(others[0], INT64)]
            operation.result.replace_all_uses_with(result.value)
    operation.erase()
