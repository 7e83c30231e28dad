"""The two unroll to compute one block of a product: some rows by one panel's width of columns."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from oarlock_transforms.cpu.products import tiles
from oarlock_transforms.cpu.products.operands import Operand
from oarlock_transforms.cpu.products.packing import Panel
from oarlock_transforms.cpu.products.staging import (
    Condition,
    all_of,
    any_of,
    call_specialised,
    chosen,
    equal,
    least,
    most,
    only_if,
    opposite,
    pieces,
)
from oarlock_transforms.cpu.products.tiles import DOT_COLUMNS
from oarlock_transforms.native.core.builder import Integer, Pointer, Unit, ceiling, for_, stack
from oarlock_transforms.target import Target

PANEL_DEPTH = 512
DOT_DEPTH = 2048
MAX_DOT_ROWS = 40
INDEPENDENT_SUMS = 8
L1_BYTES = 24 << 10
"""An operand of this size stays in the first-level cache, so packing it gains nothing."""
CACHED_BYTES = 256 << 10
"""A larger operand is prefetched."""

Finish = Callable[[Pointer, Integer, Integer], None]
"""Takes sums that are complete, their first row and how many rows they are."""


@dataclass(frozen=True)
class Tiling:
    """The most rows and columns that one tile of outer products takes."""

    lanes: int
    height: int
    width: int
    dot_height: int
    has_masks: bool

    @property
    def depths_at_once(self) -> int:
        """A small tile has too few sums to hide the latency of an FMA, so it keeps several of each."""
        return max(INDEPENDENT_SUMS // (self.height * self.width // self.lanes), 1)

    @staticmethod
    def of(target: Target, dtype: np.dtype, rows: int | None, columns: int | None) -> Tiling:
        """The sums, one row of the panel and a broadcast element must fit the registers."""
        lanes, spare = target.lanes(dtype), target.vector_registers - 1
        vectors = _balanced(spare // 7, columns and ceiling(columns, lanes))
        vectors += vectors * lanes % DOT_COLUMNS // lanes
        height = _balanced(min(spare // vectors - 1, 8), rows)
        return Tiling(
            lanes, height, vectors * lanes, _balanced(spare // DOT_COLUMNS - 1, rows), target.has_masks
        )


def _balanced(size: int, count: int | None) -> int:
    """The least size that covers `count` in as few parts as `size` does."""
    return ceiling(count, ceiling(count, size)) if count else size


def _sizes(count: Integer, size: int) -> list[int]:
    """The lengths of the pieces of a known `count`."""
    assert isinstance(count, int)
    return sorted({min(count, size), count % size} - {0})


def _exact_tiles(total: Integer, height: int, rows: Integer) -> Iterator[tuple[Integer, int]]:
    """Cuts `rows`, a piece of `total` that is at most `height`, into tiles: the first row and height of each."""
    if isinstance(total, int):
        for size in _sizes(total, height):
            for _ in only_if(equal(rows, size)):
                yield 0, size
        return
    for _ in only_if(equal(rows, height)):
        yield 0, height
    for size in (1 << bit for bit in range((height - 1).bit_length())):
        for _ in only_if(all_of(rows < height, opposite(equal(rows & size, 0)))):
            yield rows & -2 * size, size


@dataclass(frozen=True)
class Block:
    """The rows of `sums` are `tiling.width` apart. With no `finish`, they all stay there."""

    unit: Unit
    tiling: Tiling
    left: Operand
    right: Operand
    depth: Integer
    top: Integer
    rows: Integer
    first: Integer
    columns: Integer
    sums: Pointer

    @property
    def _has_exact_tiles(self) -> bool:
        """Whether tiles touch only the columns that exist, so that they can work outside the stack's buffers."""
        return isinstance(self.right.count, int) or self.tiling.has_masks

    def emit(self, finish: Finish | None, result: tuple[Pointer, Integer] | None = None) -> None:
        """If all that `finish` does is copy, `result` gives the block's place and the step between its rows."""
        by_dots = self._suits_dots()
        for _ in only_if(by_dots):
            self._dots()
            if finish:
                finish(self.sums, self.top, self.rows)
        for _ in only_if(opposite(by_dots)):
            if result and self._has_exact_tiles:
                self._outer_products(None, *result, is_exact=True)
            else:
                self._outer_products(finish, self.sums, self.tiling.width, is_exact=False)

    def _suits_dots(self) -> Condition:
        """Whether dot products are cheaper than outer products.

        The first pay for a horizontal sum for each result, and the second for packing the right operand.
        """
        rows, lanes, is_contiguous = self.left.count, self.tiling.lanes, equal(self.right.depth_step, 1)
        few_rows = all_of(is_contiguous, rows <= MAX_DOT_ROWS, rows * lanes // 2 <= self.depth)
        few_columns = all_of(
            self.right.count <= lanes // 2,
            self.depth >= 4 * lanes,
            self.right.depth_step is not None,
            any_of(is_contiguous, rows >= 2 * lanes),
        )
        return all_of(equal(self.left.depth_step, 1), any_of(few_rows, few_columns))

    def _bytes(self, operand: Operand) -> Integer:
        return operand.count * self.depth * operand.dtype.itemsize

    def _may_exceed_cache(self, operand: Operand) -> bool:
        return (self._bytes(operand) > CACHED_BYTES) is not False

    def _dots(self) -> None:
        left, right, tiling = self.left, self.right, self.tiling
        for done, steps in pieces(most(self.depth, 1), DOT_DEPTH):
            steps = least(steps, self.depth)
            place_of = self._contiguous_columns(done, steps)
            with for_(0, self.columns, DOT_COLUMNS) as column:
                start = self.first + column
                # A column past the end repeats the last one, into spare room.
                is_whole = equal(right.count % DOT_COLUMNS, 0) is True
                lines = (
                    column + k if is_whole else least(column + k, self.columns - 1)
                    for k in range(DOT_COLUMNS)
                )
                columns = tuple(map(place_of, lines))
                for row, rows in pieces(self.rows, tiling.dot_height):
                    ahead: tuple = ()
                    if (
                        self._may_exceed_cache(right)
                        and right.line_step is not None
                        and equal(right.line_step, 1) is not True
                    ):
                        # The first two tiles prefetch two columns each, for the iteration after the next.
                        line = start + 2 * DOT_COLUMNS + 2 * least(row, 1)
                        ahead = tuple(
                            (right.start + (right.line_offset(line + k) + done)).address for k in (0, 1)
                        )
                    for within, height in _exact_tiles(left.count, tiling.dot_height, rows):
                        base, row_offsets = left.line_offsets(self.top + row + within, height)
                        sums = (
                            (self.sums + ((row + within) * tiling.width + column)).address,
                            tiling.width,
                            done,
                            False,
                        )
                        lefts = (left.start + (base + done)).address, row_offsets
                        call_specialised(
                            self.unit,
                            tiles.dot_tile,
                            left.dtype,
                            tiling.lanes,
                            sums,
                            steps,
                            lefts,
                            columns,
                            ahead,
                        )

    def _contiguous_columns(self, done: Integer, steps: Integer) -> Callable[[Integer], Integer]:
        """The address of each of the block's columns, with its elements contiguous. Strided ones are copied."""
        right, is_contiguous = self.right, equal(self.right.depth_step, 1)
        assert right.depth_step is not None
        start = right.start + done * right.depth_step

        def own(column: Integer) -> Pointer:
            return start + right.line_offset(self.first + column)

        if is_contiguous is True:
            return lambda column: own(column).address
        room = steps if isinstance(steps, int) else DOT_DEPTH
        copies = stack(self.tiling.lanes // 2 * room, right.dtype, alignment=64)
        for _ in only_if(opposite(is_contiguous)):
            with for_(0, self.columns) as column, for_(0, steps) as k:
                copies[column * room + k] = own(column)[k * right.depth_step]
        return lambda column: chosen(is_contiguous, own(column).address, (copies + column * room).address)

    def _outer_products(self, finish: Finish | None, kept: Pointer, pitch: Integer, is_exact: bool) -> None:
        left, right, tiling, depth = self.left, self.right, self.tiling, self.depth
        some = most(depth, 1)
        length = ceiling(ceiling(some, ceiling(some, PANEL_DEPTH)), tiling.lanes) * tiling.lanes
        room = length if isinstance(length, int) else PANEL_DEPTH
        in_place = all_of(
            equal(right.line_step, 1),
            right.depth_step is not None,
            any_of(left.count <= 2 * tiling.height, self._bytes(right) <= L1_BYTES),
            self._has_exact_tiles or equal(self.columns, tiling.width),
        )
        for done, steps in pieces(some, length):
            steps, is_last = least(steps, depth), done + length >= depth
            start, *right_steps = self._right_rows(in_place, room, done, steps)
            deep, depths = left.depth_offsets(done, steps, room)
            for row, rows in pieces(self.rows, tiling.height):
                # Sums that are finished at once reuse the same few cache lines.
                sums = kept + chosen(finish is None or depth > length, row * pitch, 0)
                prefetches = self._prefetches(row, done, chosen(is_last, 0, done + length), is_last)
                for within, height in _exact_tiles(left.count, tiling.height, rows):
                    base, offsets = left.line_offsets(self.top + row + within, height)
                    lefts = (left.start + (base + deep)).address, offsets, depths
                    into = (sums + within * pitch).address, pitch, done, is_exact
                    for columns in self._tile_widths():
                        call_specialised(
                            self.unit,
                            tiles.outer_tile,
                            left.dtype,
                            tiling.lanes,
                            into,
                            steps,
                            tiling.depths_at_once,
                            lefts,
                            (start, columns, *right_steps),
                            prefetches if height == tiling.height else (),
                        )
                if finish:
                    for _ in only_if(is_last):
                        finish(sums, self.top + row, rows)

    def _right_rows(
        self, in_place: Condition, room: int, done: Integer, steps: Integer
    ) -> tuple[Integer, Integer, Integer]:
        """The address of the block's columns as vectors, and their layout, as `packing.Job` describes it."""
        right = self.right
        step = 0 if right.depth_step is None else right.depth_step
        own = (right.start + (self.first + done * step)).address
        if in_place is True:
            return own, step, 1
        panel = Panel(self.unit, right, self.tiling.lanes, self.tiling.width, room)
        for _ in only_if(opposite(in_place)):
            panel.fill(self.first, self.columns, done, steps)
        pitch, spread = panel.layout
        return (
            chosen(in_place, own, panel.start.address),
            chosen(in_place, step, pitch),
            chosen(in_place, 1, spread),
        )

    def _tile_widths(self) -> Iterator[tiles.Widths]:
        lanes, width = self.tiling.lanes, self.tiling.width
        if isinstance(self.right.count, int):
            for size in _sizes(self.right.count, width):
                for _ in only_if(equal(self.columns, size)):
                    yield size, size, size
            return
        for size in (lanes << bit for bit in range((width // lanes).bit_length())):
            for _ in only_if(all_of(self.columns <= size, size == lanes or self.columns > size // 2)):
                yield (size // 2, size, self.columns) if self._has_exact_tiles else (size, size, size)

    def _prefetches(
        self, row: Integer, done: Integer, next_depth: Integer, is_last: Condition
    ) -> tuple[tiles.Prefetch, ...]:
        """What to prefetch while a tile is computed: the next tile's rows, and a part of the next panel."""
        left, right, tiling = self.left, self.right, self.tiling
        prefetches: list[tiles.Prefetch] = []
        if self._may_exceed_cache(left) and left.line_step is not None and equal(left.depth_step, 1) is True:
            below = left.start + (left.line_offset(self.top + row + tiling.height) + done)
            prefetches.append((below.address, 8, left.line_step, 1))
        if self._may_exceed_cache(left) and equal(left.line_step, 1) is True and left.depth_step is not None:
            beside = left.start + (self.top + row + 2 * tiling.lanes + done * left.depth_step)
            prefetches.append((beside.address, 1, 0, left.depth_step))
        if self._may_exceed_cache(right) and right.line_step is not None and right.depth_step is not None:
            # Memory is slow, so the prefetches are spread over twice as many tiles if there are enough.
            has_few = (left.count < 2 * tiling.width // tiling.lanes * tiling.height) is True
            lines = tiling.lanes if has_few else tiling.lanes // 2
            column = row // tiling.height * lines
            is_wanted = column <= tiling.width
            column = self.first + chosen(is_last, tiling.width, 0) + least(column, tiling.width)
            start = right.start + (right.line_offset(column) + next_depth * right.depth_step)
            across = chosen(equal(right.depth_step, 1), right.line_step, right.depth_step)
            across, deep = chosen(is_wanted, across, 0), chosen(is_wanted, right.depth_step, 0)
            prefetches.append((start.address, lines, across, deep))
        return tuple(prefetches)
