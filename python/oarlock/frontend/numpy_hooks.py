"""Instances of the user's classes as arguments of NumPy's functions.

NumPy lets an argument take a call over, through a special member or a method named like an array's. Compiled
code models only `__array__`, so it refuses an instance that has any other such hook.
"""

from __future__ import annotations

import enum
import inspect
import types
from typing import TYPE_CHECKING, Any

import numpy as np

from oarlock.frontend import admission, classes
from oarlock.frontend import values as v
from oarlock.frontend.diagnostics import USE_OUTSIDE, name_of
from oarlock.frontend.provenance import is_stand_in
from oarlock_dialect.schema import Unsupported

if TYPE_CHECKING:
    from oarlock.frontend.tracer import Tracer

_CONVERSIONS = (np.array, np.asarray, np.asanyarray, np.ascontiguousarray, np.asfortranarray)
_CONVERSION_HOOKS = ("__array_interface__", "__array_struct__", "__buffer__")
_DISPATCH_HOOKS = ("__array_ufunc__", "__array_function__", "__array_wrap__")
_ARRAY_MEMBERS = tuple(
    name for name in dir(np.ndarray) if name[0] != "_" and name not in ("base", "ctypes", "data", "device")
)
"""`np.mean(x)` calls `x.mean`, and `np.shape(x)` reads `x.shape`."""
_CONVERTING_MODULES = ("numpy.linalg", "numpy.fft", "numpy._core.shape_base")
_TAKING_ANY_OBJECT = (
    np.isscalar,
    np.iterable,
    np.fromiter,
    np.apply_along_axis,
    np.fromfunction,
    np.piecewise,
)


def belongs_to_numpy(function: Any) -> bool:
    if isinstance(getattr(function, "__self__", function), np.ufunc) or isinstance(function, np.ufunc):
        return True
    module = getattr(function, "__module__", None) or ""
    return module.partition(".")[0] in ("numpy", "scipy") and function not in _TAKING_ANY_OBJECT


def converted(t: Tracer, function: Any, arguments: tuple[Any, ...]) -> tuple[Any, ...]:
    """`arguments`, with an array for each instance that has `__array__`. It is the same tuple if there are none."""
    is_conversion = function in _CONVERSIONS and t.frame.is_users
    hooks = _CONVERSION_HOOKS if is_conversion else (*_CONVERSION_HOOKS, *_DISPATCH_HOOKS)
    members = _ARRAY_MEMBERS if t.frame.is_users and _may_defer(function) else ()
    instances = [x for x in arguments if isinstance(x, v.Object | tuple | enum.Enum) and _is_users(x)]
    for instance in instances:
        kind = v.python_type(instance)
        found = classes.defines(t, kind, *hooks, *members, "__getattr__")
        if isinstance(instance, v.Object):
            stored = (x for x in (*_CONVERSION_HOOKS, *members) if x in t.read(instance).key)
            found = found or next(stored, None)
            t.inputs.note_keys(instance)
        if found:
            raise Unsupported(
                f"{name_of(function)} may defer to the `{found}` of this {kind.__name__}, which cannot be compiled",
                USE_OUTSIDE,
            )
    arrays = [x for x in instances if isinstance(x, v.Object) and classes.special(t, x, "__array__")]
    if function in _CONVERSIONS or not arrays:
        return arguments
    return tuple(t.call(np.asarray, x) if isinstance(x, v.Object) and x in arrays else x for x in arguments)


def _is_users(value: Any) -> bool:
    kind = v.python_type(value)
    return not is_stand_in(kind) and (bool(admission.users_bases(kind)) or kind is types.SimpleNamespace)


def _may_defer(function: Any) -> bool:
    """NumPy's C functions, and those of a few modules, make arrays of their arguments before all else."""
    if function is np.result_type:
        return True
    written = getattr(function, "_implementation", function)
    return inspect.isfunction(written) and not written.__globals__["__name__"].startswith(_CONVERTING_MODULES)
