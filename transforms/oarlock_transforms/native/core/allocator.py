"""Memory for buffers.

A small block that is released waits in its frame's free list, so a loop allocates nothing after its
first iterations. A large one waits in a pool that outlives the call, so its pages are not faulted in again.
"""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

from oarlock_dialect.lanes import Lanes, greater, instruction
from oarlock_transforms.native.core.builder import (
    WORD,
    Pointer,
    Unit,
    Variable,
    atomic_swap,
    for_,
    leave,
    return_if,
    when,
    while_,
    word,
)
from oarlock_transforms.native.core.frame import (
    BLOCK_WORDS,
    SIZE_CLASSES,
    Block,
    Field,
    Frame,
    Record,
    Records,
)
from oarlock_transforms.target import Target

ALIGNMENT = 64
LARGEST_SMALL = ALIGNMENT << (SIZE_CLASSES - 1)
POOL_LIMIT = 256 << 20
POOL_LIMIT_ON_MISS = 32 << 20
"""Before new memory is taken the pool shrinks to this, so it adds little to a program's peak."""
HUGE_PAGES_FROM, MADV_HUGEPAGE = 4 << 20, 14


class _Pool(Record):
    lock, first, size = Field(0), Field(1), Field(2)


def _bit_length(x: Lanes) -> Lanes:
    return 64 - instruction("math.ctlz", x)


def _size_class(size: Lanes) -> Lanes:
    return _bit_length((greater(size, 1) - 1) | (ALIGNMENT - 1)) - ALIGNMENT.bit_length() + 1


def define(unit: Unit, target: Target) -> None:
    define_blocks(unit, target)
    _define_frame_blocks(unit)


def define_blocks(unit: Unit, target: Target) -> None:
    """`new_block` and `drop_block`, which belong to no call."""

    def the_pool() -> _Pool:
        return _Pool(unit.state("pool_of_blocks", 3).address)

    @contextlib.contextmanager
    def locked_pool() -> Iterator[_Pool]:
        pool = the_pool()
        with while_(lambda: atomic_swap(pool.place("lock"), 1).ne(0)):
            unit.call("sched_yield")
        yield pool
        atomic_swap(pool.place("lock"), 0)

    @unit.function
    def reset_allocator() -> None:
        """After a fork. A thread that held the lock is gone, and may have left the list half changed."""
        pool = the_pool()
        with when(pool.lock.ne(0)):
            pool.lock, pool.first, pool.size = 0, 0, 0

    @unit.function
    def from_pool(size: Lanes) -> Lanes:
        found = Variable(0)
        with locked_pool() as pool:
            link = Variable(pool.place("first").address)
            with while_(lambda: Pointer.at(link.get())[0].ne(0) & found.get().eq(0)):
                block = Block(Pointer.at(link.get())[0])
                with when((block.capacity >= size) & (block.capacity <= size + (size >> 2))):
                    found.set(block.address)
                    Pointer.at(link.get())[0] = block.next_free
                    pool.size -= block.capacity
                link.set(block.place("next_free").address)
            with while_(lambda: found.get().eq(0) & (pool.size > POOL_LIMIT_ON_MISS)):
                block = Block(pool.first)
                pool.first, pool.size = block.next_free, pool.size - block.capacity
                unit.call("free", block.allocation)
        return found.get()

    @unit.function
    def new_block(size: Lanes) -> Lanes:
        capacity = Variable(word(ALIGNMENT) << _size_class(size))
        with when(size > LARGEST_SMALL):
            pooled = from_pool(size)
            return_if(pooled.ne(0), pooled)
            # Eight sizes to a doubling, so that a slowly growing array finds its block again.
            slack = (word(1) << _bit_length(size) - 4) - 1
            capacity.set((size + slack) & ~slack)
        allocation = unit.call("malloc", capacity.get() + ALIGNMENT + BLOCK_WORDS * WORD)
        return_if(allocation.eq(0))
        if "linux" in target.triple:
            with when(size >= HUGE_PAGES_FROM):
                unit.call("madvise", allocation & -4096, capacity.get(), MADV_HUGEPAGE)
        block = Block((allocation + ALIGNMENT - 1) & -ALIGNMENT)
        block.allocation, block.capacity = allocation, capacity.get()
        return block.address

    @unit.function
    def drop_block(address: Lanes) -> None:
        block, kept = Block(address), Variable(0)
        with (
            when(block.capacity > LARGEST_SMALL),
            locked_pool() as pool,
            when(pool.size + block.capacity <= POOL_LIMIT),
        ):
            block.next_free, pool.first, pool.size = pool.first, address, pool.size + block.capacity
            kept.set(1)
        with when(kept.get().eq(0)):
            unit.call("free", block.allocation)


def _define_frame_blocks(unit: Unit) -> None:
    @unit.function
    def allocate(frame_address: Lanes, size: Lanes) -> Lanes:
        """A block with a count of 1, or 0 if there is no memory."""
        frame = Frame(frame_address)
        with when(size <= LARGEST_SMALL):
            waiting = frame.free_list(_size_class(size))
            with when(waiting[0].ne(0)):
                block = Block(waiting[0])
                waiting[0], block.count = block.next_free, 1
                frame.used_bytes += block.capacity
                leave(block.address)
        block = Block(unit.call("oar_new_block", size))
        return_if(block.address.eq(0))
        block.count, block.owner, block.holds_records = 1, 0, 0
        block.next_held, block.held_by = frame.held, frame.place("held").address
        with when(frame.held.ne(0)):
            Block(frame.held).held_by = block.place("next_held").address
        frame.held = block.address
        frame.used_bytes += block.capacity
        return block.address

    @unit.function
    def reclaim(frame_address: Lanes, address: Lanes) -> None:
        """Take back a block whose count has reached 0."""
        frame, block = Frame(frame_address), Block(address)
        frame.used_bytes -= block.capacity
        block.finalise(unit)
        with when(block.holds_records.ne(0)):
            block.holds_records, records = 0, Records(block.data)
            with for_(0, records.length * records.counted) as position:
                Block(records.record(position)[0]).release(unit, frame)
            Block(records.storage).release(unit, frame)
        with when(block.capacity <= LARGEST_SMALL):
            waiting = frame.free_list(_size_class(block.capacity))
            block.next_free, waiting[0] = waiting[0], address
            leave()
        Pointer.at(block.held_by)[0] = block.next_held
        with when(block.next_held.ne(0)):
            Block(block.next_held).held_by = block.held_by
        unit.call("oar_drop_block", address)

    @unit.function
    def drop_held(frame_address: Lanes) -> None:
        """End a call: free all its blocks but those that now have an owner."""
        frame = Frame(frame_address)
        with while_(lambda: frame.held.ne(0)):
            block = Block(frame.held)
            frame.held, owner = block.next_held, block.owner
            with when(owner.eq(0)):
                block.finalise(unit)
                unit.call("oar_drop_block", block.address)
            unit.call("oar_drop_owner", owner)
