"""`getattr`, `setattr`, `hasattr`, `delattr` and `vars`."""

from __future__ import annotations

import dataclasses
import enum
import functools
import importlib.util
import sys
import types
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from oarlock.frontend import admission, classes, flow, instances, names, table
from oarlock.frontend import values as v
from oarlock.frontend.calls import evaluate_now
from oarlock.frontend.classes import MISSING
from oarlock.frontend.diagnostics import USE_OUTSIDE, unusable
from oarlock.frontend.inputs import STREAMS
from oarlock.frontend.provenance import is_library, is_library_module, is_stand_in
from oarlock.frontend.table import intrinsic, primitive
from oarlock.runtime.signatures import Source
from oarlock.runtime.storage import slots_of
from oarlock.tensor import Tensor
from oarlock_dialect.schema import Unsupported

if TYPE_CHECKING:
    from oarlock.frontend.tracer import Tracer

_DESCRIPTORS = (types.GetSetDescriptorType, types.MemberDescriptorType)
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
            t.inputs.note_entry(owner, name, None)  # Its absence is state, as `None` would be.
        if _really_has(owner, name):
            raise _unreadable(owner, name)
        if default is MISSING:
            t.throw(AttributeError(f"'{v.public_type(owner).__name__}' object has no attribute '{name}'"))
        return default

    is_caught = default is not MISSING or hasattr(v.python_type(owner), "__getattr__")
    if is_caught and _may_run_code(t, owner, name):
        given = t.call(_or_default, _NO_ATTRIBUTE, object.__getattribute__, owner, name)
        return flow.split(t, given, lambda option: otherwise() if option is _NO_ATTRIBUTE else option)
    return names.bound_value(t, _find(t, owner, name), otherwise)


@intrinsic(object.__getattribute__)
def _get_without_fallback(t: Tracer, owner: Any, name: Any) -> Any:
    found = _find(t, owner, name := t.constant(name, "the name of an attribute"))
    return names.bound_value(t, found, lambda: t.throw(AttributeError(name)))


def _or_default(default: Any, get: Any, *arguments: Any) -> Any:
    try:
        return get(*arguments)
    except AttributeError:
        return default


def _may_run_code(t: Tracer, owner: Any, name: str) -> bool:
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
        return False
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
    return Tensor(array) if value.mark.tensor else array if value.type.ref else array[()]


def _unreadable(owner: Any, name: str) -> Unsupported:
    what = getattr(owner, "__name__", None) if isinstance(owner, type | types.ModuleType) else None
    whose = f"`{what}`" if what else f"this {v.public_type(owner).__name__}"
    return Unsupported(f"the attribute `{name}` of {whose} cannot be read in compiled code", USE_OUTSIDE)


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
        raise _unreadable(owner, name)
    is_container = isinstance(owner, v.Object | v.Text | v.Range) and kind.__module__ in (
        "builtins",
        "collections",
    )
    if t.frame.is_users and is_container:
        return hasattr(kind, name) or (name == "__dict__" and bool(kind.__dictoffset__))
    return t.call(_has_attribute, owner, name)


def _has_attribute(owner: Any, name: str) -> bool:
    return getattr(owner, name, _NO_ATTRIBUTE) is not _NO_ATTRIBUTE


def _find(t: Tracer, owner: Any, name: str) -> Any:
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
                t.inputs.guard("equal", code.source.attribute(name), code.name)
            return code.name or code.definition.name
        case _ if name == "__name__" and v.is_constant(owner) and callable(owner):
            return getattr(owner, name, MISSING)
        case v.Function() | v.Method() | v.Partial() | v.Iteration():
            raise _unreadable(owner, name)
        case v.Opaque() if owner.source in STREAMS and name in ("write", "flush"):
            return v.Method(None, (_write if name == "write" else _flush, owner))
        case v.Opaque() if name != "__class__":
            raise unusable(owner.source, owner.target, name)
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
        ):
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
        raise _unreadable(kind, name)
    if name in ("__name__", "__qualname__"):
        if admission.users_bases(kind):
            t.inputs.guard("equal", Source.root(kind).attribute(name), getattr(kind, name))
        return getattr(kind, name)
    if isinstance(kind, enum.EnumType) and name in kind.__members__:
        return kind.__members__[name]
    if hasattr(vars(type).get(name), "__set__") and name not in ("__doc__", "__module__"):
        raise _unreadable(kind, name)  # `type` itself answers for these, whatever the class holds.
    t.inputs.note_class(kind)
    return classes.bound(t, classes.class_attribute(t, kind.__mro__, name), MISSING, kind)


def _in_member(t: Tracer, member: enum.Enum, name: str) -> Any:
    """What an enum member stores, unless a descriptor of its class comes first."""
    if classes.defines(t, type(member), name) and (
        name in ("name", "value") or _may_run_code(t, member, name)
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
        raise _unreadable(owner, name)
    is_data = classes.is_descriptor(t, found, "__set__", "__delete__") and classes.is_descriptor(
        t, found, "__get__"
    )
    if is_instance and own and not is_data and (held := classes.entry(t, owner, name)) is not MISSING:
        return held
    return classes.bound(t, found, owner, kind)


@primitive
def initialise(t: Tracer, bases: Any, instance: Any, /, *args: Any, **kwargs: Any) -> None:
    instances.initialise(t, bases, instance, args, kwargs)


@intrinsic(setattr)
def _setattr(t: Tracer, owner: Any, name: Any, value: Any) -> None:
    name = t.constant(name, "the name of an attribute")
    if isinstance(owner, types.ModuleType) and not hasattr(types.ModuleType, name):
        return t.assign(t.inputs.entry_of(vars(owner), name), value)
    if isinstance(owner, type) and _is_plain_class_attribute(t, owner, name):
        return t.assign(t.inputs.attribute_of(owner, name), value)
    if isinstance(owner, tuple):
        found = classes.class_attribute(t, type(owner).__mro__, name)
        if isinstance(found, admission.FIELD_GETTER) or (found is MISSING and not type(owner).__dictoffset__):
            t.throw(AttributeError("can't set attribute"))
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
                key = (dataclasses.FrozenInstanceError, tuple(t.calls()), None)
                t.throw(v.Raised(key, ((complaint,), False, None)))
        elif (found := classes.own_attribute(t, base, method)) is not MISSING:
            t.call(classes.bound(t, found, owner, owner.kind), name, *value)
            return


def _require_instance(t: Tracer, owner: Any, name: str) -> None:
    if isinstance(owner, v.Opaque):
        raise unusable(owner.source, owner.target, name)
    is_instance = isinstance(owner, v.Object) and owner.kind not in (list, dict)
    if not is_instance or (t.frame.is_users and is_stand_in(owner.kind)) or name in ("__dict__", "__class__"):
        what = "class" if isinstance(owner, type) else v.public_type(owner).__name__
        raise Unsupported(f"`{name}` of this {what} cannot be changed in compiled code", USE_OUTSIDE)


@intrinsic(
    *(
        getattr(base, x)
        for base in (object, types.SimpleNamespace, BaseException)
        for x in ("__setattr__", "__delattr__")
    )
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


@intrinsic(vars)
def _vars(t: Tracer, owner: Any) -> v.Object:
    is_instance = isinstance(owner, v.Object) and not is_stand_in(owner.kind)
    if not is_instance or not owner.kind.__dictoffset__ or slots_of(owner.kind):
        raise Unsupported(
            "compiled code can take only the `__dict__` of an instance that has no slots", USE_OUTSIDE
        )
    return owner.attributes
