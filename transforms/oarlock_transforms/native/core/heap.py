"""New objects on the heap, and the room for a vector's rows."""

from __future__ import annotations

from oarlock_dialect.lanes import Lanes, greater, lesser, select
from oarlock_dialect.types import INT64, UINT64
from oarlock_transforms.native.core.builder import WORD, Pointer, Unit, Variable, leave, return_if, when, word
from oarlock_transforms.native.core.collector import postpone_collection
from oarlock_transforms.native.core.frame import Block, Frame
from oarlock_transforms.native.core.heap_cells import Chunk, FreeRun, Heap, cell_bytes, class_of
from oarlock_transforms.native.core.heap_objects import (
    LARGEST_ROWS_IN_CELL,
    OWN_ROWS_AT,
    ROWS_CODE,
    VECTOR_BYTES,
    HeapObject,
    Vector,
    object_bytes,
    size_in,
)
from oarlock_transforms.target import Target

LEAST_CHUNK, LARGEST_CHUNK = 512, 256 << 10
"""Each chunk of a class is larger than the last, so a call with few objects takes little."""
_CLEARED_IN_LINE, _SPARE_ROWS = 4, 3
_MOST_OWN_ROWS = 512 - OWN_ROWS_AT
MOST_ROWS = 2**44
"""Their bytes cannot overflow a word, whatever the layout."""


def define(unit: Unit, target: Target) -> None:
    _define_objects(unit)
    _define_rows(unit)


def _clear(unit: Unit, first: Lanes, size: Lanes) -> None:
    """Zeros, up to a whole word, and in at least one. For a few words, a call of `memset` would cost more than all else."""
    with when(is_short := size <= _CLEARED_IN_LINE * WORD):
        for position in range(_CLEARED_IN_LINE):
            Pointer.at(first)[lesser(greater(size - 1, 0) >> 3, position)] = 0
    with when(~is_short):
        unit.call("memset", first, 0, size)


def vector_with_room(unit: Unit, frame: Lanes, code: Lanes, size: Lanes) -> Vector:
    """An empty one, for rows of `size` bytes. Returns 0 from the function if there is no memory.

    Its cell is made large enough for them if they are few, so that reaching them is no second cache miss.
    """
    wanted = select(size <= _MOST_OWN_ROWS, greater(OWN_ROWS_AT + size, VECTOR_BYTES), VECTOR_BYTES)
    made = Vector(unit.call("oar_heap_cell", frame, wanted))
    return_if(made.address.eq(0))
    made.header = code
    made.make_empty(cell_bytes(class_of(wanted)))
    with when(size > _MOST_OWN_ROWS):
        return_if(unit.call("oar_heap_move_rows", frame, made.address, size, 0).ne(0))
    return made


