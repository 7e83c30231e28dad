"""The table that pairs objects on the heap with Python's, and holds a reference to each of those."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable

from oarlock_dialect.lanes import Lanes, greater, machine_type, seldom
from oarlock_dialect.types import INT32, INT64, UINT64
from oarlock_transforms.native.core.builder import (
    WORD,
    Integer,
    Pointer,
    Unit,
    Variable,
    finish,
    for_,
    leave,
    return_if,
    when,
    while_,
    word,
)
from oarlock_transforms.native.core.frame import BLOCK_WORDS, Block, Field, Frame, Record
from oarlock_transforms.native.core.heap_objects import HeapObject
from oarlock_transforms.native.cpython.converting.tables import Shape
from oarlock_transforms.native.cpython.objects import drop, owned
from oarlock_transforms.target import Target

BOTTOM = 1
"""What a stack of twins holds when it is empty."""
FIRST_TWIN, TWIN_WORDS = 2, 4
RUN_LENGTH = 64
"""How many records are converted together. They stay in the nearest cache from one member to the next."""
_STATE_WORDS, _FIRST_ROOM, _FIRST_SLOTS = 28, 1024, 32
_MOST_WORDS = 2**30
"""A twin's number must fit the high half of a header."""
_GOLDEN_RATIO = -0x61C8864680B583EB


class Twin(Record):
    """Its number is its position in the table, in words.

    After these fields come the Python values that the object had when the call last looked, if it may write them.
    """

    object, handle, shape = map(Field, range(3))
    mark = Field(3)
    """Above 0, the twin below it on a stack. Below 0, the last walk that visited it.

    A text has its start here, and an array its block, which the collector then keeps.
    """
    items, values = Field(4), Field(5)
    """Lists of what a container held."""


class Twins(Record):
    """The state of a call's conversions. The collector takes the words in use for roots."""

    table, used, room, frame, release = map(Field, range(5))
    slots, slot_count, slots_left = map(Field, range(5, 8))
    """A hash table of the objects that may be reached twice. Each slot is an object and its twin's number."""
    unfilled = Field(8)
    """The stack of the twins whose newer half has no contents yet."""
    stale, walk = Field(9), Field(10)
    """The stack of those that a walk has yet to bring up to date, and the walk's mark."""
    lasting = Field(11)
    """The twins from this number on were made only to be shown."""
    settled, settled_rewrites = Field(12), Field(13)
    """How far the table and `rewrites` can be kept if what is being made now fails."""
    rewrites = Field(14)
    """A list of the changes to containers that may run Python, and so wait until all else is whole."""
    is_last = Field(15)
    """Set once the program has ended."""
    stranger = Field(16)
    """The last class that a loaded program could not place."""
    error, last_error = Field(17), Field(20)
    """Three words each, for the first exception of the present write-back, and of the one as the program ended."""
    has_writes = Field(23)
    """Whether any twin may need writing back."""
    pools = Field(24)

    def pool(self, shape: Shape) -> Pointer:
        """The vector in which texts of a shape are being put, and then how many of its bytes are taken."""
        return self.place("pools") + (shape.size >> 1)

    def twin(self, number: Lanes) -> Twin:
        """It moves when another is added."""
        return Twin(self.table + number * WORD)

    def add(self, unit: Unit, found: Lanes, handle: Lanes, shape: Shape, failure: int) -> Lanes:
        """Gives its number, or returns `failure` with an exception set. The twin takes a reference to `found`."""
        number, size = self.used, shape.twin_words
        with when(seldom(number + size > self.room)):
            return_if(unit.call("oar_widen_twins", self.address, size).ne(0), failure)
        self.used, twin = number + size, self.twin(number)
        twin.object, twin.handle, twin.shape, twin.mark = owned(found), handle, shape.address, 0
        twin.items = twin.values = 0  # Most need no more, and the loop becomes a call of `memset`.
        with for_(TWIN_WORDS + 2, size) as position:
            twin.words[position] = 0
        return number

    def push(self, stack: str, number: Lanes) -> None:
        top = self.place(stack)
        self.twin(number).mark = top[0]
        top[0] = number

    def pop(self, stack: str) -> Lanes:
        top = self.place(stack)
        twin = self.twin(number := top[0])
        top[0], twin.mark = twin.mark, self.walk
        return number

    def first_slot(self, found: Lanes) -> Lanes:
        return ((found * _GOLDEN_RATIO).bitcast(UINT64) >> 33).bitcast(INT64) & self.slot_count - 1

    def slot(self, position: Lanes) -> Pointer:
        return Pointer.at(self.slots) + 2 * position


def origin_of(handle: Lanes) -> Lanes:
    return HeapObject(handle).origin.load().astype(INT64)


def set_origin(handle: Lanes, number: Integer) -> None:
    HeapObject(handle).origin.store(word(number).astype(INT32))


def no_memory_if(unit: Unit, condition: Lanes, result: int) -> None:
    with when(seldom(condition)):
        unit.call("PyErr_NoMemory")
        leave(result)


