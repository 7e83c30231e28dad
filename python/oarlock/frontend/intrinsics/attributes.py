"""`getattr`, `setattr` and `hasattr`."""

from __future__ import annotations

import abc
import dataclasses
import enum
import functools
import sys
import types
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from oarlock.frontend import classes, flow, instances, names, table
from oarlock.frontend import values as v
from oarlock.frontend.classes import MISSING
from oarlock.frontend.inputs import STREAMS
from oarlock.frontend.provenance import is_library
from oarlock.frontend.table import intrinsic, primitive
from oarlock.runtime.signatures import Source
from oarlock_dialect.schema import Unsupported

if TYPE_CHECKING:
    from oarlock.frontend.tracer import Tracer

_DESCRIPTORS = (types.GetSetDescriptorType, types.MemberDescriptorType)


@intrinsic(getattr)
def _getattr(t: Tracer, owner: Any, name: Any, default: Any = MISSING) -> Any:
    name = t.constant(name, "the name of an attribute")

    def otherwise() -> Any:
        if isinstance(owner, v.Object) and (fallback := classes.special(t, owner, "__getattr__")):
            if default is not MISSING:
                return t.call(_or_default, fallback, name, default)
            return t.call(fallback, name)
        if default is MISSING:
            t.throw(AttributeError(f"'{v.public_type(owner).__name__}' object has no attribute '{name}'"))
        return default

    if isinstance(owner, v.Object) and (default is not MISSING or hasattr(owner.kind, "__getattr__")):
        if isinstance(found := classes.class_attribute(t, owner.kind.__mro__, name), property):
            given = t.call(_or_default, classes.function_in(t, found.fget), owner, NotImplemented)
            return flow.split(t, given, lambda option: otherwise() if option is NotImplemented else option)
    return names.bound_value(t, _find(t, owner, name), otherwise)


def _or_default(get: Any, argument: Any, default: Any) -> Any:
    try:
        return get(argument)
    except AttributeError:
        return default


@intrinsic(hasattr)
def _hasattr(t: Tracer, owner: Any, name: Any) -> Any:
    return t.call(_has_attribute, owner, name)


def _has_attribute(owner: Any, name: str) -> bool:
    return getattr(owner, name, NotImplemented) is not NotImplemented


def _find(t: Tracer, owner: Any, name: str) -> Any:
    match owner:
        case types.ModuleType():
            getattr(owner, name, None)  # Some modules import their parts on first use.
            return (
                getattr(owner, name) if t.frame.code.trusted else t.read(t.inputs.entry_of(vars(owner), name))
            )
        case type():
            if name in ("__name__", "__qualname__", "_fields") or issubclass(owner, enum.Enum):
                return getattr(owner, name, MISSING)
            return classes.bound(t, classes.class_attribute(t, owner.__mro__, name), MISSING, owner)
        case v.Super(key=after, parts=(instance,)):
            kind = instance if isinstance(instance, type) else v.python_type(instance)
            later = kind.__mro__[kind.__mro__.index(after) + 1 :]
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
            if slot is not None or hasattr(BaseException, name):
                raise Unsupported(
                    f"compiled code can print or raise this exception, but cannot read its `{name}`",
                    "catch it around the call",
                )
            return _in_classes(t, owner, kind.__mro__, name, kind)
        case v.Function(key=code) if name == "__name__":
            if code.source is not None and not code.trusted:
                t.inputs.guard("equal", code.source.attribute(name), code.name)
            return code.name or code.definition.name
        case _ if name == "__name__" and v.is_constant(owner) and callable(owner):
            return getattr(owner, name, MISSING)
        case v.Function() | v.Method() | v.Partial() | v.Iteration():
            raise Unsupported(
                f"the attribute `{name}` of a {v.python_type(owner).__name__} cannot be read in compiled code"
            )
        case v.Opaque() if owner.source in STREAMS and name in ("write", "flush"):
            return v.Method(None, (_write if name == "write" else _flush, owner))
        case _ if owner is sys.float_info:
            return getattr(owner, name, MISSING)
        case tuple() if name in getattr(owner, "_fields", ()):
            return owner[owner._fields.index(name)]  # type: ignore[attr-defined]
        case enum.Enum() if name in ("name", "value") or name in vars(owner):
            return t.inputs.load(Source.root(owner).attribute(name), getattr(owner, name))
        case np.ufunc() | np.finfo() | np.iinfo() | slice() | np.dtype() if not _is_method(owner, name):
            return getattr(owner, name, MISSING)
    if name == "__class__":
        return v.public_type(owner)
    if name == "__dict__" and isinstance(owner, v.Object):
        return _vars(t, owner)
    kind = v.python_type(owner)
    if issubclass(kind, np.generic) and not hasattr(kind, name) and not classes.may_be_tensor(owner):
        return MISSING
    return _in_classes(t, owner, classes.bases_of(owner), name, kind, own=True)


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
    found = classes.class_attribute(t, bases, name)
    if isinstance(found, property):
        return t.call(classes.function_in(t, found.fget), owner)
    is_instance = isinstance(owner, v.Object) and owner.kind not in (list, dict)
    if isinstance(found, _DESCRIPTORS) and not (is_instance and not name.startswith("__")):
        if v.is_constant(owner) and isinstance(owner, table.IMMUTABLE):
            return getattr(owner, name)
        if table.lookup(found) is not None:
            return t.call(found, owner)
        raise Unsupported(f"the attribute `{name}` of this {kind.__name__} is not supported")
    if is_instance and own and (held := classes.entry(t, owner, name)) is not MISSING:
        return held
    if isinstance(found, functools.cached_property) and is_instance:
        t.call(object.__setattr__, owner, name, value := t.call(classes.function_in(t, found.func), owner))
        return value
    if isinstance(found, v.Object) and classes.special(t, found, "__get__"):
        return t.call(classes.special(t, found, "__get__"), owner, kind)
    if (
        hasattr(type(found), "__get__")
        and not callable(found)
        and not isinstance(found, classmethod | types.MemberDescriptorType)
    ):
        raise Unsupported(
            f"`{name}` is a {type(found).__name__}, which is not supported", "use a plain `property`"
        )
    return MISSING if isinstance(found, _DESCRIPTORS) else classes.bound(t, found, owner, kind)


