"""Frees the objects of the heap that a call can no longer reach, by marking and sweeping.

Any word on the native stack or in a register that points into a cell keeps it alive, as LLVM may hold only the
address of a field. From there on the layouts say where the handles are. Rows are never roots: a program loads their
address again after any call that may collect, so it still holds the vector.
"""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

from mlir.dialects import llvm

from oarlock_dialect.lanes import Lanes, greater, lesser, machine_type, select
from oarlock_dialect.types import INT64, UINT64
from oarlock_transforms.native.core.builder import (
    WORD,
    Pointer,
    Unit,
    Variable,
    finish,
    for_,
    leave,
    return_if,
    stack,
    when,
    while_,
)
from oarlock_transforms.native.core.frame import BLOCK_WORDS, Block, Field, Frame, Record
from oarlock_transforms.native.core.heap_cells import CELL_CLASSES, Chunk, FreeRun, Heap, cell_bytes
from oarlock_transforms.native.core.heap_objects import (
    ARRAY,
    RECORD,
    VECTOR,
    BoxedArray,
    HeapObject,
    Vector,
    handles_in,
    kind_in,
    size_in,
)
from oarlock_transforms.target import Target

_MARKED = 1 << 30
"""The bit above a layout code. It is set only during a collection."""
LEAST_GROWTH, MOST_EXTRA_GROWTH = 4 << 20, 64 << 20


def allowance(live: Lanes) -> Lanes:
    """How many more bytes a call may take before it collects again. A small heap may triple, and a large one double."""
    return greater(live + lesser(live, MOST_EXTRA_GROWTH), LEAST_GROWTH)


def postpone_collection(frame: Frame) -> None:
    """For a heap that holds no garbage: it is new, or the entry has just filled it."""
    Heap(frame.heap).collect_at = frame.used_bytes + allowance(frame.used_bytes)


class _Marking(Record):
    WORDS = 4
    chunks, chunk_count = Field(0), Field(1)
    """A table of their addresses, in order."""
    waiting = Field(2)
    """The top of the stack of marked objects that are not scanned yet. It has room for every cell, and lies above the table."""
    root_bytes = Field(3)


def define(unit: Unit, target: Target) -> None:
    _define_marking(unit)
    _define_sweeping(unit)

    with unit.define("mark_and_sweep", [machine_type(INT64)], inline=False) as (address,):
        _collect(unit, Frame(Lanes(address, INT64)))
        finish()

    with unit.define("collect_with_registers", [machine_type(INT64)], inline=False) as (address,):
        # This makes the function save, on the stack, every register that its callers expect it to keep.
        llvm.call_intrinsic(None, "llvm.eh.unwind.init", [], [], [])
        unit.call("mark_and_sweep", Lanes(address, INT64))
        llvm.inline_asm(None, [], "", "", has_side_effects=True)  # A tail call would restore them first.
        finish()

    @unit.function
    def heap_collect_if_due(frame_address: Lanes) -> None:
        frame = Frame(frame_address)
        with when(frame.heap.ne(0)), when(frame.used_bytes > Heap(frame.heap).collect_at):
            unit.call("collect_with_registers", frame_address)


@contextlib.contextmanager
def _each_chunk(heap: Heap) -> Iterator[Chunk]:
    at = Variable(heap.chunks)
    with while_(lambda: at.get().ne(0)):
        yield (chunk := Chunk(at.get()))
        at.set(chunk.next)