def out_of_line(unit: Unit, body: Callable[..., Integer | None]) -> Callable[..., Lanes]:
    """As `Unit.function`, for one that LLVM must not copy into its callers, which would only lengthen the build."""
    name, count = f"oar_{body.__name__}", len(inspect.signature(body).parameters)
    with unit.define(name, [machine_type(INT64)] * count, export=True, inline=False) as arguments:
        result = body(*(Lanes(argument, INT64) for argument in arguments))
        finish(0 if result is None else result)
    return functools.partial(unit.call, name)


def define(unit: Unit, target: Target) -> None:
    function = functools.partial(out_of_line, unit)

    def new_words(frame: Lanes, count: Integer, failure: int) -> Lanes:
        """They last as long as the call."""
        block = Block(unit.call("oar_allocate", frame, count * WORD))
        no_memory_if(unit, block.address.eq(0), failure)
        return block.data

    def spare() -> Twins:
        """The state that a call takes unless another has it, which saves a small call an allocation."""
        return Twins(
            unit.state("spare_twins", _STATE_WORDS + 2 * _FIRST_SLOTS + FIRST_TWIN + _FIRST_ROOM).address
        )

    def give_up(twins: Twins, words: Lanes) -> None:
        """The first table and the first slots lie with the state."""
        with when((words - twins.address).bitcast(UINT64) > (_STATE_WORDS + 2 * _FIRST_SLOTS) * WORD):
            Block(words - BLOCK_WORDS * WORD).release(unit, Frame(twins.frame))

    @function
    def begin_twins(frame_address: Lanes, release: Lanes) -> Lanes:
        """A new state for the call, or 0 with an exception set."""
        frame, blank = Frame(frame_address), _STATE_WORDS + 2 * _FIRST_SLOTS + FIRST_TWIN
        memory = Variable(spare().address)
        with when(spare().frame.ne(0)):
            memory.set(new_words(frame_address, blank + _FIRST_ROOM, 0))
        twins = Twins(unit.call("memset", memory.get(), 0, blank * WORD))
        twins.frame, twins.release, frame.twins = frame_address, release, twins.address
        twins.slots, twins.slot_count = twins.address + _STATE_WORDS * WORD, _FIRST_SLOTS
        twins.table, twins.room = twins.slots + 2 * _FIRST_SLOTS * WORD, _FIRST_ROOM
        twins.used = twins.lasting = twins.settled = FIRST_TWIN
        twins.unfilled = twins.stale = BOTTOM
        twins.slots_left = _FIRST_SLOTS // 2
        return twins.address

    @function
    def widen_twins(address: Lanes, size: Lanes) -> None:
        """Make room for `size` more words, and two to spare. Returns 1 if it raised."""
        twins = Twins(address)
        needed = twins.used + size
        no_memory_if(unit, needed > _MOST_WORDS, 1)
        room = greater(needed, twins.room * 2)
        moved = unit.call("memcpy", new_words(twins.frame, room + 2, 1), twins.table, twins.used * WORD)
        give_up(twins, twins.table)
        twins.table, twins.room = moved, room

    @function
    def widen_slots(address: Lanes) -> None:
        """Returns 1 if it raised."""
        twins = Twins(address)
        old, count = Pointer.at(twins.slots), twins.slot_count
        twins.slots = unit.call("memset", new_words(twins.frame, 8 * count, 1), 0, 8 * count * WORD)
        twins.slot_count, twins.slots_left = 4 * count, twins.slots_left + count + (count >> 1)
        with for_(0, 2 * count, 2) as at, when(old[at].ne(0)):
            position = Variable(twins.first_slot(old[at]))
            with while_(lambda: twins.slot(position.get())[0].ne(0)):
                position.set(position.get() + 1 & twins.slot_count - 1)
            slot = twins.slot(position.get())
            slot[0], slot[1] = old[at], old[at + 1]
        give_up(twins, old.address)

    @function
    def forget_twins(address: Lanes, first: Lanes, heap_lives_on: Lanes) -> None:
        """Drop the twins from the number `first` on. That may run any Python."""
        twins = Twins(address)
        at, end = Variable(twins.twin(first).address), twins.twin(twins.used).address
        twins.used = twins.settled = first
        with while_(lambda: at.get() < end):
            twin = Twin(at.get())
            size = Shape(twin.shape).twin_words
            with when(seldom(heap_lives_on.ne(0))):
                set_origin(twin.handle, 0)
            with for_(TWIN_WORDS, size) as position, when((seen := twin.words[position]).ne(0)):
                drop(unit, seen)
            drop(unit, twin.object)
            at.set(twin.address + size * WORD)

    @function
    def drop_twins(frame: Lanes) -> None:
        """End the call's state."""
        twins = Twins(Frame(frame).twins)
        forget_twins(twins.address, FIRST_TWIN, 0)
        Frame(frame).twins = twins.frame = 0

    @function
    def end_callback(address: Lanes, has_raised: Lanes) -> None:
        """What a print has shown is dropped. What an exception holds stays the same object until the call ends."""
        twins = Twins(address)
        with when(has_raised.ne(0)):
            twins.lasting, twins.has_writes = twins.used, 1
        forget_twins(address, twins.lasting, 1)
