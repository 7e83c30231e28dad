"""The `emit-cpu-kernels` pass."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Iterable, Sequence
from typing import Any

from mlir import ir

from oarlock_dialect.lanes import Lanes, greater, lesser, machine_type
from oarlock_dialect.ops import lowered
from oarlock_dialect.regions import walk
from oarlock_dialect.types import FLOAT32, INT64, Buffer, real_dtype, type_of, working_dtype
from oarlock_transforms.cpu.elements import Point, element_cost
from oarlock_transforms.cpu.folds import emit_fold
from oarlock_transforms.cpu.loops import LoopNest
from oarlock_transforms.cpu.products import ProductNest
from oarlock_transforms.cpu.sparse_products import emit_sparse_products
from oarlock_transforms.cpu.transposing import TransposingNest, crossing_axis
from oarlock_transforms.functions import host_functions, kernels, launcher_name, name_of
from oarlock_transforms.kernel_ir import nodes
from oarlock_transforms.kernel_ir.kernel import Kernel, read_kernel
from oarlock_transforms.kernel_ir.nodes import Node, Poly
from oarlock_transforms.native.core.builder import Pointer, Unit, finish, pointer_type, stack, when, word
from oarlock_transforms.native.core.frame import Frame
from oarlock_transforms.target import Target

WORK_PER_THREAD = 20_000
"""How many vector instructions a thread must be given to repay the cost of a fork and a join."""

MIN_PARALLEL_SIZE = 4096
"""A cheap kernel with fewer elements stays on one thread, even if its data is in other cores' caches."""

INLINE_WORK = 512
"""A kernel with less work is inlined into its caller, and does not count towards the next poll for signals."""


def emit_cpu_kernels(module: ir.Module, target: Target) -> None:
    """Give each kernel a function of vector loops, which takes the call's frame and then its arguments.

    The kernel itself stays behind as a declaration, for `lower-host` to redirect its calls.
    """
    unit, initialisers = Unit(module), _table_initialisers(module)
    emit_sparse_products(module, unit, target)
    for function in kernels(module):
        with function.location:
            kernel, parameters = read_kernel(function)
            # Filling or copying a table on other cores would leave it in their caches, away from the loop.
            stays_serial = name_of(function) in initialisers and element_cost(kernel.value) <= 1
            _Emitter(unit, target, kernel, parameters).emit(launcher_name(name_of(function)), stays_serial)


def _table_initialisers(module: ir.Module) -> set[str]:
    """The kernels whose every call writes an array that a scalar loop then updates element by element."""
    only_initialises: dict[str, bool] = {}
    for call in (x for function in host_functions(module) for x in walk(function) if x.name == "func.call"):
        stores = (use.owner for output in list(call.operands)[:1] for use in output.uses)
        initialises = any(x.name == "oar.store" and x.operation.block != call.block for x in stores)
        callee = call.attributes["callee"].value
        only_initialises[callee] = only_initialises.get(callee, True) and initialises
    return {name for name, initialises in only_initialises.items() if initialises}


def _nest_for(kernel: Kernel, unit: Unit, target: Target) -> LoopNest | ProductNest | TransposingNest:
    if product := next((node for node in kernel.graph() if node.op is lowered.product), None):
        return ProductNest(kernel, product, unit, target)
    row = crossing_axis(kernel)
    return LoopNest(kernel) if row is None else TransposingNest(kernel, row)


