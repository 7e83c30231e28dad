"""The library functions that compiled code calls directly: NumPy's sorts, and LAPACK."""

from __future__ import annotations

import ctypes
import functools
from collections.abc import Iterable
from pathlib import Path

import numpy as np

_GET_FUNCTIONS, _SORTS = 365, {"sort": 33, "argsort": 36}
"""Positions in NumPy's C API, and in the `PyArray_ArrFuncs` that the first gives."""
_STABLE = 2


def addresses(routines: Iterable[str]) -> dict[str, int]:
    return {
        f"oar_routine_{name}": _lapack(name) if is_lapack(name) else _sort(*name.split("_"))
        for name in routines
    }


def is_lapack(routine: str) -> bool:
    return "_" not in routine


@functools.cache
def numpy_api() -> ctypes._Pointer[ctypes.c_void_p]:
    table = ctypes.PYFUNCTYPE(ctypes.POINTER(ctypes.c_void_p), ctypes.py_object, ctypes.c_char_p)
    return table(("PyCapsule_GetPointer", ctypes.pythonapi))(np._core._multiarray_umath._ARRAY_API, None)  # type: ignore[attr-defined]


def _sort(name: str, stable: str, dtype: str) -> int:
    functions_of = ctypes.PYFUNCTYPE(ctypes.POINTER(ctypes.c_void_p), ctypes.py_object)(
        numpy_api()[_GET_FUNCTIONS]
    )
    return int(functions_of(np.dtype(dtype))[_SORTS[name] + _STABLE * int(stable)])


@functools.cache
def _openblas() -> ctypes.CDLL:
    import scipy_openblas32

    (path,) = Path(scipy_openblas32.get_lib_dir()).glob("libscipy_openblas*")
    library = ctypes.CDLL(str(path))
    library.scipy_LAPACKE_set_nancheck(0)  # NumPy lets a NaN through to the result.
    return library


def _lapack(name: str) -> int:
    return ctypes.cast(getattr(_openblas(), f"scipy_LAPACKE_{name}"), ctypes.c_void_p).value or 0
