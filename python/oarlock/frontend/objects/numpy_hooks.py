"""Instances of the user's classes as arguments of NumPy's functions.

NumPy lets an argument take a call over, through a special member or a method named like an array's. Compiled
code models only `__array__`, so it refuses an instance that has any other such hook.
"""

from __future__ import annotations

import enum
import inspect
import operator
import types
from collections.abc import Sequence
from typing import Any

import numpy as np

from oarlock.frontend.model import admission
from oarlock.frontend.model import values as v
from oarlock.frontend.model.diagnostics import USE_OUTSIDE, name_of
from oarlock.frontend.model.hints import FixText, Hints
from oarlock.frontend.objects import classes, wide_arguments
from oarlock.frontend.provenance import is_stand_in
from oarlock.frontend.state.tracer import Tracer
from oarlock.frontend.strings.views import kind_of
from oarlock_dialect.schema import Unsupported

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
    if getattr(function, "__objclass__", None) is np.ndarray:
        return not function.__name__.startswith("_")
    module = getattr(function, "__module__", None) or ""
    return module.partition(".")[0] in ("numpy", "scipy") and function not in _TAKING_ANY_OBJECT


_READING_TEXT = (np.float64, np.frombuffer)


def _hints_to_fix(text: v.Opaque | v.String) -> Hints:
    """NumPy's functions take text only to choose what they do."""
    given = [FixText(text.source)] if isinstance(text, v.Opaque) else v.hints_of(text)
    return frozenset(hint for hint in given if isinstance(hint, FixText))


def converted(t: Tracer, function: Any, arguments: tuple[Any, ...]) -> tuple[Any, ...]:
    """`arguments` as NumPy takes those of the user's classes. It is the same tuple if that changes nothing."""
    for argument in arguments:
        if isinstance(argument, v.Opaque | v.String) and kind_of(argument) and function not in _READING_TEXT:
            t.hints.restart_with(_hints_to_fix(argument))
        if isinstance(argument, v.Opaque):
            raise classes.refusal_of(argument)
    is_conversion = function in _CONVERSIONS and t.frame.is_users
    hooks = _CONVERSION_HOOKS if is_conversion else (*_CONVERSION_HOOKS, *_DISPATCH_HOOKS)
    members = _deferred_to(function) if t.frame.is_users else ()
    instances = [x for x in arguments if isinstance(x, v.Object | tuple | enum.Enum) and _is_users(x)]
    for instance in instances:
        kind = v.python_type(instance)
        found = classes.defines(t, kind, *hooks, *members, "__getattr__")
        if isinstance(instance, v.Object):
            stored = (x for x in (*_CONVERSION_HOOKS, *members) if x in t.read(instance).key)
            found = found or next(stored, None)
            t.outside.note_keys(instance)
        if found:
            raise Unsupported(
                f"{name_of(function)} may defer to the `{found}` of this {kind.__name__}, which cannot be compiled",
                USE_OUTSIDE,
            )
    replaced = arguments if function in _CONVERSIONS else tuple(_as_numpys(t, x) for x in arguments)
    if v.Wide in map(type, v.contained(replaced)):
        replaced = tuple(wide_arguments.converted(t, function, replaced))
    return arguments if all(map(operator.is_, arguments, replaced)) else replaced


def _as_numpys(t: Tracer, value: Any) -> Any:
    if is_integer_member(value):
        return np.asarray(value)[()]
    has_array = isinstance(value, v.Object) and _is_users(value) and classes.special(t, value, "__array__")
    return t.call(np.asarray, value) if has_array else value


def is_integer_member(value: Any) -> bool:
    """Only an exact `int` takes the dtype of the array that it meets. To NumPy, a subclass is an int64."""
    return isinstance(value, enum.Enum) and isinstance(value, int)


def _is_users(value: Any) -> bool:
    kind = v.python_type(value)
    return not is_stand_in(kind) and (bool(admission.users_bases(kind)) or kind is types.SimpleNamespace)


def _deferred_to(function: Any) -> Sequence[str]:
    """NumPy's C functions, and those of a few modules, make arrays of their arguments before all else."""
    written = getattr(function, "_implementation", function)
    if not inspect.isfunction(written):
        return ("dtype",) if function is np.result_type else ()
    module, code = written.__globals__["__name__"], written.__code__
    if module == "numpy._core.fromnumeric":  # Each of these names the one member that it defers to.
        return [name for name in _ARRAY_MEMBERS if name in (*code.co_names, *code.co_consts)]
    return () if module.startswith(_CONVERTING_MODULES) else _ARRAY_MEMBERS
