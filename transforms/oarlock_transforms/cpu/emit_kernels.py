"""The `emit-cpu-kernels` pass."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Sequence
from typing import Any

from mlir import ir

from oarlock_dialect.lanes import Lanes, greater, machine_type
from oarlock_dialect.ops import lowered
from oarlock_dialect.types import FLOAT32, INT64, Buffer, real_dtype, type_of, working_dtype
from oarlock_transforms.cpu.elements import Point, weight
from oarlock_transforms.cpu.folds import emit_fold
from oarlock_transforms.cpu.loops import LoopNest
from oarlock_transforms.cpu.native import Pointer, Unit, ceiling, finish, pointer_type, stack, when, word
from oarlock_transforms.cpu.products import ProductNest
from oarlock_transforms.cpu.support.frame import Frame
from oarlock_transforms.cpu.target import Target
from oarlock_transforms.functions import kernels, name_of
from oarlock_transforms.fusion import nodes
from oarlock_transforms.fusion.kernel import Kernel, read_kernel
from oarlock_transforms.fusion.nodes import Node, Poly

PARALLEL_WORK = 200_000
"""Below this many element-instructions, waking other threads costs more than it saves."""

TASK_WORK = 40_000
INLINE_WORK = 512


def launcher_name(kernel_name: str) -> str:
    return f"run_{kernel_name}"


def emit_cpu_kernels(module: ir.Module, target: Target) -> None:
    """Give each kernel a function of vector loops, which takes the call's frame and then its arguments.

    The kernel itself stays behind as a declaration, for `lower-host` to redirect its calls.
    """
    unit = Unit(module)
    for function in kernels(module):
        with function.location:
            kernel, parameters = read_kernel(function)
            _Emitter(unit, target, kernel, parameters).emit(launcher_name(name_of(function)))


class _Emitter:
    def __init__(self, unit: Unit, target: Target, kernel: Kernel, parameters: Sequence[Node]) -> None:
        self.unit, self.target, self.kernel, self.parameters = unit, target, kernel, parameters
        self.is_buffer = [isinstance(type_of(parameter.detail), Buffer) for parameter in parameters]
        graph = kernel.graph()
        product = next((node for node in graph if node.op is lowered.product), None)
        self.nest = LoopNest(kernel) if product is None else ProductNest(kernel, product, unit, target)
        # Index arithmetic does not count: a float32 kernel keeps float32's width.
        moved = [node for node in graph if node.op is lowered.load or node is kernel.value]
        data = [working_dtype(real_dtype(node.dtype)) for node in moved]
        self.lanes = target.lanes(FLOAT32 if FLOAT32 in data else max(data, key=lambda dtype: dtype.itemsize))
        self.work = _work(kernel)

    def _point(self, arguments: Sequence[Any]) -> Point:
        known = ChainMap(dict(zip(self.parameters, arguments, strict=True)))
        return Point(emit_fold, known, self.lanes, self.target.has_masks)

    def emit(self, name: str) -> None:
        pairs = list(zip(self.parameters, self.is_buffer, strict=True))
        types = [pointer_type() if is_buffer else machine_type(node.dtype) for node, is_buffer in pairs]
        known = self.work.known
        serial = not self.kernel.axes or (known is not None and known < PARALLEL_WORK)
        if not serial:
            self._emit_part(f"{name}_part")
        with self.unit.define(
            name, [machine_type(INT64), *types], inline=(known or INLINE_WORK) < INLINE_WORK
        ) as values:
            frame = Frame(Lanes(values[0], INT64))
            given = zip(values[1:], pairs, strict=True)
            arguments = [
                (Pointer if is_buffer else Lanes)(value, node.dtype) for value, (node, is_buffer) in given
            ]
            point = self._point(arguments)
            if (known or INLINE_WORK) >= INLINE_WORK:
                frame.budget -= point.value(self.work.node)
            if serial:
                self.nest.emit(point, word(0), self.nest.tasks(point))
            else:
                self._share(frame, point, f"{name}_part", arguments)
            finish()

    def _emit_part(self, name: str) -> None:
        """The function that runs a range of tasks, with the arguments packed two words apart."""
        with self.unit.define(name, [machine_type(INT64)] * 3, inline=False) as values:
            packed, begin, end = (Lanes(value, INT64) for value in values)
            words = Pointer.at(packed)
            arguments = [
                Pointer.at(words[2 * k], node.dtype) if is_buffer else (words + 2 * k).to(node.dtype).load()
                for k, (node, is_buffer) in enumerate(zip(self.parameters, self.is_buffer, strict=True))
            ]
            self.nest.emit(self._point(arguments), begin, end)
            finish()

    def _share(self, frame: Frame, point: Point, part: str, arguments: Sequence[Any]) -> None:
        words = stack(2 * len(arguments))
        for k, argument in enumerate(arguments):
            value = argument.address if isinstance(argument, Pointer) else argument
            (words + 2 * k).to(value.dtype).store(value)
        work, tasks = point.value(self.work.node), self.nest.tasks(point)
        with when((work < PARALLEL_WORK) & (tasks > 0)):
            self.unit.call(part, words.address, 0, tasks)
        with when(work >= PARALLEL_WORK):
            granule = self.nest.granule(point)
            grain = (
                ceiling(ceiling(word(TASK_WORK), greater(work // greater(tasks, 1), 1)), granule) * granule
            )
            self.unit.call(
                "oar_parallel", frame.address, self.unit.address_of(part), words.address, tasks, grain
            )


def _work(kernel: Kernel) -> Poly:
    """About how many instructions the kernel would take at one element each."""

    def points(axes: Sequence[Node] | frozenset[Node]) -> Poly:
        # A part of a split reduction is at most as long as the bound in its extent.
        return Poly.product(
            Poly.of(axis.operands[0].operands[1]) if axis.extent.axes else axis.extent for axis in axes
        )

    outside_folds = nodes.graph(kernel.value, into=lambda node: not node.bound_axes)
    total = points(kernel.axes) * (
        1 + sum(10 if getattr(x.op, "costly", False) else 1 for x in outside_folds if x.axes)
    )
    for node in kernel.graph():
        if node.bound_axes:
            total += points(node.axes | {*node.bound_axes}) * (
                weight(node.operands[0]) if node.op is lowered.fold else 1
            )
    return total
