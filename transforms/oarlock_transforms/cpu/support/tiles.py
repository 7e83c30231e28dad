"""One block of a matrix product, computed in register tiles.

The right operand is copied into a panel that stays in cache. The left one is read where it lies, one
broadcast element at a time, so its strides do not matter. Each sum runs in the same order whatever the
blocks and tiles are, so neither they nor the thread count change a result.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from oarlock_dialect.lanes import Lanes, constant, fma, lesser, machine_type, select, shuffle
from oarlock_dialect.types import INT64
from oarlock_transforms.cpu.native import (
    Pointer,
    Unit,
    accumulate,
    ceiling,
    finish,
    first_lanes,
    for_,
    stack,
    when,
    word,
)
from oarlock_transforms.cpu.target import Target

TILE_ROWS = 6
BLOCK_ROWS = 88 * TILE_ROWS
PANEL_DEPTH = 512


def _tile_vectors(target: Target) -> int:
    """Six rows of sums, one row of the panel and a broadcast element must fit the registers."""
    return (target.vector_registers - 1) // (TILE_ROWS + 1)


def block_columns(target: Target, dtype: np.dtype) -> int:
    return _tile_vectors(target) * target.lanes(dtype)


def block_function(dtype: np.dtype) -> str:
    return f"oar_product_{dtype}"


def define(unit: Unit, target: Target, dtype: np.dtype) -> None:
    lanes, columns = target.lanes(dtype), block_columns(target, dtype)
    heights = range(2, TILE_ROWS + 1, 2)
    widths = [1 << power for power in range(_tile_vectors(target).bit_length())]
    for height in heights:
        for vectors in widths:
            _define_tile(unit, dtype, lanes, columns, height, vectors)

    with unit.define(block_function(dtype), [machine_type(INT64)] * 10, export=True) as values:
        sums, rows, used, depth, left, left_row, left_step, right, right_step, right_column = (
            Lanes(x, INT64) for x in values
        )
        panel, size = stack(PANEL_DEPTH * columns, dtype, alignment=64), dtype.itemsize
        # With a single tile of rows, each element of the panel would be read only once.
        in_place = (rows <= TILE_ROWS) & right_column.eq(1) & used.eq(columns)
        with for_(0, select(depth > 0, depth, 1), PANEL_DEPTH) as done:
            steps, source = lesser(depth - done, PANEL_DEPTH), right + done * right_step * size
            with when(~in_place):
                _pack(panel, Pointer.at(source, dtype), steps, used, right_step, right_column, lanes, columns)
            operand = select(in_place, source, panel.address), select(in_place, right_step, columns)
            with for_(0, rows, TILE_ROWS) as top:
                remaining, first = (
                    lesser(rows - top, TILE_ROWS),
                    left + (top * left_row + done * left_step) * size,
                )
                tile = (
                    sums + top * columns * size,
                    remaining,
                    steps,
                    first,
                    left_row,
                    left_step,
                    *operand,
                    done,
                )
                for height in heights:
                    for vectors in widths:
                        fits = (used > vectors // 2 * lanes) & (used <= vectors * lanes)
                        with when(ceiling(remaining, 2).eq(height // 2) & fits):
                            unit.call(f"tile_{height}x{vectors}", *tile)
        finish()


def _define_tile(unit: Unit, dtype: np.dtype, lanes: int, columns: int, height: int, vectors: int) -> None:
    with unit.define(f"tile_{height}x{vectors}", [machine_type(INT64)] * 9, inline=False) as values:
        sums, rows, steps, left, left_row, left_step, right, right_step, done = (
            Lanes(x, INT64) for x in values
        )
        # A row past the end repeats the last one, into spare room of the block.
        lefts = [Pointer.at(left, dtype) + lesser(row, rows - 1) * left_row for row in range(height)]

        def step(k: Lanes, *totals: Lanes) -> Sequence[Lanes]:
            row = Pointer.at(right, dtype) + k * right_step
            rights = [(row + vector * lanes).load(lanes) for vector in range(vectors)]
            factors = [
                (element, b) for a in lefts for element in [a[k * left_step].splat(lanes)] for b in rights
            ]
            return [fma(a, b, total) for (a, b), total in zip(factors, totals, strict=True)]

        totals = accumulate(0, steps, 1, [constant(0, dtype, lanes)] * (height * vectors), step)
        places = [
            Pointer.at(sums, dtype) + (row * columns + v * lanes)
            for row in range(height)
            for v in range(vectors)
        ]
        with when(done.eq(0)):
            for place, total in zip(places, totals, strict=True):
                place.store(total)
        with when(done.ne(0)):
            for place, total in zip(places, totals, strict=True):
                place.store(place.load(lanes) + total)
        finish()


def _pack(
    panel: Pointer,
    source: Pointer,
    steps: Lanes,
    used: Lanes,
    step: Lanes,
    across: Lanes,
    lanes: int,
    columns: int,
) -> None:
    """Copy `steps` rows of `used` columns into the panel, and zero the other columns."""
    with when(across.eq(1)):
        masks = [first_lanes(used - start, lanes) for start in range(0, columns, lanes)]
        with for_(0, steps) as k:
            for start, mask in zip(range(0, columns, lanes), masks, strict=True):
                (panel + (k * columns + start)).store((source + (k * step + start)).load(lanes, mask))
    with when(across.ne(1)), for_(0, columns, lanes) as first:
        corner, mask = source + first * across, first_lanes(used - first, lanes)
        squares = select(step.eq(1) & (first + lanes <= used), steps - steps % lanes, word(0))
        with for_(0, squares, lanes) as k:
            square = [(corner + (k + across * lane)).load(lanes) for lane in range(lanes)]
            for lane, row in enumerate(_transposed(square)):
                (panel + ((k + lane) * columns + first)).store(row)
        with for_(squares, steps) as k:
            (panel + (k * columns + first)).store((corner + k * step).load_strided(across, lanes, mask))


def _transposed(square: list[Lanes]) -> list[Lanes]:
    """Interleaving the two halves of the rows, once for each bit of their number, transposes them."""
    count, half = len(square), len(square) // 2
    low = [lane for pair in zip(range(half), range(count, count + half), strict=True) for lane in pair]
    for _ in range(half.bit_length()):
        pairs = zip(square[:half], square[half:], strict=True)
        square = [shuffle(a, b, [lane + shift for lane in low]) for a, b in pairs for shift in (0, half)]
    return square
