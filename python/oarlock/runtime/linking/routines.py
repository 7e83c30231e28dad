"""The library functions that compiled code calls directly: NumPy's sorts and FFTs, and LAPACK."""

from __future__ import annotations

import ctypes
import functools
import importlib
from collections.abc import Iterable

import numpy as np

from oarlock.runtime.linking import openblas

FAMILIES = {"c_api": "c_api", "random": "distributions", "ufunc": "ufuncs"}
"""For a routine named `family:details`, the module beside this one whose `address(details)` finds it."""

_GET_FUNCTIONS, _SORTS = 365, {"sort": 33, "argsort": 36}
"""Positions in NumPy's C API, and in the `PyArray_ArrFuncs` that the first gives."""
_STABLE = 2


def addresses(routines: Iterable[str]) -> dict[str, int]:
    found = {}
    for name in routines:
        if ":" in name:
            family, _, details = name.partition(":")
            address = importlib.import_module(f"{__package__}.{FAMILIES[family]}").address(details)
        elif is_lapack(name):
            found["oar_set_lapack_threads"] = openblas.address("openblas_set_num_threads")
            address = openblas.routine(name)
        else:
            address = _sort(*name.split("_", 2))
        found[f"oar_routine_{name}"] = address
    return found


def is_lapack(routine: str) -> bool:
    return routine.isalnum()


@functools.cache
def numpy_api() -> ctypes._Pointer[ctypes.c_void_p]:
    table = ctypes.PYFUNCTYPE(ctypes.POINTER(ctypes.c_void_p), ctypes.py_object, ctypes.c_char_p)
    return table(("PyCapsule_GetPointer", ctypes.pythonapi))(np._core._multiarray_umath._ARRAY_API, None)  # type: ignore[attr-defined]


def _sort(name: str, stable: str, dtype: str) -> int:
    functions_of = ctypes.PYFUNCTYPE(ctypes.POINTER(ctypes.c_void_p), ctypes.py_object)(
        numpy_api()[_GET_FUNCTIONS]
    )
    return int(functions_of(np.dtype(dtype))[_SORTS[name] + _STABLE * int(stable)])
