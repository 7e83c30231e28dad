"""The host code's calls of the CUDA driver. `oarlock.runtime.cuda` has made the context current.

All work goes to the legacy default stream, so each step is ordered after every earlier one.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from oarlock_dialect.lanes import Lanes, constant, greater, machine_type, select
from oarlock_dialect.types import INT32, INT64
from oarlock_transforms.host.lower_host import FAILED
from oarlock_transforms.native.core.builder import (
    WORD,
    Integer,
    Pointer,
    Unit,
    finish,
    for_,
    leave,
    return_if,
    size_in_bytes,
    stack,
    when,
)
from oarlock_transforms.native.core.frame import PERMANENT, Block, Field, Frame, Record
from oarlock_transforms.native.cpython.pausing import acquire_gil, release_gil

LEGACY_STREAM = 1
MAX_BLOCKS = 2**31 - 1
LAUNCH_WORK = 1 << 12
"""What a launch is charged beyond its threads, towards the next pause for signals and other threads."""

BOX_FUNCTION = "oar_box_on_device"


class Table(Record):
    """What the runtime fills in when it links a program. The kernels' handles follow the fields."""

    report = Field(0)
    """The Python function that raises the error of a failed call."""
    pool, literals, blas = Field(1), Field(2), Field(3)

    def kernel(self, number: int) -> Lanes:
        return self.words[4 + number]


class DeviceMemory(Record):
    """The data of a host block that stands for device memory, and counts the references to it."""

    start, size = Field(0), Field(1)


def _helper(body: Callable[..., Integer]) -> Callable[..., Lanes]:
    """Make a method a function of the module, which is defined when it is first called."""

    @functools.wraps(body)
    def call(self: DriverCalls, *arguments: Integer) -> Lanes:
        return self.unit.call(self.defined(body), *arguments)

    return call


class DriverCalls:
    def __init__(self, unit: Unit) -> None:
        self.unit = unit

    def defined(self, body: Any, name: str = "") -> str:
        symbol = name or f"cuda_{body.__name__.lstrip('_')}"
        if not self.unit.has(symbol):
            types = [machine_type(INT64)] * (body.__code__.co_argcount - 1)
            with self.unit.define(symbol, types, export=bool(name), inline=False) as arguments:
                finish(body(self, *(Lanes(argument, INT64) for argument in arguments)))
        return symbol

    @property
    def table(self) -> Table:
        return Table(self.unit.address_of("oar_cuda_table"))

    def checked(self, frame: Lanes, name: str, *arguments: Integer, failure: int = FAILED) -> None:
        """Call the library. If that fails, return `failure` with the exception set."""
        status = self.unit.call(name, *arguments, returns=INT32)
        with when(status.ne(0)):
            text = self.unit.data(f"name_of_{name}", np.frombuffer(f"{name}\0".encode(), np.uint8))
            self._report(frame, text.address, status.astype(INT64))
            leave(failure)

    def _call_python(self, function: Lanes, *numbers: Lanes) -> Lanes:
        objects = stack(len(numbers))
        for k, number in enumerate(numbers):
            objects[k] = self.unit.call("PyLong_FromLongLong", number)
            return_if(objects[k].eq(0))
        result = self.unit.call("PyObject_Vectorcall", function, objects.address, len(numbers), 0)
        for k in range(len(numbers)):
            self.unit.call("Py_DecRef", objects[k])
        return result

    @_helper
    def _report(self, frame: Lanes, name: Lanes, status: Lanes) -> Lanes:
        acquire_gil(self.unit, Frame(frame))
        return self._call_python(self.table.report, name, status)

    def _free(self, block: Lanes) -> int:
        """A failure here is one of the context, which the next call that is checked reports."""
        start = DeviceMemory(Block(block).data).start
        self.unit.call("cuMemFreeAsync", start, LEGACY_STREAM, returns=INT32)
        return 0

    @_helper
    def _allocate(self, frame: Lanes, size: Lanes) -> Lanes:
        block = Block(self.unit.call("oar_allocate", frame, 2 * WORD))
        return_if(block.address.eq(0))
        memory = DeviceMemory(block.data)
        memory.size = greater(size, 1)
        arguments = memory.address, memory.size, self.table.pool, LEGACY_STREAM
        self.checked(frame, "cuMemAllocFromPoolAsync", *arguments, failure=0)
        block.finaliser = self.unit.address_of(self.defined(DriverCalls._free))
        return block.address

    def allocate(self, frame: Frame, count: Lanes, dtype: np.dtype) -> tuple[Block, Pointer]:
        block = Block(self._allocate(frame.address, size_in_bytes(count, dtype)))
        return_if(block.address.eq(0), FAILED)
        return block, Pointer.at(DeviceMemory(block.data).start, dtype)

    @_helper
    def _launch(
        self, frame: Lanes, kernel: Lanes, blocks: Lanes, threads: Lanes, words: Lanes, count: Lanes
    ) -> int:
        """`words` holds the arguments, and then room for their addresses."""
        return_if(blocks.eq(0))
        addresses = Pointer.at(words) + count
        with for_(0, count) as k:
            addresses[k] = words + k * WORD
        # The driver refuses an empty grid, so too large a one fails and is not cut to 32 bits.
        grid = select(blocks.bitcast(np.uint64) <= MAX_BLOCKS, blocks, 0).astype(INT32)
        one, no_bytes = constant(1, INT32), constant(0, INT32)
        shape = grid, one, one, threads.astype(INT32), one, one
        self.checked(frame, "cuLaunchKernel", kernel, *shape, no_bytes, LEGACY_STREAM, addresses.address, 0)
        Frame(frame).budget -= blocks * threads + LAUNCH_WORK
        return 0

    def launch(
        self, frame: Frame, number: int, blocks: Integer, threads: int, arguments: Sequence[Lanes]
    ) -> None:
        words = stack(2 * len(arguments))
        for k, argument in enumerate(arguments):
            words[k] = argument
        kernel = self.table.kernel(number)
        status = self._launch(frame.address, kernel, blocks, threads, words.address, len(arguments))
        return_if(status.ne(0), FAILED)

    @_helper
    def _copy_back(self, frame: Lanes, target: Lanes, source: Lanes, size: Lanes) -> int:
        release_gil(self.unit, Frame(frame))  # The copy waits for all the kernels before it.
        self.checked(frame, "cuMemcpyDtoH_v2", target, source, size)
        Frame(frame).budget -= LAUNCH_WORK
        return 0

    def read(self, frame: Frame, place: Pointer) -> Lanes:
        copy = stack(1, place.dtype)
        status = self._copy_back(frame.address, copy.address, place.address, place.dtype.itemsize)
        return_if(status.ne(0), FAILED)
        return copy.load()

    def _box(self, frame: Lanes, words: Lanes, leaf: Lanes, is_result: Lanes) -> Lanes:
        """A recipe's function for an array on the device, which leaves the work to the call's first argument.

        That gets the size of the memory if it is to own it from now on, and the input's mark if it is one.
        """
        block, size = Block(Pointer.at(words)[0]), stack(1)
        size[0] = 0
        with when(is_result.ne(0) & (block.count < PERMANENT // 2)):
            size[0], block.finaliser = DeviceMemory(block.data).size, 0
        return self._call_python(Pointer.at(Frame(frame).registers)[0], words, leaf, size[0], block.owner)

    def define_box(self) -> None:
        self.defined(DriverCalls._box, BOX_FUNCTION)
