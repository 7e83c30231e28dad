"""The host function of one fused kernel: it cuts the work into launches, by the sizes at hand."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Protocol

import numpy as np
from mlir import ir

from oarlock_dialect.ops import lowered
from oarlock_transforms.gpu.blas import Gemm
from oarlock_transforms.gpu.device_code import device
from oarlock_transforms.gpu.device_code.elements import Point
from oarlock_transforms.gpu.device_code.maps import MapKernel, TransposingKernel
from oarlock_transforms.gpu.device_code.products import Matrices, ProductKernel
from oarlock_transforms.gpu.device_code.rows import RowKernel
from oarlock_transforms.gpu.device_code.teams import MIN_PARTS, TeamKernel
from oarlock_transforms.gpu.driver_calls import DriverCalls
from oarlock_transforms.gpu.work import Work
from oarlock_transforms.kernel_ir import nodes
from oarlock_transforms.kernel_ir.access import packed_strides
from oarlock_transforms.kernel_ir.kernel import Store
from oarlock_transforms.kernel_ir.nodes import ZERO, Node, Poly, points
from oarlock_transforms.native.core.builder import when
from oarlock_transforms.native.core.frame import Block, Frame


class ParallelKernel(Protocol):
    blocks: Poly

    def emit(self, function: device.DeviceFunction, point: Point) -> None: ...


class Launcher:
    """`new_function` gives an empty device function of so many threads, and its number."""

    def __init__(
        self,
        calls: DriverCalls,
        frame: Frame,
        arguments: dict[Node, Any],
        new_function: Callable[[int], tuple[device.DeviceFunction, int]],
    ) -> None:
        self.calls, self.frame, self.new_function = calls, frame, new_function
        self.host = Point(arguments.get)
        self._scratch: list[Block] = []

    @contextlib.contextmanager
    def scope(self) -> Iterator[None]:
        outer = self.host, self._scratch
        self.host, self._scratch = self.host.at(), []
        yield
        for block in self._scratch:
            block.release(self.calls.unit, self.frame)
        self.host, self._scratch = outer

    def run(self, work: Work) -> None:
        while misfits := _misfits(work):
            work = work.replacing(misfits[0], self._in_memory(work.axes_of(misfits[0]), misfits[0], self.run))
        heavy = work.heavy()
        if not heavy:
            self._map(work)
        elif heavy[0].op is lowered.product:
            self._product(work, heavy[0])
        else:
            kernel = TeamKernel(work, heavy)
            is_whole = kernel.parts().below(MIN_PARTS)
            self._choose(
                is_whole,
                lambda: self._launch(RowKernel.of(kernel) or kernel),
                lambda: self._in_parts(work, kernel.parts()),
            )

    def _map(self, work: Work) -> None:
        plain = functools.partial(self._launch, MapKernel(work))
        if (tiled := TransposingKernel.of(work)) is None:
            return plain()
        self._choose(tiled.has_whole_tiles(), lambda: self._launch(tiled), plain)

    def _choose(self, condition: Node, if_true: Callable[[], None], otherwise: Callable[[], None]) -> None:
        if condition.known is not None:
            return if_true() if condition.known else otherwise()
        holds = self.host.value(condition)
        for test, emit in ((holds, if_true), (~holds, otherwise)):
            with when(test), self.scope():
                emit()

    def _scratch_output(self, axes: Sequence[Node], value: Node) -> Store:
        buffer = nodes.leaf(None, value.dtype)
        block, self.host.known[buffer] = self.calls.allocate(
            self.frame, self.host.value(points(axes)), value.dtype
        )
        self._scratch.append(block)
        strides = packed_strides(tuple(axis.extent for axis in axes))
        offset = sum((stride * axis for axis, stride in zip(axes, strides, strict=True)), ZERO)
        return Store(buffer, offset.node, value)

    def _in_memory(self, axes: Sequence[Node], value: Node, run: Callable[[Work], None]) -> Node:
        """Have `run` store `value` at every point of `axes`, and give the load that finds it again."""
        output = self._scratch_output(axes, value)
        run(Work(tuple(axes), (output,)))
        return output.loaded

    def _in_parts(self, work: Work, count: Poly) -> None:
        """Too few teams would leave the GPU idle, so each reduction takes two launches."""
        while heavy := work.heavy():
            fold, part = heavy[0], nodes.new_axis(count)
            axes = work.axes_of(fold)
            partial = self._in_memory((part, *axes), fold, functools.partial(self._launch_teams, fold, part))
            total = nodes.make(lowered.fold, (partial, part), fold.dtype, fold.detail)
            if len(heavy) == 1 and axes == work.axes:
                return self._launch_teams(total, None, work.replacing(fold, total))
            stored = self._in_memory(axes, total, functools.partial(self._launch_teams, total, None))
            work = work.replacing(fold, stored)
        self._map(work)

    def _launch_teams(self, fold: Node, part: Node | None, work: Work) -> None:
        self._launch(TeamKernel(work, [fold], part))

    def _product(self, work: Work, product: Node) -> None:
        gemm = Gemm(product, m := Matrices.of(product, work.axes))

        def by_library() -> None:
            is_direct = len(work.outputs) == 1 and gemm.can_write(work.outputs[0])
            output = (
                work.outputs[0] if is_direct else self._scratch_output((*m.batch, m.row, m.column), product)
            )
            call = functools.partial(self.calls.checked, self.frame.address)
            gemm.emit(self.host, self.calls.table.blas, output, call)
            if not is_direct:
                self._map(work.replacing(product, output.loaded))

        if (suits := gemm.suits()).known is not False:
            is_installed = nodes.leaf(None, np.dtype(bool))
            self.host.known[is_installed] = self.calls.table.blas.ne(0)
            suits = nodes.both(suits, is_installed)
        self._choose(suits, by_library, lambda: self._launch(ProductKernel(work, product)))

    def _launch(self, kernel: ParallelKernel) -> None:
        (function, number), here = self.new_function(device.BLOCK), ir.InsertionPoint.current.block

        @functools.cache
        def from_host(node: Node) -> Any:
            """Whatever is the same for all threads and reads no device memory becomes a parameter."""
            if (
                node.in_kernel
                or node.known is not None
                or any(x.op is lowered.load for x in nodes.graph(node))
            ):
                return None
            with ir.InsertionPoint(here):
                given = self.host.value(node)
            return function.receive(given, here)

        with function.body():
            kernel.emit(function, Point(from_host))
        self.calls.launch(
            self.frame, number, self.host.value(kernel.blocks), device.BLOCK, function.arguments
        )


def _misfits(work: Work) -> list[Node]:
    """The heavy nodes that need launches of their own. One launch has a product, or folds of one level."""
    heavy, axes = work.heavy(), {*work.axes}
    if any(node.op is lowered.product for node in heavy):
        return [] if len(heavy) == 1 and heavy[0].axes == axes else heavy
    level = max((node.axes for node in heavy if node.axes <= axes), key=len, default=None)
    return [node for node in heavy if node.axes != level]
