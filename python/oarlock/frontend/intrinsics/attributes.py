"""`getattr` and `hasattr`, which fall back on `__getattr__` or a default where the lookup finds nothing."""

from __future__ import annotations

import enum
import types
from typing import Any

import numpy as np

from oarlock.frontend.control import flow
from oarlock.frontend.evaluation.calls import evaluate_now
from oarlock.frontend.intrinsics.attribute_lookup import find, may_run_code, unreadable
from oarlock.frontend.model import values as v
from oarlock.frontend.model.table import intrinsic
from oarlock.frontend.objects import classes
from oarlock.frontend.objects.classes import MISSING
from oarlock.frontend.provenance import is_library, is_library_module, is_stand_in
from oarlock.frontend.state.tracer import Tracer
from oarlock.tensor.core import Tensor
from oarlock_dialect.schema import Unsupported

_NO_ATTRIBUTE = object()


@intrinsic(getattr)
def _getattr(t: Tracer, owner: Any, name: Any, default: Any = MISSING) -> Any:
    name = t.constant(name, "the name of an attribute")

    def otherwise() -> Any:
        if (fallback := _fallback(t, owner, name)) is not None:
            return (
                t.call(fallback, name) if default is MISSING else t.call(_or_default, default, fallback, name)
            )
        if isinstance(owner, v.Object):
            t.outside.note_entry(owner, name, None)  # Its absence is state, as `None` would be.
        if _really_has(owner, name):
            raise unreadable(owner, name)
        if default is MISSING:
            t.throw(AttributeError(f"'{v.public_type(owner).__name__}' object has no attribute '{name}'"))
        return default

    is_caught = default is not MISSING or hasattr(v.python_type(owner), "__getattr__")
    if is_caught and may_run_code(t, owner, name):
        given = t.call(_or_default, _NO_ATTRIBUTE, object.__getattribute__, owner, name)
        return flow.split(t, given, lambda option: otherwise() if option is _NO_ATTRIBUTE else option)
    return flow.bound_value(t, find(t, owner, name), otherwise)


@intrinsic(object.__getattribute__)
def _get_without_fallback(t: Tracer, owner: Any, name: Any) -> Any:
    found = find(t, owner, name := t.constant(name, "the name of an attribute"))
    return flow.bound_value(t, found, lambda: t.throw(AttributeError(name)))


def _or_default(default: Any, get: Any, *arguments: Any) -> Any:
    try:
        return get(*arguments)
    except AttributeError:
        return default


def _fallback(t: Tracer, owner: Any, name: str) -> Any:
    """The `__getattr__` of an instance or a module, if it has one."""
    if isinstance(owner, types.ModuleType) and not is_library_module(owner.__name__):
        found = t.read(t.inputs.entry_of(vars(owner), "__getattr__"))
        return None if found is MISSING else found
    is_instance = isinstance(owner, v.Object) and not hasattr(owner.kind, "__stands_for__")
    return classes.special(t, owner, "__getattr__") if is_instance else None


def _really_has(owner: Any, name: str) -> bool:
    """Whether CPython would find an attribute for which compiled code has nothing."""
    if isinstance(owner, v.Runtime):
        return hasattr(_example(owner), name)
    if isinstance(owner, v.Super):
        return name in vars(super)
    if isinstance(owner, type):
        return any(name in vars(base) for base in type(owner).__mro__)
    kind = v.public_type(owner)
    if isinstance(owner, v.Object | v.Compound | tuple | enum.Enum):
        return any(name in vars(base) for base in kind.__mro__ if is_library(base))
    return hasattr(owner, name)


def _example(value: v.Runtime) -> Any:
    """A real object of the same type and rank."""
    if not isinstance(value, v.Array):
        return value.type.python()
    array = np.zeros((1,) * value.rank, value.dtype)
    return Tensor(array) if value.tensor_info.tensor else array if value.type.ref else array[()]


@intrinsic(hasattr)
def _hasattr(t: Tracer, owner: Any, name: Any) -> Any:
    """What compiled code cannot do with a built-in value does not change the attributes that it has."""
    name, kind = t.constant(name, "the name of an attribute"), v.public_type(owner)
    if t.frame.is_users and isinstance(owner, v.Runtime):
        found = evaluate_now(t, hasattr, _example(owner), name)
        if classes.may_be_tensor(owner) and found != hasattr(Tensor, name):
            raise Unsupported(
                f"an `InputSpec` takes both arrays and tensors, and only one of those has `{name}`",
                "call the function with a real argument, and save it without `input_spec`",
            )
        return found
    if t.frame.is_users and is_stand_in(kind) and name not in ("__iter__", "__next__"):
        raise unreadable(owner, name)
    is_container = isinstance(owner, v.Object | v.Text | v.String | v.Range) and kind.__module__ in (
        "builtins",
        "collections",
    )
    if t.frame.is_users and is_container:
        return hasattr(kind, name) or (name == "__dict__" and bool(kind.__dictoffset__))
    return t.call(_has_attribute, owner, name)


def _has_attribute(owner: Any, name: str) -> bool:
    return getattr(owner, name, _NO_ATTRIBUTE) is not _NO_ATTRIBUTE
