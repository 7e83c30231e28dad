"""The innermost loops of a product, which keep a tile of sums in registers.

All of a product's sums add their terms in the same order, whatever their tiles. So the thread count never
changes a result, and `x.T @ x` is exactly symmetric.
Addresses are words, and offsets and steps count elements.
"""

from __future__ import annotations

import functools
import operator
from collections.abc import Sequence

import numpy as np

from oarlock_dialect.lanes import Lanes, constant, fma, shuffle
from oarlock_transforms.cpu.products.operands import Depths, depth_offset
from oarlock_transforms.cpu.products.staging import equal, only_if, opposite
from oarlock_transforms.native.core.builder import Integer, Pointer, accumulate, first_lanes, word

DOT_COLUMNS = 4
AHEAD_BYTES = 128

Sums = tuple[Lanes, Integer, Integer, bool]
"""Where a tile's sums go, the step between their rows, whether they add to what is there, and whether only
the columns that exist may be written."""

Widths = tuple[int, int, Integer]
"""How many columns a tile is sure to have, how many it has room for, and how many it has."""

Prefetch = tuple[Lanes, int, Integer, Integer]
"""Memory to prefetch: at step `k`, `start + k % lines * line_step + (k - k % lines) * depth_step`."""


def _store_sums(
    sums: Sums, dtype: np.dtype, rows: Sequence[Sequence[Lanes]], masks: Sequence[Lanes | None] = ()
) -> None:
    address, row_step, adds, is_exact = sums
    placed = [
        (
            Pointer.at(address, dtype) + (row * row_step + k * total.width),
            total,
            masks[k] if is_exact else None,
        )
        for row, totals in enumerate(rows)
        for k, total in enumerate(totals)
    ]
    for _ in only_if(equal(adds, 0)):
        for place, total, mask in placed:
            place.store(total, mask)
    for _ in only_if(opposite(equal(adds, 0))):
        # All loads come first, since one would wait for a masked store that it overlaps.
        after = [(place, place.load(total.width, mask) + total, mask) for place, total, mask in placed]
        for place, total, mask in after:
            place.store(total, mask)


def _in_rows(totals: Sequence[Lanes], length: int) -> list[Sequence[Lanes]]:
    return [totals[start : start + length] for start in range(0, len(totals), length)]


def outer_tile(
    dtype: np.dtype,
    lanes: int,
    sums: Sums,
    steps: Integer,
    unroll: int,
    left: tuple[Lanes, tuple[Integer, ...], Depths],
    right: tuple[Lanes, Widths, Integer, Integer],
    prefetches: tuple[Prefetch, ...],
) -> None:
    """At each depth, one element of each left row times a row of neighbouring right columns, `unroll` depths an iteration."""
    (left_start, row_offsets, depths), (right_start, (sure, room, columns), right_step, spread) = left, right
    rows = [Pointer.at(left_start, dtype) + offset for offset in row_offsets]
    starts = range(0, room, lanes)
    masks = [first_lanes(word(columns - at), lanes) if at + lanes > sure else None for at in starts]

    def step(k: Lanes, *totals: Lanes) -> Sequence[Lanes]:
        for start, lines, line_step, depth_step in prefetches:
            (Pointer.at(start, dtype) + ((k & lines - 1) * line_step + (k & -lines) * depth_step)).prefetch()
        line, deep = Pointer.at(right_start, dtype) + k * right_step, depth_offset(depths, k)
        if depths[1] is not None:  # The hardware prefetcher cannot predict offsets from a table.
            (rows[-1] + (deep + AHEAD_BYTES // dtype.itemsize)).prefetch()
        vectors = [(line + at * spread).load(lanes, mask) for at, mask in zip(starts, masks, strict=True)]
        factors = [(a, b) for row in rows for a in [row[deep].splat(lanes)] for b in vectors]
        return [fma(a, b, total) for (a, b), total in zip(factors, totals, strict=True)]

    count = len(rows) * len(starts)

    def several_steps(k: Lanes, *totals: Lanes) -> Sequence[Lanes]:
        return [x for copy, own in enumerate(_in_rows(totals, count)) for x in step(k + copy, *own)]

    whole = steps - steps % unroll
    totals = accumulate(0, whole, unroll, [constant(0, dtype, lanes)] * (count * unroll), several_steps)
    totals = [functools.reduce(operator.add, totals[k::count]) for k in range(count)]
    if unroll > 1:
        totals = accumulate(whole, steps, 1, totals, step)
    _store_sums(sums, dtype, _in_rows(totals, len(starts)), masks)


def dot_tile(
    dtype: np.dtype,
    lanes: int,
    sums: Sums,
    steps: Integer,
    left: tuple[Lanes, tuple[Integer, ...]],
    right: tuple[Lanes, ...],
    ahead: tuple[Lanes, ...],
) -> None:
    """Each row times each column, with vectors along the depth. The lines at `ahead` are prefetched."""
    rows = [Pointer.at(left[0], dtype) + offset for offset in left[1]]
    columns = [Pointer.at(address, dtype) for address in right]

    def step(k: Lanes, *totals: Lanes, mask: Lanes | None = None) -> Sequence[Lanes]:
        for start in ahead:
            (Pointer.at(start, dtype) + k).prefetch()
        vectors = [(column + k).load(lanes, mask) for column in columns]
        factors = [(a, b) for row in rows for a in [(row + k).load(lanes, mask)] for b in vectors]
        return [fma(a, b, total) for (a, b), total in zip(factors, totals, strict=True)]

    def last_step(k: Lanes, *totals: Lanes) -> Sequence[Lanes]:
        return step(k, *totals, mask=first_lanes(steps - k, lanes))

    whole = steps - steps % lanes
    totals = accumulate(0, whole, lanes, [constant(0, dtype, lanes)] * (len(rows) * len(columns)), step)
    if equal(steps % lanes, 0) is not True:
        totals = accumulate(whole, steps, lanes, totals, last_step)
    _store_sums(
        sums, dtype, _in_rows(_lane_sums(totals, min(lanes, len(columns))), max(len(columns) // lanes, 1))
    )


def _lane_sums(vectors: Sequence[Lanes], width: int) -> list[Lanes]:
    """The sum of each vector's lanes, `width` sums to a result.

    Each round adds the upper half of every sum's lanes to the lower half, and puts two vectors into one.
    """
    count, lanes = len(vectors), vectors[0].width
    half = lanes
    while half := half // 2:
        lower = [start + k for start in range(0, 2 * lanes, 2 * half) for k in range(half)]
        pairs = zip(vectors[::2], [*vectors[1::2], vectors[-1]], strict=False)
        vectors = [shuffle(a, b, lower) + shuffle(a, b, [k + half for k in lower]) for a, b in pairs]
    places = (divmod(start, lanes) for start in range(0, count, width))
    return [shuffle(vectors[k], vectors[k], range(lane, lane + width)) for k, lane in places]
