"""The routines behind the ops on sparse matrices, one for each combination of dtypes that a program uses.

A *line* is a row of the CSR matrix. A plain product gathers: each line gives one row of the result, so threads
share the lines out. A transposed one scatters: each line adds to many rows. So the lines are cut into parts that
each fill a result of their own, and those are then added up in order.

Every index is tested as it is loaded. A routine returns 1 if one is out of range, and 0 otherwise.
"""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator

import numpy as np
from mlir import ir

from oarlock_dialect.lanes import Lanes, branch, constant, greater, lesser, machine_type, seldom, select
from oarlock_dialect.ops import elementwise as ew
from oarlock_dialect.ops.sparse import sparse_product
from oarlock_dialect.regions import walk
from oarlock_dialect.types import INT64, UINT64
from oarlock_transforms.functions import host_functions, launcher_name
from oarlock_transforms.native.core.builder import (
    Pointer,
    Unit,
    Variable,
    accumulate,
    finish,
    for_,
    leave,
    return_if,
    stack,
    when,
    while_,
    word,
)
from oarlock_transforms.native.core.frame import Field, Record
from oarlock_transforms.target import Target

WORK_PER_THREAD = 10_000
"""How many multiplications repay a fork and a join."""

LONG_LINE, SUMS = 16, 4
"""A line of so many entries is added up in several sums at once, since each addition waits for the last.
A shorter one has no loop."""

WINDOW_STEP = 1024
"""By how many elements a window grows beyond the row that it lacks."""

_ARGUMENTS, _WINDOW_WORDS = 12, 16
"""The windows of two threads are in different cache lines."""


class _Job(Record):
    """The routine's arguments after the frame, in order, and then what its threads share."""

    data, indices, indptr, x, result, spare = map(Field, range(6))
    entries, lines, x_rows, rows, columns, parts = map(Field, range(6, _ARGUMENTS))
    offset = parts
    """A diagonal has one part, and no `x` but for its number of rows."""
    failed = Field(_ARGUMENTS)

    def window(self, part: Lanes) -> _Window:
        return _Window((self.words + (part + 1) * _WINDOW_WORDS).address)


class _Window(Record):
    """A part's lines, its result, and the rows of that which are in use. Only those are set to zero and added up.

    For a banded matrix they are few.
    """

    first_line, end_line, sums, first, end = map(Field, range(5))


def emit_sparse_products(module: ir.Module, unit: Unit, target: Target) -> None:
    calls = [x for function in host_functions(module) for x in walk(function) if x.name == "oar.foreign"]
    for call in calls:
        routine = call.attributes["routine"].value
        if routine.startswith("sparse_") and not unit.has(name := launcher_name(routine)):
            _, kind, rank, *dtypes = routine.split("_")
            with call.location:
                _KINDS[kind](unit, target, name, int(rank), *map(np.dtype, dtypes)).emit()


def _outside(position: Lanes, size: Lanes) -> Lanes:
    return seldom(position.bitcast(UINT64) >= size.bitcast(UINT64))


