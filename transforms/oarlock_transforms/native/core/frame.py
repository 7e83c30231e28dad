"""The records that generated code and the runtime share. Every field is one word."""

from __future__ import annotations

from typing import Any

from oarlock_dialect.lanes import Lanes
from oarlock_transforms.native.core.builder import ANY_BUFFER, WORD, Integer, Pointer, Unit, when, word


class Field:
    def __init__(self, index: int) -> None:
        self.index = index

    def __get__(self, record: Any, owner: type | None = None) -> Lanes:
        return record.word(self.index).load()

    def __set__(self, record: Any, value: Integer) -> None:
        record.word(self.index).store(word(value))


class Record:
    def __init__(self, address: Lanes, region: int | None = None) -> None:
        self.address, self.words = address, Pointer(Pointer.at(address).value, region=region)

    def word(self, index: int) -> Pointer:
        return self.words + index

    def place(self, field: str) -> Pointer:
        return self.words + vars(type(self))[field].index


CHECKPOINT_REGION, HEADER_REGION, HEAP_REGION, CURSOR_REGION = range(ANY_BUFFER - 4, ANY_BUFFER)
"""For `Pointer.region`: the checkpoint, the headers of objects, `Frame.heap`, and the cursors of its cells."""

BLOCK_WORDS = 8
IN_BYTES = 2
"""Added to the word that says whether an array is writable, if its offset and strides count bytes."""

PERMANENT = 2**62
"""The count of a block that is not ours to free."""


class Block(Record):
    """The header just before a buffer's data. An array from the caller has only the first two fields."""

    count = Field(0)
    owner = Field(1)
    """The NumPy array that keeps the data alive, if there is one yet."""
    capacity = Field(2)
    next_held = Field(3)
    held_by = Field(4)
    """The address of the word that points to this block in the frame's chain."""
    next_free = Field(5)
    allocation = Field(6)
    holds_records = Field(7)
    finaliser = Field(7)
    """Above 1, the same word is a function that frees what the block stands for, such as device memory."""

    def finalise(self, unit: Unit) -> None:
        with when(self.finaliser > 1):
            unit.call_address(self.finaliser, self.address)
            self.finaliser = 0

    @property
    def data(self) -> Lanes:
        return self.address + BLOCK_WORDS * WORD

    def release(self, unit: Unit, frame: Frame) -> None:
        self.count -= 1
        with when(self.count.eq(0)):
            unit.call("oar_reclaim", frame.address, self.address)


class Records(Record):
    """A list: the data of a block whose `holds_records` is set."""

    first = Field(0)
    length = Field(1)
    record_bytes = Field(2)
    counted = Field(3)
    storage = Field(4)
    end = Field(5)

    def record(self, position: Lanes) -> Pointer:
        return Pointer.at(self.first + position * self.record_bytes)

    @property
    def has_room(self) -> Lanes:
        return self.record(self.length + 1).address <= self.end

    def add_blank(self, position: Lanes, frame: Frame) -> None:
        """Count a record whose place is free. Until it is set, it refers to nothing that could be released."""
        self.record(position)[0] = frame.permanent_block.address
        self.length += 1


NEVER_READ, STALE, CURRENT = range(3)
SIZE_CLASSES = 9
FRAME_WORDS = 30 + SIZE_CLASSES


class Frame(Record):
    """The state of one call, on the caller's stack."""

    outputs = Field(0)
    budget = Field(1)
    """Work left before the next `oar_pause`."""
    held = Field(2)
    """The chain of every block that the call has allocated."""
    thread_state = Field(3)
    """Set while the GIL is released."""
    last_signal_check = Field(4)
    plan = Field(5)
    registers = Field(6)
    inputs = Field(7)
    overlapping = Field(8)
    share_size = Field(9)
    """How many elements each thread took in the last kernel that had the work for several."""
    interrupted = Field(10)
    """Set while a `KeyboardInterrupt` waits for a point at which the program can deal with it."""
    last_serial = Field(11)
    outside = Field(12)
    """`NEVER_READ` until an `oar.due` has held, and then `CURRENT` until the interpreter next runs, which makes it `STALE`."""
    claim = Field(13)
    """The call's hold on the outside locations that it reads and changes, if it has one."""
    checkpoint = Field(14)
    """The address of the words that `oar.set_checkpoint` writes."""
    locks, holds_locks = Field(15), Field(16)
    """The plan's `Locks`, if the call draws from generators that are outside it."""
    drawing = Field(17)
    """How many draws of many values are under way, which other threads and signal handlers must not come between."""

    heap = Field(18)
    """The state of the heap, once the call has an object on it."""
    twins = Field(19)
    """What pairs objects on the heap with Python's, once the call has converted one."""
    stack_base = Field(20)
    """The high end of the part of the present native stack that the call uses, or 0 for the frame's own address."""
    outer_stacks = Field(21)
    """If the call has moved to another stack: three words, the low and high ends of the one before, and then this again."""
    stack_limit = Field(22)
    """A recursive callee that finds itself below this address moves to a new stack."""
    home_stack = Field(23)
    """While a recursive program runs: where it left the thread's own stack."""
    used_bytes = Field(24)
    """Of the blocks that the call has allocated and not released."""
    earlier_work = Field(25)
    """What the call had done by its last pause."""
    converted_bytes, packed_items = Field(26), Field(27)
    """How much of its arguments the entry has put on the heap, and how many of their items into arrays."""

    @property
    def permanent_block(self) -> Block:
        return Block((self.words + 28).address)

    def free_list(self, size_class: Lanes) -> Pointer:
        return self.words + 30 + size_class
