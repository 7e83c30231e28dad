"""The simulated device's memory, and the native half that runs kernels on it."""

import ctypes
import itertools
import mmap
import pickle

import numpy as np

from oarlock.runtime.linking import cache, linker
from simulator.layout import DEVICE, SLOT_BITS, SLOT_WORDS, SLOTS, STACK_BYTES, THREADS

NO_RESERVE = 0x4000
GARBAGE, LARGEST_FILLED = 0xFB, 1 << 26


class Violation(Exception):
    """Something that the driver's documentation forbids."""


def require(condition, rule):
    if not condition:
        raise Violation(rule)


def _untouched(size):
    """Memory whose pages exist only once they are used."""
    return np.frombuffer(mmap.mmap(-1, size, mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | NO_RESERVE), np.uint8)


def _machine_code():
    """It is left beside the cache, for a later process that has no compiler."""
    if not (path := cache.folder() / "simulator.pickle").exists():
        from simulator import machine

        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        path.write_bytes(pickle.dumps(machine.build()))
    return pickle.loads(path.read_bytes())


class Memory:
    """A slot is reused only after all the others, so stale addresses fault."""

    def __init__(self):
        self.machine = linker.link(*_machine_code())
        self.slots = np.zeros((SLOTS, SLOT_WORDS), np.int64)
        self.stacks = _untouched(THREADS * STACK_BYTES)
        self.backing = {}
        self._numbers = itertools.cycle(range(1, SLOTS))

    def call(self, name, *words):
        """It keeps the GIL, so one kernel runs at a time."""
        return ctypes.PYFUNCTYPE(*[ctypes.c_int64] * (1 + len(words)))(self.machine[f"oar_{name}"])(*words)

    def set_up(self, free):
        self.call("set_up", self.slots.ctypes.data, self.stacks.ctypes.data, free)

    def allocate(self, size, is_shared=False):
        address = next(at for n in self._numbers if (at := DEVICE + (n << SLOT_BITS)) not in self.backing)
        data = np.full(size, GARBAGE, np.uint8) if size <= LARGEST_FILLED else _untouched(size)
        stamps = np.zeros(2 * size * is_shared, np.int64)
        self.backing[address] = data, stamps
        self.slots[(address - DEVICE) >> SLOT_BITS] = data.ctypes.data, size, stamps.ctypes.data * is_shared
        return address

    def free(self, address):
        self.slots[(address - DEVICE) >> SLOT_BITS] = 0
        del self.backing[address]

    def bytes_at(self, address, size):
        offset = address % (1 << SLOT_BITS)
        require(address - offset in self.backing, "the address is not in device memory")
        data, _ = self.backing[address - offset]
        require(offset + size <= len(data), "the range passes the end of its allocation")
        return data[offset : offset + size]
