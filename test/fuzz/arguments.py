"""Arrays for generated programs. Each lies against a page that cannot be touched."""

import ctypes
import mmap

import numpy as np

LAYOUTS = ("C", "F", "stepped", "reversed", "padded", "repeated", "read-only")

_mprotect = ctypes.CDLL(None).mprotect
_mprotect.argtypes = (ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int)


def guarded(values, at_end):
    """A copy of `values` with an unreadable page just after it, or just before."""
    room = -(-values.nbytes // mmap.PAGESIZE) * mmap.PAGESIZE
    pages = np.frombuffer(mmap.mmap(-1, room + 2 * mmap.PAGESIZE), np.uint8)
    for offset in (0, mmap.PAGESIZE + room):
        assert _mprotect(pages.ctypes.data + offset, mmap.PAGESIZE, 0) == 0
    start = mmap.PAGESIZE + (room - values.nbytes) * at_end
    copy = pages[start : start + values.nbytes].view(values.dtype).reshape(values.shape)
    copy[...] = values
    return copy


def _values(dtype, shape, seed):
    """Small multiples of a quarter, so that most arithmetic on them is exact."""
    random, kind = np.random.default_rng(seed), np.dtype(dtype).kind
    low, high = {"b": (0, 2), "u": (0, 10), "i": (-9, 10)}.get(kind, (-12, 13))
    values = random.integers(low, high, shape)
    if kind == "c":
        values = values + 1j * random.integers(low, high, shape)
    values = np.asarray(values / 4 if kind in "fc" else values).astype(dtype)
    if kind == "f" and seed % 11 == 10 and values.size:
        values.flat[random.integers(values.size, size=2)] = random.choice([np.nan, np.inf, -np.inf], 2)
    return values


def array(dtype, shape, layout="C", seed=0):
    def packed(*sizes):
        return guarded(_values(dtype, sizes, seed), at_end=seed % 4 != 3)

    *outer, last = shape
    match layout:
        case "F":
            return packed(*shape[::-1]).T
        case "stepped":
            return packed(*outer, 2 * last)[..., 1::2]
        case "reversed":
            return np.flip(packed(*shape))
        case "padded":
            return packed(*outer, last + 3)[..., 3:]
        case "repeated":
            return np.broadcast_to(packed(*outer, 1), shape)
    made = packed(*shape)
    made.flags.writeable = layout != "read-only"
    return made