def _define_objects(unit: Unit) -> None:
    @unit.function
    def heap_refill(frame_address: Lanes, number: Lanes) -> Lanes:
        """Give a class some free cells. Returns the heap, or 0 if there is no memory."""
        frame = Frame(frame_address)
        with when(frame.heap.eq(0)):
            return_if(
                (block := Block(unit.call("oar_allocate", frame_address, Heap.WORDS * WORD))).address.eq(0)
            )
            frame.heap = unit.call("memset", block.data, 0, Heap.WORDS * WORD)
            postpone_collection(frame)
        cells, size = (heap := Heap(frame.heap)).cells(number), cell_bytes(number)
        with when((run := FreeRun(cells.next_run)).address.ne(0)):
            cells.cursor, cells.limit, cells.next_run = run.address, run.end, run.next
            leave(heap.address)
        cells.chunk_bytes = lesser(greater(cells.chunk_bytes * 4, LEAST_CHUNK), LARGEST_CHUNK)
        room = greater((cells.chunk_bytes - Chunk.WORDS * WORD) // size, 1) * size
        block = Block(unit.call("oar_allocate", frame_address, room + Chunk.WORDS * WORD))
        return_if(block.address.eq(0))
        chunk = Chunk(block.data)
        chunk.next, chunk.cell_class, chunk.end = heap.chunks, number, chunk.start + room
        heap.chunks, cells.cursor, cells.limit = chunk.address, chunk.start, chunk.end
        return heap.address

    @unit.function
    def heap_cell(frame_address: Lanes, size: Lanes) -> Lanes:
        """A cell of at least `size` bytes, whose header the caller must set, or 0."""
        frame, number, is_ready = Frame(frame_address), class_of(size), Variable(0)
        with when(frame.heap.ne(0)):
            cells = Heap(frame.heap).cells(number)
            is_ready.set(cells.limit - cells.cursor)
        with when(is_ready.get().eq(0)):
            return_if(heap_refill(frame_address, number).eq(0))
        cells = Heap(frame.heap).cells(number)
        cells.cursor = (cell := cells.cursor) + cell_bytes(number)
        return cell

    @unit.function
    def heap_record(frame: Lanes, code: Lanes) -> Lanes:
        """A record or a boxed array that is all zeros, or 0. It never collects."""
        made = HeapObject(heap_cell(frame, size := object_bytes(code)))
        return_if(made.address.eq(0))
        made.header = code
        _clear(unit, made.fields, size - WORD)
        return made.address

    @unit.function
    def heap_zeroed_cells(frame_address: Lanes, code: Lanes, most: Lanes) -> Lanes:
        """The `CellClass` for records with that code, or 0. Of its next cells, at least one and at most `most` are zeros."""
        return_if((cell := heap_cell(frame_address, size := object_bytes(code))).eq(0))
        cells = Heap(Frame(frame_address).heap).cells(class_of(size))
        cells.cursor = unit.call(
            "memset", cell, 0, lesser(most * cell_bytes(class_of(size)), cells.limit - cell)
        )
        return cells.address

    @unit.function
    def heap_vector(frame: Lanes, code: Lanes, length: Lanes) -> Lanes:
        """A vector of `length` rows of zeros, or 0. It never collects."""
        return_if(length.bitcast(UINT64) > MOST_ROWS)
        made = vector_with_room(unit, frame, code, size := length * size_in(code))
        made.length = length
        _clear(unit, made.first, size)
        return made.address

    @unit.function
    def heap_new(frame: Lanes, size: Lanes) -> Lanes:
        """A cell for a program, which unlike the entry has all its handles where the collector finds them."""
        unit.call("oar_heap_collect_if_due", frame)
        return heap_cell(frame, size)


def _define_rows(unit: Unit) -> None:
    @unit.function
    def heap_move_rows(frame: Lanes, address: Lanes, size: Lanes, before: Lanes) -> Lanes:
        """Move the rows to new room of at least `size` bytes, `before` bytes into it. Returns 1 if there is none."""
        vector, start, end = Vector(address), Variable(0), Variable(0)
        with when(size <= LARGEST_ROWS_IN_CELL):
            return_if((cell := HeapObject(unit.call("oar_heap_cell", frame, size + WORD))).address.eq(0), 1)
            cell.header = ROWS_CODE
            start.set(cell.fields)
            end.set(cell.address + cell_bytes(class_of(size + WORD)))
        with when(size > LARGEST_ROWS_IN_CELL):
            return_if((block := Block(unit.call("oar_allocate", frame, size))).address.eq(0), 1)
            start.set(block.data)
            end.set(block.data + block.capacity)
        first = start.get() + before
        with when(vector.length.ne(0)):
            unit.call("memmove", first, vector.first, vector.length * size_in(vector.code))
        vector.release_rows(unit, Frame(frame))
        vector.start, vector.first, vector.end = start.get(), first, end.get()
        return word(0)

    def room_behind(vector: Vector, used: Lanes) -> Lanes:
        return vector.end - vector.first - used

    @unit.function
    def heap_reserve(frame: Lanes, address: Lanes, gap: Lanes, in_front: Lanes) -> Lanes:
        """Make room for `gap` more bytes at one end of the rows. Returns 1 if there is no memory.

        As many rows again then fit there, so the cost of moving them is constant for each. The other end keeps some
        of its room, or growth at both ends in turn would move them each time.
        """
        vector, at_front = Vector(address), in_front.ne(0)
        row = size_in(vector.code)
        used, kept = vector.length * row, (vector.length >> 1) * row
        before = select(at_front, greater(gap, used), lesser(vector.first - vector.start, kept))
        behind = select(
            at_front, lesser(room_behind(vector, used), kept), greater(gap, used + _SPARE_ROWS * row)
        )
        with when((size := before + used + behind) <= vector.end - vector.start):
            vector.first = unit.call("memmove", vector.start + before, vector.first, used)
            leave()
        unit.call("oar_heap_collect_if_due", frame)
        return heap_move_rows(frame, address, size, before)

    @unit.function
    def heap_insert(frame: Lanes, address: Lanes, position: Lanes, count: Lanes) -> None:
        """Open a gap of zeros, by moving the rows on its shorter side. Returns 1 if there is no memory."""
        vector = Vector(address)
        row = size_in(vector.code)
        return_if(count > MOST_ROWS - vector.length, 1)
        used, head, gap = vector.length * row, position * row, count * row
        at_front = head < used - head
        with when(select(at_front, vector.first - vector.start, room_behind(vector, used)) < gap):
            return_if(heap_reserve(frame, address, gap, at_front.astype(INT64)).ne(0), 1)
        with when(at_front):
            vector.first = unit.call("memmove", vector.first - gap, vector.first, head)
        with when(~at_front & (head < used)):
            unit.call("memmove", vector.first + head + gap, vector.first + head, used - head)
        unit.call("memset", vector.first + head, 0, gap)
        vector.length += count

    @unit.function
    def heap_remove(address: Lanes, position: Lanes, count: Lanes) -> None:
        """Close a gap, by moving the rows on its shorter side."""
        vector = Vector(address)
        row = size_in(vector.code)
        vector.length -= count
        head, gap, tail = position * row, count * row, (vector.length - position) * row
        with when(head < tail):
            vector.first = unit.call("memmove", vector.first + gap, vector.first, head)
            leave()
        unit.call("memmove", vector.first + head, vector.first + head + gap, tail)
