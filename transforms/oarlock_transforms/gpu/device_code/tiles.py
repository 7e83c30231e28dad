"""The two ways in which a block multiplies panels that are in shared memory."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from mlir import ir
from mlir.dialects import llvm, nvvm

from oarlock_dialect.lanes import Lanes, constant, fma, machine_type
from oarlock_dialect.types import FLOAT16, FLOAT32, INT32
from oarlock_transforms.gpu.device_code import device
from oarlock_transforms.native.core.builder import Integer, Pointer, when, word

BAND = 64
"""The rows of a tile that go through shared memory to the epilogue at one time."""


@dataclass(frozen=True)
class Panel:
    """A slice of an operand: a tile's rows or columns, by a few steps of the sum."""

    start: Pointer
    stride: int
    along_depth: bool
    """Whether steps of the sum are neighbours in memory."""

    def at(self, side: Integer, depth: Integer) -> Pointer:
        slow, fast = (side, depth) if self.along_depth else (depth, side)
        return self.start + (word(slow) * self.stride + fast)


class Tiles(Protocol):
    dtype: np.dtype
    side: int
    depth: int
    chunk: int
    """How many neighbours a thread fetches at once."""
    panel_bytes: int
    band_stride: int

    def panel(self, shared: Pointer, along_depth: bool) -> Panel: ...

    def zeros(self) -> list[Lanes]: ...

    def multiply(self, thread: Lanes, left: Panel, right: Panel, sums: Sequence[Lanes]) -> list[Lanes]: ...

    def store_band(self, thread: Lanes, number: Lanes, sums: Sequence[Lanes], band: Pointer) -> None: ...


class CoreTiles:
    """Fused multiply-adds at full precision. A thread keeps 4 by 4 sums of each 64 by 64 square."""

    chunk = 4

    def __init__(self, dtype: np.dtype, side: int) -> None:
        self.dtype, self.side, self.depth = dtype, side, device.BLOCK * self.chunk // side
        self.band_stride, self._squares = side, range(side // BAND)
        self._stride = side + self.chunk  # The padding spreads a transposing store over the banks.
        self.panel_bytes = self.depth * self._stride * dtype.itemsize

    def panel(self, shared: Pointer, along_depth: bool) -> Panel:
        return Panel(shared.to(self.dtype), self._stride, False)

    def zeros(self) -> list[Lanes]:
        return [constant(0, self.dtype, 4)] * (4 * len(self._squares) ** 2)

    def multiply(self, thread: Lanes, left: Panel, right: Panel, sums: Sequence[Lanes]) -> list[Lanes]:
        corners = left.at((thread >> 4) * 4, 0), right.at((thread & 15) * 4, 0)
        for k in range(self.depth):
            rows, columns = (
                [
                    device.load_vector(corner + (k * self._stride + BAND * square), 4)
                    for square in self._squares
                ]
                for corner in corners
            )
            pairs = itertools.product(
                [x.splat(4) for four in rows for x in device.elements_of(four)], columns
            )
            sums = [fma(a, b, total) for (a, b), total in zip(pairs, sums, strict=True)]
        return list(sums)

    def store_band(self, thread: Lanes, number: Lanes, sums: Sequence[Lanes], band: Pointer) -> None:
        corner, totals = band + ((thread >> 4) * (4 * self.side) + (thread & 15) * 4), iter(sums)
        for down in self._squares:
            with when(number.eq(down)):
                for row, across in itertools.product(range(4), self._squares):
                    device.store_vector(corner + (row * self.side + BAND * across), next(totals))


class TensorTiles:
    """float16 on tensor cores, summed in float32. A warp keeps 2 by 4 fragments of 16 by 16 sums."""

    dtype, side, depth, chunk = FLOAT16, 128, 32, 8
    _EDGE, _REGISTERS = 16, 8
    # The padding spreads rows over the banks. Each row must start on a multiple of 32 bytes.
    panel_bytes, band_stride = side * (depth + _EDGE) * 2, side + _REGISTERS
    _SHAPE = (_EDGE,) * 3
    _DOWN, _ACROSS = range(0, 32, _EDGE), range(0, 64, _EDGE)

    def panel(self, shared: Pointer, along_depth: bool) -> Panel:
        return Panel(shared.to(FLOAT16), (self.depth if along_depth else self.side) + self._EDGE, along_depth)

    def zeros(self) -> list[Lanes]:
        return [constant(0, FLOAT32)] * (self._REGISTERS * len(self._DOWN) * len(self._ACROSS))

    def _corner(self, thread: Lanes) -> tuple[Lanes, Lanes]:
        return (thread >> 6) * 32, (thread >> 5 & 1) * 64

    def _fragments(self, sums: Sequence[Lanes]) -> list[list[ir.Value]]:
        return [
            [x.value for x in sums[k : k + self._REGISTERS]] for k in range(0, len(sums), self._REGISTERS)
        ]

    def multiply(self, thread: Lanes, left: Panel, right: Panel, sums: Sequence[Lanes]) -> list[Lanes]:
        (top, first), totals = self._corner(thread), self._fragments(sums)
        layouts = _layout(left.along_depth), _layout(not right.along_depth)
        for k in range(0, self.depth, self._EDGE):
            rows = [self._load(left, top + at, k, layouts[0], nvvm.MMAFrag.a) for at in self._DOWN]
            columns = [self._load(right, first + at, k, layouts[1], nvvm.MMAFrag.b) for at in self._ACROSS]
            types = nvvm.MMATypes.f16, nvvm.MMATypes.f32
            totals = [
                self._registers(
                    nvvm.wmma_mma, machine_type(FLOAT32), *self._SHAPE, *layouts, *types, a + b + total
                )
                for (a, b), total in zip(itertools.product(rows, columns), totals, strict=True)
            ]
        return [Lanes(value, FLOAT32) for total in totals for value in total]

    def _load(
        self, panel: Panel, side: Lanes, depth: int, layout: nvvm.MMALayout, role: nvvm.MMAFrag
    ) -> list[ir.Value]:
        place, stride = _in_shared(panel.at(side, depth)), constant(panel.stride, INT32).value
        pair = machine_type(FLOAT16, 2)
        return self._registers(
            nvvm.wmma_load, pair, place, stride, *self._SHAPE, layout, nvvm.MMATypes.f16, role
        )

    def _registers(self, create: Any, register: ir.Type, *arguments: Any) -> list[ir.Value]:
        made = create(llvm.StructType.get_literal([register] * self._REGISTERS), *arguments)
        return [llvm.extractvalue(register, made, [k]) for k in range(self._REGISTERS)]

    def store_band(self, thread: Lanes, number: Lanes, sums: Sequence[Lanes], band: Pointer) -> None:
        top, first = self._corner(thread)
        corner, stride = (
            band + (top % BAND * self.band_stride + first),
            constant(self.band_stride, INT32).value,
        )
        with when((top // BAND).eq(number)):
            offsets = itertools.product(self._DOWN, self._ACROSS)
            for (down, across), total in zip(offsets, self._fragments(sums), strict=True):
                place = _in_shared(corner + (down * self.band_stride + across))
                nvvm.wmma_store(place, *self._SHAPE, nvvm.MMALayout.row, nvvm.MMATypes.f32, total, stride)


def _layout(is_row_major: bool) -> nvvm.MMALayout:
    return nvvm.MMALayout.row if is_row_major else nvvm.MMALayout.col


def _in_shared(place: Pointer) -> ir.Value:
    return device.in_space(place, device.SHARED_SPACE).value
