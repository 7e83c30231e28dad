"""What `__getattribute__` finds, for each kind of owner, and `vars`."""

from __future__ import annotations

import enum
import functools
import importlib.util
import sys
import types
from collections.abc import Sequence
from typing import Any

import numpy as np

from oarlock.frontend.control import flow
from oarlock.frontend.limits import FEW_MODES
from oarlock.frontend.model import admission, table
from oarlock.frontend.model import values as v
from oarlock.frontend.model.diagnostics import USE_OUTSIDE
from oarlock.frontend.model.table import intrinsic, primitive
from oarlock.frontend.objects import classes, instances, text_calls
from oarlock.frontend.objects.classes import MISSING
from oarlock.frontend.provenance import is_library_module, is_library_stand_in, is_stand_in
from oarlock.frontend.state.inputs import STREAMS
from oarlock.frontend.state.tracer import Tracer
from oarlock.runtime.signatures import Source
from oarlock.runtime.storage import slots_of
from oarlock_dialect.schema import Unsupported

_NORMALISING = ("lower", "upper", "casefold", "startswith", "endswith")
"""Methods that programs call on a mode as often as on data."""
_DESCRIPTORS = (types.GetSetDescriptorType, types.MemberDescriptorType)


def may_run_code(t: Tracer, owner: Any, name: str) -> bool:
    """Whether a descriptor of the user's gives the attribute. It may raise `AttributeError`."""
    if isinstance(owner, v.Super):
        return True
    if not isinstance(owner, v.Object | tuple | enum.Enum | type):
        return False
    kind = owner if isinstance(owner, type) else v.python_type(owner)
    if is_stand_in(kind) or name in getattr(kind, "_member_map_", ()):
        return False
    found = classes.class_attribute(t, admission.users_bases(kind), name)
    return isinstance(found, property | functools.cached_property | v.Object | v.Choice)


def unreadable(owner: Any, name: str) -> Unsupported:
    what = getattr(owner, "__name__", None) if isinstance(owner, type | types.ModuleType) else None
    whose = f"`{what}`" if what else f"this {v.public_type(owner).__name__}"
    return Unsupported(f"the attribute `{name}` of {whose} cannot be read in compiled code", USE_OUTSIDE)


def find(t: Tracer, owner: Any, name: str) -> Any:
    """What `__getattribute__` gives, or `MISSING`."""
    match owner:
        case types.ModuleType():
            return _in_module(t, owner, name)
        case type():
            return _in_class(t, owner, name)
        case v.Super(key=after, parts=(instance,)):
            kind = instance if isinstance(instance, type) else v.python_type(instance)
            later = kind.__mro__[kind.__mro__.index(after) + 1 :]
            if isinstance(instance, type):
                return classes.bound(t, classes.class_attribute(t, later, name), MISSING, kind)
            if name == "__init__":
                return v.Partial(None, (initialise, (later, instance), t.new_dict({})))
            return _in_classes(t, instance, later, name, kind)
        case v.Range() if name in ("start", "stop", "step"):
            return owner.parts[("start", "stop", "step").index(name)]
        case v.Raised(key=(kind, _, slot), parts=(arguments, cause, attributes)) if name != "__class__":
            if attributes is not None and name in attributes.key:
                return attributes.as_dict()[name]
            if name == "args" and slot is None:
                return arguments
            if name == "__cause__" and slot is None:
                return t.call(_cause, cause)
            if slot is not None or hasattr(BaseException, name) or hasattr(kind, "__getattr__"):
                raise Unsupported(
                    f"compiled code can print or raise this exception, but cannot read its `{name}`",
                    "move this `try` out of the compiled function",
                )
            return _in_classes(t, owner, kind.__mro__, name, kind)
        case v.Function(key=code) if name == "__name__":
            if code.source is not None and not code.trusted:
                t.outside.guard("equal", code.source.attribute(name), code.name)
            return code.name or code.definition.name
        case _ if name == "__name__" and v.is_constant(owner) and callable(owner):
            return getattr(owner, name, MISSING)
        case v.Function() | v.Method() | v.Partial() | v.Iteration():
            raise unreadable(owner, name)
        case v.Opaque() if owner.source in STREAMS and name in ("write", "flush"):
            return v.Method(None, (_write if name == "write" else _flush, owner))
        case v.Opaque() if name != "__class__":
            if name in _NORMALISING:
                text_calls.specialise_on_mode(t, owner, FEW_MODES)
            if (handler := table.handler_for("attribute", owner.target)) is not None:
                return t.call(handler, owner, name)
            raise classes.refusal_of(owner, name)
        case _ if owner is sys.float_info:
            return getattr(owner, name, MISSING)
        case enum.Enum() if (found := _in_member(t, owner, name)) is not MISSING:
            return found
        case np.ufunc() | np.finfo() | np.iinfo() | slice() | np.dtype() if not _is_method(owner, name):
            return getattr(owner, name, MISSING)
        case v.Object() if (
            t.frame.is_users
            and is_stand_in(owner.kind)
            and not hasattr(v.public_type(owner), name)
            and v.public_type(owner) is not owner.kind
            and name not in getattr(owner.kind, "__instance_attributes__", ())
        ):
            if owner.source and is_library_stand_in(owner.kind) and v.public_type(owner).__dictoffset__:
                raise unreadable(owner, name)  # The real object may have been given it.
            return MISSING  # A stand-in's own members are not the real collection's.
    if name == "__class__":
        return t.call(type, owner)
    if name == "__dict__" and isinstance(owner, v.Object) and v.public_type(owner).__dictoffset__:
        return _vars(t, owner)
    kind = v.python_type(owner)
    if issubclass(kind, np.generic) and not hasattr(kind, name) and not classes.may_be_tensor(owner):
        return MISSING
    return _in_classes(t, owner, classes.bases_of(owner), name, kind, own=True)


