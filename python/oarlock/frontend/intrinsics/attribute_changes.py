"""`setattr` and `delattr`."""

from __future__ import annotations

import dataclasses
import enum
import types
from typing import Any

import numpy as np

from oarlock.frontend.model import admission
from oarlock.frontend.model import values as v
from oarlock.frontend.model.diagnostics import USE_OUTSIDE
from oarlock.frontend.model.table import TABLE, intrinsic
from oarlock.frontend.objects import classes
from oarlock.frontend.objects.classes import MISSING
from oarlock.frontend.provenance import is_library, is_stand_in
from oarlock.frontend.state.tracer import Tracer
from oarlock_dialect.schema import Unsupported

_WITHOUT_ATTRIBUTES = (types.NoneType, bool, int, float, complex, str, bytes, list, dict)


def _is_on_heap(owner: Any = None, name: Any = None, *_: Any) -> bool:
    """A slot takes a value of several types whole, so its options need no branch each."""
    return v.is_on_heap(owner) and type(name) is str


@intrinsic(setattr, keeps_choices=_is_on_heap)
def _setattr(t: Tracer, owner: Any, name: Any, value: Any) -> None:
    name = t.constant(name, "the name of an attribute")
    if isinstance(owner, types.ModuleType) and not hasattr(types.ModuleType, name):
        return t.assign(t.inputs.entry_of(vars(owner), name), value)
    if isinstance(owner, type) and _is_plain_class_attribute(t, owner, name):
        return t.assign(t.inputs.attribute_of(owner, name), value)
    if v.python_type(owner) is np.ndarray and (setter := TABLE.get(f"ndarray.{name}.setter")):
        return t.call(setter.function, owner, value)
    if isinstance(owner, tuple):
        found = classes.class_attribute(t, type(owner).__mro__, name)
        if isinstance(found, admission.FIELD_GETTER) or (found is MISSING and not type(owner).__dictoffset__):
            t.throw(AttributeError("can't set attribute"))
    if v.python_type(owner) in _WITHOUT_ATTRIBUTES and not hasattr(v.python_type(owner), name):
        t.throw(AttributeError(f"'{v.python_type(owner).__name__}' object has no attribute '{name}'"))
    _change(t, owner, name, "__setattr__", value)


def _is_plain_class_attribute(t: Tracer, kind: type, name: str) -> bool:
    is_plain = not (is_library(kind) or isinstance(kind, enum.EnumType) or name.startswith("__"))
    return is_plain and not classes.defines(t, type(kind), name)


@intrinsic(delattr)
def _delattr(t: Tracer, owner: Any, name: Any) -> None:
    _change(t, owner, t.constant(name, "the name of an attribute"), "__delattr__")


def _change(t: Tracer, owner: Any, name: str, method: str, *value: Any) -> None:
    """Set or delete an attribute through the class's `method`."""
    _require_instance(t, owner, name)
    for base in owner.kind.__mro__:
        if classes.is_generated(t, base, method):  # It is a frozen dataclass.
            if owner.kind is base or name in (field.name for field in dataclasses.fields(base)):
                complaint = f"cannot {'assign to' if value else 'delete'} field '{name}'"
                key = (dataclasses.FrozenInstanceError, tuple(t.emitter.call_stack()), None)
                t.throw(v.Raised(key, ((complaint,), False, None)))
        elif (found := classes.own_attribute(t, base, method)) is not MISSING:
            t.call(classes.bound(t, found, owner, owner.kind), name, *value)
            return


def _has_setter(stand_in: v.Object, name: str) -> bool:
    """Whether a stand-in says, with a property, what an assignment to the real object's attribute does."""
    found = getattr(stand_in.kind, name, None)
    return isinstance(found, property) and found.fset is not None


def _require_instance(t: Tracer, owner: Any, name: str) -> None:
    if isinstance(owner, v.Opaque):
        raise classes.refusal_of(owner, name)
    is_instance = isinstance(owner, v.Object) and owner.kind not in (list, dict)
    is_hidden = is_instance and t.frame.is_users and is_stand_in(owner.kind) and not _has_setter(owner, name)
    if not is_instance or is_hidden or name in ("__dict__", "__class__"):
        what = "class" if isinstance(owner, type) else v.public_type(owner).__name__
        raise Unsupported(f"`{name}` of this {what} cannot be changed in compiled code", USE_OUTSIDE)


@intrinsic(
    *(
        getattr(base, x)
        for base in (object, types.SimpleNamespace, BaseException)
        for x in ("__setattr__", "__delattr__")
    ),
    keeps_choices=_is_on_heap,
)
def _change_plainly(t: Tracer, owner: v.Object, name: Any, value: Any = MISSING) -> None:
    """Without a `value`, the attribute is deleted."""
    _require_instance(t, owner, name := t.constant(name, "the name of an attribute"))
    found, whose = classes.class_attribute(t, owner.kind.__mro__, name), owner.kind.__name__
    given, is_deletion = (owner,) if value is MISSING else (owner, value), value is MISSING
    if isinstance(found, property):
        if (function := found.fdel if is_deletion else found.fset) is None:
            role = "deleter" if is_deletion else "setter"
            t.throw(AttributeError(f"property '{name}' of '{whose}' object has no {role}"))
        t.call(classes.function_in(t, function), *given)
    elif isinstance(found, v.Object | v.Opaque) and classes.is_descriptor(t, found, "__set__", "__delete__"):
        method = "__delete__" if is_deletion else "__set__"
        t.call(classes.special(t, found, method) or t.throw(AttributeError(method)), *given)
    elif (is_deletion and classes.entry(t, owner, name) is MISSING) or not (
        owner.kind.__dictoffset__ or isinstance(found, types.MemberDescriptorType)
    ):
        t.throw(AttributeError(f"'{whose}' object has no attribute '{name}'"))
    else:
        classes.set_entry(t, owner, name, value)
