"""Copies columns of the right operand into a panel, from which a tile loads them as aligned vectors."""

from __future__ import annotations

import numpy as np

from oarlock_dialect.lanes import Lanes, lesser, shuffle
from oarlock_transforms.cpu.products.operands import Depths, Operand, depth_offset
from oarlock_transforms.cpu.products.staging import (
    all_of,
    call_specialised,
    equal,
    least,
    only_if,
    opposite,
)
from oarlock_transforms.cpu.shuffles import transposed
from oarlock_transforms.native.core.builder import (
    Integer,
    Pointer,
    Unit,
    Variable,
    first_lanes,
    for_,
    stack,
    when,
    while_,
    word,
)

LONGEST_RUN_STEP = 4
"""Up to this step between columns, loading all that lies between them beats a gather."""

Job = tuple[np.dtype, int, Lanes, tuple[int, int], Integer, Integer, Depths]
"""The dtype and its lanes, the panel and its layout, how many columns and depths to copy, and where those lie.

In the layout `(pitch, spread)`, the vector that starts at `column` is at `depth * pitch + column * spread`.
"""


class Panel:
    """Room for `width` columns at `depth` depths. Both are whole numbers of vectors."""

    def __init__(self, unit: Unit, right: Operand, lanes: int, width: int, depth: int) -> None:
        self.unit, self.right, self.lanes, self.width, self.depth = unit, right, lanes, width, depth
        # Each vector of columns has a strip of its own, which packing writes in order. The odd gap keeps
        # the strips in different sets of the cache.
        self.layout = lanes, depth + 1
        self.start = stack(width * (depth + 1), right.dtype, alignment=64)

    def fill(self, first: Integer, used: Integer, done: Integer, steps: Integer) -> None:
        """Copy `used` columns from `first` on, at `steps` depths from `done` on."""
        right, step = self.right, self.right.usual_line_step
        shared, depths = right.depth_offsets(done, steps, self.depth)
        source = right.start + shared
        job = (right.dtype, self.lanes, self.start.address, self.layout, used, steps, depths)
        for _ in only_if(equal(right.line_step, 1)):
            call_specialised(self.unit, pack_neighbours, job, (source + first).address, self.width)
        for _ in only_if(opposite(equal(right.line_step, 1))):
            offsets = stack(self.width)
            with for_(0, self.width) as column:  # A column past the end repeats the last one.
                offsets[column] = right.line_offset(first + least(column, used - 1))
            scattered = (job, source.address, offsets.address)
            is_contiguous = all_of(equal(right.depth_step, 1), steps >= self.lanes // 2)
            for _ in only_if(is_contiguous):
                call_specialised(self.unit, pack_transposed, *scattered)
            for _ in only_if(opposite(is_contiguous)):
                if isinstance(step, int) and 1 <= step <= LONGEST_RUN_STEP:
                    call_specialised(self.unit, pack_runs, *scattered, step)
                else:
                    call_specialised(self.unit, pack_gathered, *scattered)


def pack_neighbours(job: Job, source: Lanes, width: int) -> None:
    dtype, lanes, panel, (pitch, spread), used, steps, depths = job
    starts = range(0, width, lanes)
    masks = [first_lanes(word(used - start), lanes) for start in starts]
    with for_(0, steps) as k:
        line, into = Pointer.at(source, dtype) + depth_offset(depths, k), Pointer.at(panel, dtype) + k * pitch
        for start, mask in zip(starts, masks, strict=True):
            for _ in only_if(start == 0 or used > start):
                (into + start * spread).store((line + start).load(lanes, mask))


def pack_transposed(job: Job, source: Lanes, offsets: Lanes) -> None:
    """For columns whose own elements are neighbours."""
    dtype, lanes, panel, (pitch, spread), used, steps, _ = job
    with for_(0, used, lanes) as first:
        columns = [Pointer.at(source, dtype) + Pointer.at(offsets)[first + lane] for lane in range(lanes)]
        with for_(0, steps, lanes) as k:
            mask = None if equal(steps % lanes, 0) is True else first_lanes(steps - k, lanes)
            for lane, row in enumerate(transposed([(column + k).load(lanes, mask) for column in columns])):
                (Pointer.at(panel, dtype) + ((k + lane) * pitch + first * spread)).store(row)


def pack_runs(job: Job, source: Lanes, offsets: Lanes, step: int) -> None:
    """For columns that lie `step` apart in runs, as the places along a row of an image do."""
    dtype, lanes, panel, (pitch, spread), used, steps, depths = job
    table, begin = Pointer.at(offsets), Variable(0)
    with while_(lambda: begin.get() < used):
        first = begin.get()
        corner, lane = first & -lanes, first & lanes - 1
        stop = lesser(corner + lanes, used)
        origin = table[first] - first * step

        def continues() -> Lanes:
            column = begin.get()
            return (column < stop) & table[lesser(column, stop - 1)].eq(origin + column * step)

        with while_(continues):
            begin.set(begin.get() + 1)
        end = begin.get() - corner
        read = first_lanes((end - 1) * step + 1, lanes * step) & ~first_lanes(lane * step, lanes * step)
        run, into = (
            Pointer.at(source, dtype) + (origin + corner * step),
            Pointer.at(panel, dtype) + corner * spread,
        )
        # A vector's first run also clears the lanes after it.
        for is_first, written in ((lane.eq(0), None), (lane.ne(0), ~first_lanes(lane, lanes))):
            with when(is_first), for_(0, steps) as k:
                between = (run + depth_offset(depths, k)).load(lanes * step, read)
                (into + k * pitch).store(shuffle(between, between, range(0, lanes * step, step)), written)


def pack_gathered(job: Job, source: Lanes, offsets: Lanes) -> None:
    dtype, lanes, panel, (pitch, spread), used, steps, depths = job
    with for_(0, steps) as k, for_(0, used, lanes) as first:
        line = Pointer.at(source, dtype) + depth_offset(depths, k)
        gathered = (line + (Pointer.at(offsets) + first).load(lanes)).load(lanes)
        (Pointer.at(panel, dtype) + (k * pitch + first * spread)).store(gathered)