def _collect(unit: Unit, frame: Frame) -> None:
    heap, marking = Heap(frame.heap), _Marking(stack(_Marking.WORDS).address)
    chunk_count, cell_count = Variable(0), Variable(0)
    with _each_chunk(heap) as chunk:
        chunk_count.set(chunk_count.get() + 1)
        cell_count.set(cell_count.get() + (chunk.end - chunk.start) // cell_bytes(chunk.cell_class))
    # Only the pages that marking touches are ever mapped. Without the room, the allocation that is due may fail.
    return_if((table := unit.call("malloc", (chunk_count.get() + cell_count.get() + 1) * WORD)).eq(0))
    marking.chunks, marking.chunk_count, marking.root_bytes = table, 0, 0
    with _each_chunk(heap) as chunk:
        Pointer.at(table)[marking.chunk_count] = chunk.address
        marking.chunk_count += 1
    marking.waiting = bottom = table + marking.chunk_count * WORD
    unit.call("qsort", table, marking.chunk_count, WORD, unit.address_of("oar_heap_compare"), returns=None)
    with for_(0, CELL_CLASSES) as number:
        cells = heap.cells(number)
        with for_(cells.cursor, cells.limit, cell_bytes(number)) as unused:
            HeapObject(unused).header = 0
        cells.cursor = cells.limit = cells.next_run = 0
    _mark_roots(unit, frame, marking)
    unit.call("oar_heap_mark_reached", marking.waiting, bottom)
    unit.call("free", table)
    free_bytes = unit.call("oar_heap_sweep", frame.address)
    heap.collect_at = frame.used_bytes + allowance(frame.used_bytes - free_bytes + marking.root_bytes)


def _mark_roots(unit: Unit, frame: Frame, marking: _Marking) -> None:
    """The entry keeps the call's inputs, outputs and checkpoint on the stack, below the frame."""

    def mark_between(low: Lanes, high: Lanes) -> None:
        unit.call("oar_heap_mark_words", marking.address, low & -WORD, high)

    mark_between(marking.address, select(frame.stack_base.eq(0), frame.address, frame.stack_base))
    outer = Variable(frame.outer_stacks)
    with while_(lambda: outer.get().ne(0)):
        words = Pointer.at(outer.get())
        mark_between(words[0], words[1])
        outer.set(words[2])
    with when(frame.twins.ne(0)):
        twins = Pointer.at(frame.twins)
        mark_between(twins[0], twins[0] + twins[1] * WORD)


def _mark(found: HeapObject, waiting: Variable) -> None:
    """A free cell has the code 0."""
    code = found.code
    with when((code - 1).bitcast(UINT64) < _MARKED - 1):
        found.set_code(code | _MARKED)
        with when(kind_in(code).eq(VECTOR) | (kind_in(code).eq(RECORD) & handles_in(code).ne(0))):
            Pointer.at(waiting.get())[0] = found.address
            waiting.set(waiting.get() + WORD)


def _define_marking(unit: Unit) -> None:
    @unit.function
    def heap_compare(first: Lanes, second: Lanes) -> Lanes:
        return select(Pointer.at(first)[0] < Pointer.at(second)[0], -1, 1)

    @unit.function
    def heap_mark_words(address: Lanes, low: Lanes, high: Lanes) -> None:
        """Mark each cell that one of these words points into."""
        marking = _Marking(address)
        table, count, waiting = Pointer.at(marking.chunks), marking.chunk_count, Variable(marking.waiting)
        return_if(count.eq(0))
        least, most = table[0], Chunk(table[count - 1]).end
        with (
            for_(low, high, WORD) as place,
            when(((found := Pointer.at(place)[0]) >= least) & (found < most)),
        ):
            position, left = Variable(0), Variable(count)
            with while_(lambda: left.get() > 1):
                middle = position.get() + (half := left.get() >> 1)
                position.set(select(table[middle] <= found, middle, position.get()))
                left.set(left.get() - half)
            chunk = Chunk(table[position.get()])
            with when((found >= chunk.start) & (found < chunk.end)):
                _mark(HeapObject(found - (found - chunk.start) % cell_bytes(chunk.cell_class)), waiting)
        marking.waiting = waiting.get()
        marking.root_bytes += high - low

    @unit.function
    def heap_mark_reached(top: Lanes, bottom: Lanes) -> None:
        """Mark all that the waiting objects lead to."""
        waiting = Variable(top)
        with while_(lambda: waiting.get() > bottom):
            waiting.set(waiting.get() - WORD)
            scanned = HeapObject(Pointer.at(waiting.get())[0])
            code, first, rows = scanned.code, Variable(scanned.fields), Variable(1)
            with when(kind_in(code).eq(VECTOR)):
                vector = Vector(scanned.address)
                first.set(vector.first)
                rows.set(select(handles_in(code).eq(0), 0, vector.length))
                with when(vector.has_cell):
                    _mark(HeapObject(vector.start - WORD), waiting)
            with for_(0, rows.get()) as row, for_(0, handles_in(code)) as position:
                with when((handle := Pointer.at(first.get() + row * size_in(code))[position]).ne(0)):
                    _mark(HeapObject(handle), waiting)


def _define_sweeping(unit: Unit) -> None:
    def free(frame: Frame, dead: HeapObject, code: Lanes) -> None:
        with when(kind_in(code).eq(VECTOR)):
            Vector(dead.address).release_rows(unit, frame)
        with when(kind_in(code).eq(ARRAY)), when((block := BoxedArray(dead.address).block).ne(0)):
            Block(block).release(unit, frame)
        dead.header = 0

    @unit.function
    def heap_sweep_chunk(frame_address: Lanes, address: Lanes) -> Lanes:
        """Returns how many of its bytes are free. If not all are, its class gets them."""
        frame, chunk = Frame(frame_address), Chunk(address)
        cells, size = Heap(frame.heap).cells(chunk.cell_class), cell_bytes(chunk.cell_class)
        start, end = chunk.start, chunk.end
        run_start, free_bytes = Variable(start), Variable(0)

        def end_run(at: Lanes) -> None:
            with when((length := at - run_start.get()).ne(0)):
                run = FreeRun(run_start.get())
                run.header, run.next, cells.next_run = length << 32, cells.next_run, run.address
                free_bytes.set(free_bytes.get() + length)

        with for_(start, end, size) as at:
            code = (cell := HeapObject(at)).code
            with when(code >= _MARKED):
                cell.set_code(code - _MARKED)
                end_run(at)
                run_start.set(at + size)
            with when(code < _MARKED):
                free(frame, cell, code)
        with when(run_start.get().eq(start)):
            leave(end - start)
        end_run(end)
        return free_bytes.get()

    @unit.function
    def heap_sweep(frame_address: Lanes) -> Lanes:
        """Free the cells without marks, and release the empty chunks. Returns the free bytes of the others."""
        frame, free_bytes = Frame(frame_address), Variable(0)
        link = Variable(Heap(frame.heap).place("chunks").address)
        with while_(lambda: Pointer.at(link.get())[0].ne(0)):
            chunk = Chunk(Pointer.at(link.get())[0])
            freed = heap_sweep_chunk(frame_address, chunk.address)
            with when(is_empty := freed.eq(chunk.end - chunk.start)):
                Pointer.at(link.get())[0] = chunk.next
                Block(chunk.address - BLOCK_WORDS * WORD).release(unit, frame)
            with when(~is_empty):
                free_bytes.set(free_bytes.get() + freed)
                link.set(chunk.place("next").address)
        return free_bytes.get()
