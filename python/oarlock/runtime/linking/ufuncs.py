"""The inner loops of ufuncs, which compiled code names by a ufunc's dotted name and the loop's dtypes."""

from __future__ import annotations

import contextlib
import ctypes
import functools
import importlib
import importlib.machinery
import sys
import threading
from collections.abc import Sequence
from typing import Any

import numpy as np

from oarlock.errors import LoadError

_CLEAR_FLOAT_FLAGS = 27
"""The position of `PyUFunc_clearfperr` in NumPy's C API for ufuncs."""

_IMPORTED_ON_DEMAND = ("scipy.special", "numpy.fft")
"""A saved file cannot have any other module imported."""

_SHAREABLE = """beta betaln binom boxcox boxcox1p chdtr chdtrc dawsn ellipe ellipk entr erf erfc erfcx erfi exp1
expi expit exprel fresnel gamma gammainc gammaincc gammaln gammasgn huber i0 i0e i1 i1e iv ive j0 j1 jv k0 k0e k1 k1e
kl_div kv kve log_expit log_ndtr loggamma logit ndtr ndtri pdtr pdtrc poch psi rel_entr rgamma sici wofz xlog1py xlogy
y0 y1 yv _riemann_zeta _zeta""".split()
"""These of SciPy's keep no state, and reach Python only if `scipy.special.errstate` asks for that."""

_TRANSFORMS = "numpy.fft._pocketfft_umath"

_held = threading.local()
_hold = functools.partial(setattr, _held, "error")


class _Ufunc(ctypes.Structure):
    """The start of NumPy's `PyUFuncObject`."""

    _fields_ = (
        ("head", ctypes.c_byte * object.__basicsize__),
        ("counts", ctypes.c_int * 4),
        ("loops", ctypes.POINTER(ctypes.c_void_p)),
        ("states", ctypes.POINTER(ctypes.c_void_p)),
        ("others", ctypes.c_void_p * 16),
        ("operand_flags", ctypes.POINTER(ctypes.c_uint32)),
    )


def loop_name(given: Sequence[np.dtype], made: Sequence[np.dtype]) -> str:
    return "->".join(",".join(dtype.name for dtype in dtypes) for dtypes in (given, made))


def position_of(ufunc: np.ufunc, loop: str) -> int | None:
    """Where the ufunc's table has that loop, unless it has none that compiled code can call."""
    fields = _Ufunc.from_address(id(ufunc))
    if fields.operand_flags and any(fields.operand_flags[: ufunc.nin]):  # It may write to an input.
        return None
    for position, codes in enumerate(ufunc.types):
        given, made = ([np.dtype(code) for code in part] for part in codes.split("->"))
        if loop_name(given, made) == loop and fields.loops[position]:
            return position
    return None


def name_of(ufunc: np.ufunc) -> str | None:
    """Its dotted name in a module that is written in C or is installed, where nothing rebinds that name."""
    name = ufunc.__name__
    homes = [module for module in ("scipy.special", "numpy") if _namespace(module).get(name) is ufunc]
    for is_home in (_is_extension, _is_installed):
        homes = homes or [x for x in list(sys.modules) if _namespace(x).get(name) is ufunc and is_home(x)]
    # Several of SciPy's extensions hold its private ufuncs, but only this one does so in every release.
    home = "scipy.special._ufuncs" if "scipy.special._ufuncs" in homes else min(homes, key=len, default=None)
    return home and f"{home}.{name}"


def _namespace(module: str) -> dict[str, Any]:
    """It runs no code of the module's, as reading an attribute of a lazy one would."""
    with contextlib.suppress(AttributeError):
        return object.__getattribute__(sys.modules.get(module), "__dict__")
    return {}


def _is_extension(module: str) -> bool:
    return str(_namespace(module).get("__file__")).endswith(tuple(importlib.machinery.EXTENSION_SUFFIXES))


def _is_installed(module: str) -> bool:
    return "-packages/" in str(_namespace(module).get("__file__"))


def _find(name: str, loop: str) -> tuple[np.ufunc, int]:
    """The ufunc that a program names, and the position of the loop. Raises `LoadError` if either is missing."""
    module, _, attribute = name.rpartition(".")
    package = module.partition(".")[0]
    for known in (x for x in _IMPORTED_ON_DEMAND if name.startswith(f"{x}.")):
        try:
            importlib.import_module(known)
        except ImportError as error:
            raise LoadError(
                f"the program calls `{name}`, so it needs the package {package}: {error}"
            ) from None
    if sys.modules.get(module) is None:
        raise LoadError(
            f"the program calls `{name}`, so it needs the package {package}: import `{module}` before loading it"
        )
    ufunc = _namespace(module).get(attribute)
    if type(ufunc) is not np.ufunc or (position := position_of(ufunc, loop)) is None:
        raise LoadError(
            f"the program calls the ufunc `{name}` for {loop}, which this release of {package} lacks"
        )
    return ufunc, position


def require(name: str, loop: str) -> None:
    """Raise `LoadError` unless this process has that elementwise loop."""
    address(f"{name}:{loop}:1")


def address(details: str) -> int:
    """That of the record which `oar_inner_loop` reads. The last of the details says how many sizes the loop gets."""
    name, loop, sizes = details.split(":")
    ufunc, position = _find(name, loop)
    if ufunc.signature is not None and sizes == "1":  # It would read past the end of its tables.
        raise LoadError(f"the program calls `{name}`, which is not an elementwise ufunc")
    return ctypes.addressof(_record(ufunc, position))


def capsule_table(capsule: Any, name: bytes | None = None) -> Any:
    """The addresses that an extension module exports as its C API."""
    pointer_of = ctypes.PYFUNCTYPE(ctypes.POINTER(ctypes.c_void_p), ctypes.py_object, ctypes.c_char_p)
    return pointer_of(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, name)


@functools.cache
def _record(ufunc: np.ufunc, position: int) -> ctypes.Array[ctypes.c_void_p]:
    fields, special = _Ufunc.from_address(id(ufunc)), _namespace("scipy.special._ufuncs")
    is_shareable = ufunc.__name__ in _SHAREABLE and special.get(ufunc.__name__) is ufunc
    capsule = np._core._multiarray_umath._UFUNC_API  # type: ignore[attr-defined]
    return (ctypes.c_void_p * 7)(
        fields.loops[position],
        fields.states[position] if fields.states else None,
        ufunc.nargs,
        capsule_table(capsule)[_CLEAR_FLOAT_FLAGS],
        id(_scipy_ignores_errors) if is_shareable else None,
        id(_hold),
        _errno_location() if _namespace(_TRANSFORMS).get(ufunc.__name__) is ufunc else None,
    )


def _errno_location() -> int | None:
    name = "__error" if sys.platform == "darwin" else "__errno_location"
    return ctypes.cast(ctypes.CDLL(None)[name], ctypes.c_void_p).value


def _scipy_ignores_errors() -> bool:
    """Its settings belong to one thread, and so does an exception. None of the shareable loops allocates."""
    settings = sys.modules["scipy.special._ufuncs"].geterr()
    return all(action == "ignore" for kind, action in settings.items() if kind != "memory")


def take_held_error() -> Exception:
    """What a loop has just raised on this thread, where the program goes on to a handler."""
    return vars(_held).pop("error")