class _Product:
    def __init__(self, unit: Unit, target: Target, name: str, rank: int, *dtypes: np.dtype) -> None:
        self.unit, self.name, self.is_vector, self.dtypes, self.dtype = (
            unit,
            name,
            rank == 1,
            dtypes,
            dtypes[-1],
        )
        widest = 1 if self.is_vector else min(4 * target.lanes(self.dtype), 32)
        self.widths = [widest >> k for k in range(widest.bit_length())]

    def emit(self) -> None:
        self.emit_tasks()
        with self.unit.define(self.name, [machine_type(INT64)] * (1 + _ARGUMENTS), inline=False) as values:
            frame, *given = (Lanes(value, INT64) for value in values)
            job = _Job(stack((1 + sparse_product.MOST_PARTS) * _WINDOW_WORDS).address)
            for position, value in enumerate([*given, word(0)]):
                job.words[position] = value
            self._take(job)
            return_if(job.lines.ne(self.lines_wanted(job)), 1)
            return_if(self.indptr[0].ne(0), 1)
            self.launch(frame)
            finish(job.failed)

    def emit_tasks(self) -> None:
        raise NotImplementedError

    def lines_wanted(self, job: _Job) -> Lanes:
        raise NotImplementedError

    def launch(self, frame: Lanes) -> None:
        raise NotImplementedError

    @contextlib.contextmanager
    def function(self, suffix: str) -> Iterator[tuple[Lanes, Lanes]]:
        """A function of the job and two words, which for the thread pool are a range of tasks."""
        with self.unit.define(f"{self.name}_{suffix}", [machine_type(INT64)] * 3, inline=False) as values:
            address, first, second = (Lanes(value, INT64) for value in values)
            self._take(_Job(address))
            yield first, second
            finish()

    def _take(self, job: _Job) -> None:
        """Load what the loops need once, since for all that LLVM knows their stores could change it."""
        self.job, self.entries = job, job.entries
        self.columns = word(1) if self.is_vector else job.columns
        self.data, self.indices, self.indptr, self.x = map(
            Pointer.at, (job.data, job.indices, job.indptr, job.x), self.dtypes
        )

    def run(self, frame: Lanes, suffix: str, tasks: Lanes, grain: int, threads: Lanes) -> None:
        with when(threads <= 1):
            self.unit.call(f"{self.name}_{suffix}", self.job.address, 0, tasks)
        with when(threads > 1):
            task = self.unit.address_of(f"{self.name}_{suffix}")
            self.unit.call("oar_parallel", frame, task, self.job.address, tasks, grain, threads)

    def fail_if(self, condition: Lanes) -> None:
        with when(condition):
            self.job.failed = 1
            leave(1)

    def each_line(self, first: Lanes, end: Lanes, body: Callable[[Lanes, Lanes, Lanes], None]) -> None:
        """Emit `body(line, start, stop)`, for a range of entries that is in bounds."""

        def step(line: Lanes, start: Lanes) -> list[Lanes]:
            stop = self.indptr[line + 1].astype(INT64)
            self.fail_if(_outside(stop - start, limit - start))
            body(line, start, stop)
            return [stop]

        limit = self.entries + 1
        self.fail_if(_outside(start := self.indptr[first].astype(INT64), limit))
        accumulate(first, end, 1, [start], step)

    def each_block(self, count: Lanes, body: Callable[[Lanes, int], None]) -> None:
        """Emit `body(position, width)` for vectors that cover `count` columns, the widest first."""
        if self.is_vector:
            return body(word(0), 1)
        widest, *others = self.widths
        with for_(0, count & -widest, widest) as position:
            body(position, widest)
        for width in others:
            with when((count & width).ne(0)):
                body(count & -2 * width, width)

    def added(self, total: Lanes, entry: Lanes, x: Lanes) -> Lanes:
        """The product is rounded before it is added, so that terms cancel where SciPy's do."""
        return ew.add.emit(total, ew.multiply.emit(self.data[entry].astype(self.dtype).splat(x.width), x))


