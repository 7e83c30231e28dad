"""Finds where this release of CPython counts a thread's frames, which its C API does not tell."""

from __future__ import annotations

import ctypes
import sys

_SEARCHED_FIELDS = 20
_thread_state = ctypes.PYFUNCTYPE(ctypes.c_void_p)(("PyThreadState_Get", ctypes.pythonapi))


def depth_counter_offset() -> int:
    """In a `PyThreadState`, that of the int which each frame takes one from, and which the limit follows."""
    fields = (ctypes.c_int * _SEARCHED_FIELDS).from_address(_thread_state())

    def fields_at(depth: int) -> list[int]:
        return fields_at(depth - 1) if depth else fields[:]

    shallow, deep = fields_at(0), fields_at(2)
    for position in range(_SEARCHED_FIELDS - 1):
        if shallow[position] - deep[position] == 2 and deep[position + 1] == sys.getrecursionlimit():
            return position * ctypes.sizeof(ctypes.c_int)
    raise RuntimeError("this Python does not count its recursion depth as CPython 3.11 to 3.14 do")
