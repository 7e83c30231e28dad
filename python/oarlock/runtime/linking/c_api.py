"""The entries of NumPy's C API, and of Python's, that compiled code calls while it holds the GIL."""

from __future__ import annotations

import ctypes

from oarlock.runtime.linking.routines import numpy_api

_POSITIONS = {
    "PyArray_Type": 2,
    "PyArray_CopyInto": 50,
    "PyArray_New": 93,
    "PyArray_Partition": 296,
    "PyArray_ArgPartition": 297,
}


def address(name: str) -> int:
    if name == "Py_DecRef":
        return ctypes.cast(ctypes.pythonapi.Py_DecRef, ctypes.c_void_p).value or 0
    return int(numpy_api()[_POSITIONS[name]])