class _Emitter:
    def __init__(self, unit: Unit, target: Target, kernel: Kernel, parameters: Sequence[Node]) -> None:
        self.unit, self.target, self.kernel, self.parameters = unit, target, kernel, parameters
        self.is_buffer = [isinstance(type_of(parameter.detail), Buffer) for parameter in parameters]
        graph = kernel.graph()
        self.nest = _nest_for(kernel, unit, target)
        # Index arithmetic does not count: a float32 kernel keeps float32's width.
        moved = [node for node in graph if node.op is lowered.load or node is kernel.value]
        data = [working_dtype(real_dtype(node.dtype)) for node in moved]
        self.lanes = target.lanes(FLOAT32 if FLOAT32 in data else max(data, key=lambda dtype: dtype.itemsize))
        self.work, self.size = _work(kernel), _size(kernel)
        self.work_per_thread = WORK_PER_THREAD * self.lanes

    def _point(self, arguments: Sequence[Any]) -> Point:
        known = ChainMap(dict(zip(self.parameters, arguments, strict=True)))
        return Point(emit_fold, known, self.lanes, self.target.has_masks)

    def emit(self, name: str, stays_serial: bool) -> None:
        pairs = list(zip(self.parameters, self.is_buffer, strict=True))
        types = [pointer_type() if is_buffer else machine_type(node.dtype) for node, is_buffer in pairs]
        known = self.work.known
        is_small = (
            known is not None
            and known < 2 * self.work_per_thread
            and (self.size.known or 0) < MIN_PARALLEL_SIZE
        )
        serial = not self.kernel.axes or is_small or stays_serial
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
                self._emit_launch(frame, point, f"{name}_part", arguments)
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

    def _emit_launch(self, frame: Frame, point: Point, part: str, arguments: Sequence[Any]) -> None:
        """Decide at run time whether to call `part` on this thread or to hand it to the thread pool."""
        words = stack(2 * len(arguments))
        for k, argument in enumerate(arguments):
            value = argument.address if isinstance(argument, Pointer) else argument
            (words + 2 * k).to(value.dtype).store(value)
        tasks, size = self.nest.tasks(point), point.value(self.size.node)
        useful_threads = point.value(self.work.node) // self.work_per_thread
        with when(useful_threads > 1):
            frame.share_size = size // lesser(useful_threads, self.unit.call("oar_thread_count"))
        # The previous parallel kernel left its data in other cores' caches, so even a cheap kernel of
        # about that size is faster on the same threads.
        reuses_caches = (
            (frame.share_size > 0)
            & (size >= MIN_PARALLEL_SIZE)
            & (size + (size >> 3) >= 2 * frame.share_size)
        )
        is_parallel = (useful_threads > 1) | reuses_caches
        with when(~is_parallel & (tasks > 0)):
            self.unit.call(part, words.address, 0, tasks)
        with when(is_parallel):
            wanted = greater(useful_threads, (size + (size >> 3)) // greater(frame.share_size, 1))
            arguments = [
                self.unit.address_of(part),
                words.address,
                tasks,
                self.nest.grain_size(point),
                wanted,
            ]
            self.unit.call("oar_parallel", frame.address, *arguments)


def _points(axes: Iterable[Node]) -> Poly:
    # A part of a split reduction is at most as long as the bound in its extent.
    return Poly.product(Poly.of(x.operands[0].operands[1]) if x.extent.axes else x.extent for x in axes)


def _size(kernel: Kernel) -> Poly:
    """How many elements the deepest loop visits."""
    nests = [{*kernel.axes}, *(node.axes | {*node.bound_axes} for node in kernel.graph() if node.bound_axes)]
    deepest = max(nests, key=len)
    return _points(deepest)


def _work(kernel: Kernel) -> Poly:
    """About how many instructions the kernel would take at one element each."""
    outside_folds = nodes.graph(kernel.value, into=lambda node: not node.bound_axes)
    total = _points(kernel.axes) * (1 + sum(10 if x.is_costly else 1 for x in outside_folds if x.axes))
    for node in kernel.graph():
        if node.bound_axes:
            total += _points(node.axes | {*node.bound_axes}) * (
                element_cost(node.operands[0]) if node.op is lowered.fold else 1
            )
        if node.op is lowered.product:  # A product with few rows or columns is bound by reading its operands.
            total += (_points(node.operands[0].axes) + _points(node.operands[1].axes)) * 4
    return total