def _in_module(t: Tracer, module: types.ModuleType, name: str) -> Any:
    if t.frame.code.trusted and is_library_module(module.__name__):
        return getattr(module, name, MISSING)
    if name not in vars(module) and "__getattr__" in vars(module):
        is_submodule = "__path__" in vars(module) and importlib.util.find_spec(f"{module.__name__}.{name}")
        if is_submodule or is_library_module(module.__name__):
            getattr(module, name, None)  # A package may import its parts on first use.
    return t.read(t.inputs.entry_of(vars(module), name))


def _in_class(t: Tracer, kind: type, name: str) -> Any:
    if classes.defines(t, type(kind), name):
        raise unreadable(kind, name)
    if name in ("__name__", "__qualname__"):
        if admission.users_bases(kind):
            t.outside.guard("equal", Source.root(kind).attribute(name), getattr(kind, name))
        return getattr(kind, name)
    if isinstance(kind, enum.EnumType) and name in kind.__members__:
        return kind.__members__[name]
    if hasattr(vars(type).get(name), "__set__") and name not in ("__doc__", "__module__"):
        raise unreadable(kind, name)  # `type` itself answers for these, whatever the class holds.
    t.inputs.note_class(kind)
    return classes.bound(t, classes.class_attribute(t, kind.__mro__, name), MISSING, kind)


def _in_member(t: Tracer, member: enum.Enum, name: str) -> Any:
    """What an enum member stores, unless a descriptor of its class comes first."""
    if classes.defines(t, type(member), name) and (
        name in ("name", "value") or may_run_code(t, member, name)
    ):
        if not isinstance(classes.class_attribute(t, type(member).__mro__, name), functools.cached_property):
            return MISSING
    key = f"_{name}_" if name in ("name", "value") else name
    return t.read(t.inputs.entry_of(vars(member), key))


@primitive
def _write(t: Tracer, stream: v.Opaque, text: Any, /) -> Any:
    if not issubclass(v.python_type(text), str):
        t.throw(TypeError(f"write() argument must be str, not {v.public_type(text).__name__}"))
    t.call(print, text, end="", file=stream)
    return None if t.frame.node in t.frame.code.definition.discarded else t.call(len, text)


def _flush(stream: Any) -> None:
    print(end="", file=stream, flush=True)


def _cause(given: Any) -> Any:
    return None if given is False else given


def _is_method(owner: Any, name: str) -> bool:
    return not isinstance(owner, np.ufunc) and isinstance(
        getattr(type(owner), name, None), types.FunctionType | types.MethodDescriptorType
    )


def _in_classes(
    t: Tracer, owner: Any, bases: Sequence[type], name: str, kind: type, own: bool = False
) -> Any:
    """With `own`, what the instance stores comes before all but a data descriptor."""
    found = classes.class_attribute(t, bases, name)
    is_instance = isinstance(owner, v.Object) and owner.kind not in (list, dict)
    if isinstance(found, admission.FIELD_GETTER):
        return found.__get__(owner)
    if isinstance(found, _DESCRIPTORS):
        if is_instance and not name.startswith("__"):
            return classes.entry(t, owner, found.__name__)
        if v.is_constant(owner) and isinstance(owner, table.IMMUTABLE) and name != "__dict__":
            return getattr(owner, name)
        if table.lookup(found) is not None:
            return t.call(found, owner)
        raise unreadable(owner, name)
    is_data = classes.is_descriptor(t, found, "__set__", "__delete__") and classes.is_descriptor(
        t, found, "__get__"
    )
    # Nothing hides a stand-in's method, and looking would cost its records a slot.
    may_be_hidden = not (is_data or (is_stand_in(kind) and v.is_on_heap(owner) and callable(found)))
    held = classes.entry(t, owner, name) if is_instance and own and may_be_hidden else MISSING
    return flow.bound_value(t, held, lambda: classes.bound(t, found, owner, kind))


@primitive
def initialise(t: Tracer, bases: Any, instance: Any, /, *args: Any, **kwargs: Any) -> None:
    instances.initialise(t, bases, instance, args, kwargs)


@intrinsic(vars)
def _vars(t: Tracer, owner: Any) -> v.Object:
    is_instance = isinstance(owner, v.Object) and not is_stand_in(owner.kind)
    if not is_instance or not owner.kind.__dictoffset__ or slots_of(owner.kind) or owner.is_on_heap:
        raise Unsupported(
            "compiled code can take only the `__dict__` of an instance that has no slots", USE_OUTSIDE
        )
    return owner.attributes