class _Gather(_Product):
    def lines_wanted(self, job: _Job) -> Lanes:
        return job.rows

    def launch(self, frame: Lanes) -> None:
        work = (self.entries + self.job.rows) * self.columns
        self.run(frame, "lines", self.job.lines, 8, work // WORK_PER_THREAD)

    def emit_tasks(self) -> None:
        with self.function("lines") as (first, end):
            self.result, self.x_rows = Pointer.at(self.job.result, self.dtype), self.job.x_rows
            self.each_line(first, end, self._line)

    def with_entry(self, total: Lanes, entry: Lanes, line: Lanes, row: Lanes, column: Lanes) -> Lanes:
        return self.added(total, entry, (self.x + row * self.columns + column).load(total.width))

    def _line(self, line: Lanes, start: Lanes, stop: Lanes) -> None:
        def block(column: Lanes, width: int) -> None:
            def term(entry: Lanes, total: Lanes) -> Lanes:
                self.fail_if(_outside(row := self.indices[entry].astype(INT64), self.x_rows))
                return self.with_entry(total, entry, line, row, column)

            def terms(entry: Lanes, *totals: Lanes) -> list[Lanes]:
                return [term(entry + k, total) for k, total in enumerate(totals)]

            def interleaved() -> Lanes:
                rest = stop - ((stop - start) & SUMS - 1)
                a, b, c, d = accumulate(start, rest, SUMS, [zero] * SUMS, terms)
                return accumulate(rest, stop, 1, [ew.add.emit(ew.add.emit(a, b), ew.add.emit(c, d))], terms)[
                    0
                ]

            def unrolled(done: int, total: Lanes) -> Lanes:
                if done == LONG_LINE - 1:
                    return total
                return branch(
                    seldom((stop - start).eq(done)),
                    lambda: total,
                    lambda: unrolled(done + 1, term(start + done, total)),
                    like=total,
                )

            zero = constant(0, self.dtype, width)
            if self.is_vector:
                total = branch(stop - start < LONG_LINE, lambda: unrolled(0, zero), interleaved, like=zero)
            else:
                (total,) = accumulate(start, stop, 1, [zero], terms)
            (self.result + line * self.columns + column).store(total)

        self.each_block(self.columns, block)


class _Diagonal(_Gather):
    def with_entry(self, total: Lanes, entry: Lanes, line: Lanes, row: Lanes, column: Lanes) -> Lanes:
        return ew.add.emit(total, select(row.eq(line + self.job.offset), self.data[entry], total.like(0)))


class _Scatter(_Product):
    def lines_wanted(self, job: _Job) -> Lanes:
        return job.x_rows

    def launch(self, frame: Lanes) -> None:
        job, size, line = self.job, self.job.rows * self.columns, Variable(0)
        with for_(0, job.parts) as part:
            window, spare = job.window(part), Pointer.at(job.spare, self.dtype) + (part - 1) * size
            window.first_line, window.first, window.end = line.get(), 0, 0
            window.sums = select(part.eq(0), job.result, spare.address)
            with when(part + 1 < job.parts):
                self._skip_to(line, self.entries // job.parts * (part + 1))
            window.end_line = select(part + 1 < job.parts, line.get(), job.lines)
        self.run(frame, "parts", job.parts, 1, job.parts)
        return_if(job.failed.ne(0), 1)
        self.run(frame, "totals", size, 64, select(job.parts > 1, size // WORK_PER_THREAD, 1))

    def _skip_to(self, line: Variable, entry: Lanes) -> None:
        """Advance to the first line that starts at `entry` or later, by bisection."""
        end = Variable(self.job.lines)
        with while_(lambda: line.get() < end.get()):
            middle = (line.get() + end.get()) >> 1
            is_before = self.indptr[middle].astype(INT64) < entry
            line.set(select(is_before, middle + 1, line.get()))
            end.set(select(is_before, end.get(), middle))

    def emit_tasks(self) -> None:
        with self.function("widen") as (address, row):
            self._widen(_Window(address), row)
        with self.function("part") as (address, _):
            self._part(_Window(address))
        with self.function("parts") as (first, end), for_(first, end) as part:
            self.unit.call(f"{self.name}_part", self.job.address, self.job.window(part).address, 0)
        with self.function("totals") as (first, end):
            self._totals(first, end)

    def _clear(self, sums: Lanes, first: Lanes, end: Lanes) -> None:
        with when(first < end):
            start = (Pointer.at(sums, self.dtype) + first).address
            self.unit.call("memset", start, 0, (end - first) * self.dtype.itemsize)

    def _widen(self, window: _Window, row: Lanes) -> None:
        self.fail_if(_outside(row, self.job.rows))
        with when(window.first.eq(window.end)):
            window.first, window.end = row, row
        margin = word(WINDOW_STEP) // self.columns
        first = select(row <= window.first, greater(row - margin, 0), window.first)
        end = select(row >= window.end, lesser(row + margin + 1, self.job.rows), window.end)
        self._clear(window.sums, first * self.columns, window.first * self.columns)
        self._clear(window.sums, window.end * self.columns, end * self.columns)
        window.first, window.end = first, end

    def _part(self, window: _Window) -> None:
        """One comparison tests that an index is both in bounds and in the window."""
        first, count, sums = Variable(0), Variable(0), Variable(0)

        def widened(row: Lanes) -> Lanes:
            return_if(self.unit.call(f"{self.name}_widen", self.job.address, window.address, row).ne(0))
            first.set(window.first)
            count.set(window.end - window.first)
            sums.set((Pointer.at(window.sums, self.dtype) + window.first * self.columns).address)
            return row - window.first

        def each(line: Lanes, start: Lanes, stop: Lanes) -> None:
            def block(column: Lanes, width: int) -> None:
                x = (self.x + line * self.columns + column).load(width)
                with for_(start, stop) as entry:
                    row = self.indices[entry].astype(INT64) - first.get()
                    row = branch(
                        _outside(row, count.get()), lambda: widened(row + first.get()), lambda: row, like=row
                    )
                    place = Pointer.at(sums.get(), self.dtype) + row * self.columns + column
                    place.store(self.added(place.load(width), entry, x))

            self.each_block(self.columns, block)

        self.each_line(window.first_line, window.end_line, each)

    def _totals(self, first: Lanes, end: Lanes) -> None:
        """Complete a range of the result's elements. The first part has put its sums there."""

        def used(window: _Window) -> list[Lanes]:
            return [lesser(greater(row * self.columns, first), end) for row in (window.first, window.end)]

        job, result = self.job, Pointer.at(self.job.result, self.dtype)
        low, high = used(job.window(word(0)))
        self._clear(job.result, first, low)
        self._clear(job.result, high, end)
        with for_(1, job.parts) as part:
            sums = Pointer.at(job.window(part).sums, self.dtype)
            with for_(*used(job.window(part))) as position:
                result[position] = ew.add.emit(result[position], sums[position])


_KINDS = {"gather": _Gather, "diagonal": _Diagonal, "scatter": _Scatter}
