"""The support library, with an allocator that ends every buffer at a page that cannot be touched.

A new buffer holds rubbish and a released one is unmapped, so stale reads show too. Each object of the heap is
such a buffer, and every allocation of one collects first.
"""

import functools
import mmap
from unittest import mock

from oarlock.runtime.linking import linker
from oarlock_dialect.lanes import constant, select
from oarlock_dialect.registration import mlir_session
from oarlock_dialect.types import INT32
from oarlock_transforms.compile import compile_library
from oarlock_transforms.native.core import allocator, collector, heap
from oarlock_transforms.native.core.builder import WORD, atomic_add, return_if
from oarlock_transforms.native.core.frame import BLOCK_WORDS, Block
from oarlock_transforms.target import host_target

PAGE, HEADER = mmap.PAGESIZE, BLOCK_WORDS * WORD


def _define_blocks(unit, target):
    @unit.function
    def count_blocks(change):
        return atomic_add(unit.state("live_blocks", 1), change)

    @unit.function
    def reset_allocator():
        pass

    @unit.function
    def new_block(size):
        size = (size + WORD - 1) & -WORD  # A header is made of aligned words, and LLVM relies on that.
        room = (size + HEADER + PAGE - 1) & -PAGE
        access, flags = mmap.PROT_READ | mmap.PROT_WRITE, mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS
        start = unit.call("mmap", 0, room + PAGE, *(constant(x, INT32) for x in (access, flags, -1)), 0)
        return_if(start.eq(-1))
        unit.call("mprotect", start + room, PAGE, constant(0, INT32), returns=INT32)
        unit.call("memset", start, 0x4D, room)
        block = Block(start + room - size - HEADER)
        block.allocation, block.capacity = start, size
        count_blocks(1)
        return block.address

    @unit.function
    def drop_block(address):
        block = Block(address)
        count_blocks(-1)
        unit.call(
            "munmap", block.allocation, block.data + block.capacity + PAGE - block.allocation, returns=INT32
        )


def _allowance(live):
    """None at first. Later a little, or a program with thousands of objects would take minutes."""
    return select(live < 32 << 10, -live, live >> 4)


def _code_of():
    with (
        mock.patch.multiple(allocator, define_blocks=_define_blocks, LARGEST_SMALL=-1),
        mock.patch.object(heap, "LARGEST_CHUNK", 0),
        mock.patch.object(collector, "allowance", _allowance),
        linker.lock,
        mlir_session(),
    ):
        return compile_library(host_target())


@functools.cache
def support():
    return linker.Support(_code_of)


def live_blocks():
    """How many buffers and objects have been made and not released."""
    return support().core.call("count_blocks", 0)


def guarded(function):
    """The same compiled or loaded function, which from now on uses that allocator."""
    function.support = support()
    return function