@primitive
def initialise(t: Tracer, bases: Any, instance: Any, /, *args: Any, **kwargs: Any) -> None:
    instances.initialise(t, bases, instance, args, kwargs)


@intrinsic(setattr)
def _setattr(t: Tracer, owner: Any, name: Any, value: Any) -> None:
    name = t.constant(name, "the name of an attribute")
    if isinstance(owner, types.ModuleType):
        return t.assign(t.inputs.entry_of(vars(owner), name), value)
    if type(owner) in (type, abc.ABCMeta) and not is_library(owner) and not name.startswith("__"):
        return t.assign(t.inputs.attribute_of(owner, name), value)
    if isinstance(owner, tuple):
        t.throw(AttributeError("can't set attribute"))
    if not isinstance(owner, v.Object) or owner.kind in (list, dict):
        what = "class" if isinstance(owner, type) else v.python_type(owner).__name__
        raise Unsupported(
            f"an attribute of this {what} cannot be set in compiled code", "keep the value in a variable"
        )
    if dataclasses.is_dataclass(owner.kind) and owner.kind.__dataclass_params__.frozen:  # type: ignore[attr-defined]
        t.throw(
            v.Raised(
                (dataclasses.FrozenInstanceError, tuple(t.calls()), None),
                ((f"cannot assign to field '{name}'",), False, None),
            )
        )
    if isinstance(owner.kind.__setattr__, types.FunctionType):
        return t.call(classes.special(t, owner, "__setattr__"), name, value)
    classes.special(t, owner, "__setattr__")  # This guards against one being added.
    _set_plainly(t, owner, name, value)


@intrinsic(object.__setattr__)
def _set_plainly(t: Tracer, owner: v.Object, name: Any, value: Any) -> None:
    found = classes.class_attribute(
        t, owner.kind.__mro__, name := t.constant(name, "the name of an attribute")
    )
    if isinstance(found, property):
        if found.fset is None:
            t.throw(AttributeError(f"property '{name}' of '{owner.kind.__name__}' object has no setter"))
        t.call(classes.function_in(t, found.fset), owner, value)
    elif isinstance(found, v.Object) and (setter := classes.special(t, found, "__set__")):
        t.call(setter, owner, value)
    elif not owner.kind.__dictoffset__ and not isinstance(found, types.MemberDescriptorType):
        t.throw(AttributeError(f"'{owner.kind.__name__}' object has no attribute '{name}'"))
    else:
        classes.set_entry(t, owner, name, value)


@intrinsic(delattr)
def _delattr(t: Tracer, owner: Any, name: Any) -> None:
    name = t.constant(name, "the name of an attribute")
    is_plain = isinstance(owner, v.Object) and owner.kind not in (list, dict)
    if (
        not is_plain
        or isinstance(owner.kind.__delattr__, types.FunctionType)
        or isinstance(classes.class_attribute(t, owner.kind.__mro__, name), property)
    ):
        raise Unsupported(f"`{name}` cannot be deleted in compiled code", "set it to None")
    if classes.entry(t, owner, name) is MISSING:
        t.throw(AttributeError(f"'{owner.kind.__name__}' object has no attribute '{name}'"))
    classes.set_entry(t, owner, name, MISSING)


@intrinsic(vars)
def _vars(t: Tracer, owner: Any) -> v.Object:
    if (
        not isinstance(owner, v.Object)
        or not owner.kind.__dictoffset__
        or v.public_type(owner) is not owner.kind
    ):
        raise Unsupported("`vars` can take only an instance of a plain class in compiled code")
    t.inputs.note_keys(owner)
    return v.Attributes(kind=dict, owner=owner)
