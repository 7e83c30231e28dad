"""Python's object model: finding attributes in classes, and reading objects' contents."""

from __future__ import annotations

import collections
import dataclasses
import enum
import functools
import inspect
import types
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from oarlock.frontend.control import columns, flow
from oarlock.frontend.heap import records
from oarlock.frontend.limits import ENTRIES_PER_STEP
from oarlock.frontend.model import admission, table
from oarlock.frontend.model import values as v
from oarlock.frontend.model.diagnostics import USE_OUTSIDE, unusable
from oarlock.frontend.provenance import is_library, is_library_stand_in, is_stand_in
from oarlock.frontend.state.tracer import Tracer
from oarlock.runtime.signatures import Source
from oarlock.tensor.core import Tensor
from oarlock_dialect.ops import effects
from oarlock_dialect.schema import Unsupported

MISSING = v.UNBOUND
_IMMUTABLE_TYPE = 1 << 8


def refusal_of(value: v.Opaque, attribute: str | None = None) -> Exception:
    """The error for looking into an object that can only be passed along."""
    return value.error or unusable(value.source, value.target, attribute)


def bases_of(value: Any) -> Sequence[type]:
    """The classes in which to look. NumPy scalars and tensors share the array's methods."""
    kind = v.python_type(value)
    if isinstance(value, v.Opaque):
        raise refusal_of(value)
    if kind is Tensor:
        return Tensor, np.ndarray, object
    bases = (np.ndarray, *kind.__mro__) if issubclass(kind, np.generic) else kind.__mro__
    return (Tensor, *bases) if may_be_tensor(value) else bases


def may_be_tensor(value: Any) -> bool:
    return isinstance(value, v.Array) and value.tensor_info.either


def class_attribute(t: Tracer, bases: Sequence[type], name: str) -> Any:
    """The first definition of `name` in `bases`, not yet bound. Classes that can change are guarded."""
    for base in bases:
        if (found := own_attribute(t, base, name)) is not MISSING:
            if found is table.TABLE.get(f"generated.{name}", table.Entry(MISSING, False)).function:
                _require_same_fields(bases[0], base, name)
            return found
    real = getattr(bases[0], "__stands_for__", None) if bases else None
    is_indexed = real and name == "__iter__" and not is_library_stand_in(bases[0])
    if real and not is_indexed and any(name in vars(base) for base in real.__mro__[:-1]):
        raise Unsupported(f"`{name}` of this {real.__name__} is not supported")
    return MISSING


def own_attribute(t: Tracer, base: type, name: str) -> Any:
    """What one class defines under `name`, whatever its bases do."""
    if base is Tensor:
        return Tensor.COMPILED_MEMBERS.get(name, MISSING)
    if base.__flags__ & _IMMUTABLE_TYPE or is_stand_in(base) or base.__module__.partition(".")[0] == "numpy":
        return vars(base).get(name, MISSING)
    variable = t.inputs.attribute_of(base, name)
    if f"generated.{name}" not in table.TABLE or not is_generated(t, base, name):
        return t.read(variable)
    function = table.TABLE[f"generated.{name}"].function
    return classmethod(function) if name == "_make" else function


def is_generated(t: Tracer, base: type, name: str) -> bool:
    """Whether the method is one that `dataclass` or `namedtuple` wrote. It then gets a guard."""
    found: Any = vars(base).get(name)
    code = getattr(inspect.unwrap(getattr(found, "__func__", found)), "__code__", None)
    is_record = "__dataclass_fields__" in vars(base) or "_fields" in vars(base)
    if not is_record or code is None or code.co_filename not in ("<string>", collections.__file__):
        return False
    t.outside.guard("identical", t.inputs.attribute_of(base, name).initial.source, found)
    return True


def _require_same_fields(kind: type, base: type, name: str) -> None:
    if dataclasses.is_dataclass(base) and dataclasses.fields(kind) != dataclasses.fields(base):
        raise Unsupported(
            f"`{kind.__name__}` inherits `{name}` from a dataclass with other fields, which cannot be compiled",
            f"write `{name}` out in `{base.__name__}`",
        )


def defines(t: Tracer, kind: type, *names: str) -> str | None:
    """The first of `names` that the user's code defines for a class, if there is one."""
    bases = [] if is_stand_in(kind) else admission.users_bases(kind)
    for name in names:
        found = class_attribute(t, bases, name)
        found = found.__func__ if isinstance(found, staticmethod | classmethod) else found
        is_borrowed = isinstance(found, types.WrapperDescriptorType | types.MethodDescriptorType) or (
            isinstance(found, types.FunctionType | types.BuiltinFunctionType) and is_library(found)
        )
        if (
            found is not MISSING and not is_borrowed
        ):  # `enum` copies some of Python's methods into each class.
            return name
    return None


def any_overrides(t: Tracer, values: Iterable[Any], names: Sequence[str]) -> bool:
    """Whether a named tuple or an enum member among `values`, or in their tuples, has one of these methods.

    Those must be inlined. Running them now would repeat neither their effects nor their reads.
    """
    for value in values:
        if (
            isinstance(value, tuple | enum.Enum)
            and type(value) is not tuple
            and defines(t, type(value), *names)
        ):
            return True
        if isinstance(value, tuple | frozenset) and any_overrides(t, value, names):
            return True
    return False


def bound(t: Tracer, found: Any, instance: Any, kind: type) -> Any:
    """What a class attribute gives through `instance`, which is `MISSING` when it is read from the class."""
    match found:
        case v.Choice():
            return flow.split(t, found, lambda option: bound(t, option, instance, kind))
        case staticmethod():
            return function_in(t, found.__func__)
        case classmethod() if callable(found.__func__):
            return v.Method(None, (function_in(t, found.__func__), kind))
        case v.Object() if (get := special(t, found, "__get__")) is not None:
            return t.call(get, None if instance is MISSING else instance, kind)
        case v.Opaque() if is_descriptor(t, found, "__get__"):
            raise unusable(found.source, found.target)
        case classmethod():
            raise Unsupported("a `classmethod` of a descriptor cannot be compiled", USE_OUTSIDE)
        case types.ClassMethodDescriptorType() if table.is_pure(found):
            return v.Method(None, (found, kind))
        case _ if instance is MISSING:
            return found
        case property() if found.fget is None:
            t.throw(AttributeError(f"property of '{kind.__name__}' object has no getter"))
        case property():
            return t.call(function_in(t, found.fget), instance)
        case functools.cached_property():
            return _cached(t, found, instance)
        case (
            v.Function() | types.FunctionType() | types.MethodDescriptorType() | types.WrapperDescriptorType()
        ):
            return v.Method(None, (found, instance))
        case _ if type(found) is type(np.sum):
            return v.Method(None, (found, instance))
    return found


def _cached(t: Tracer, found: functools.cached_property, instance: Any) -> Any:
    if not isinstance(instance, v.Object) or not instance.kind.__dictoffset__:
        raise Unsupported(
            f"this {v.python_type(instance).__name__} cannot cache `{found.attrname}` in compiled code"
        )

    def computed() -> Any:
        set_entry(t, instance, found.attrname, value := t.call(function_in(t, found.func), instance))
        return value

    return flow.bound_value(t, entry(t, instance, found.attrname), computed)


def is_descriptor(t: Tracer, found: Any, *methods: str) -> bool:
    """Whether a class attribute is an object with one of these methods of the descriptor protocol."""
    if isinstance(found, v.Opaque):
        return any(hasattr(type(found.target), name) for name in methods)
    if isinstance(found, v.Object):
        return not is_stand_in(found.kind) and any(special(t, found, name) for name in methods)
    return any(hasattr(type(found), name) for name in methods)


def function_in(t: Tracer, function: Any) -> Any:
    """A function that an immutable wrapper, such as a `property`, holds."""
    return t.inputs.load(Source.root(function), function)


def special(t: Tracer, value: Any, name: str) -> Any:
    """The bound special method `name`, or `None` if the value's type has none of its own."""
    # From Python 3.12, `NoneType` has copies of `object`'s comparisons.
    bare = (
        (object, type(None))
        if name in ("__lt__", "__le__", "__gt__", "__ge__", "__eq__", "__ne__")
        else (object,)
    )
    found = class_attribute(t, [base for base in bases_of(value) if base not in bare], name)
    if found is None:  # This is how a class turns an operation off, fallbacks included.
        return v.Method(None, (_unavailable, name))
    return None if found is MISSING else bound(t, found, value, v.python_type(value))


def _unavailable(name: str, *arguments: Any) -> None:
    raise TypeError(f"this object's {name} is None")


def entries(t: Tracer, box: v.Object) -> dict[Any, Any]:
    """All that a dict or an instance holds."""
    t.outside.note_keys(box)
    return {key: held_in(t, value) for key, value in t.read(box).as_dict().items()}


def entry(t: Tracer, box: v.Object, key: Any) -> Any:
    if v.holder_of(box).is_on_heap:
        return records.get(t, v.holder_of(box), key)
    found = t.read(box).as_dict().get(key, MISSING)
    if found is MISSING:
        t.outside.note_missing(box, key)
    value = held_in(t, found)
    t.outside.note_entry(v.holder_of(box), key, value)
    return value


def held_in(t: Tracer, entry: Any) -> Any:
    """The value that an entry of a dict or an instance stands for."""
    if isinstance(entry, v.Choice) and any(isinstance(x, v.Cell) for x in entry.options.values()):
        return flow.split(t, entry, lambda option: held_in(t, option))
    return (
        columns.item_at(t, entry.parts[0], 0)
        if isinstance(entry, v.Cell)
        else flow.narrowed(t, t.inputs.resolved(entry))
    )


def set_entry(t: Tracer, box: v.Object, key: Any, value: Any) -> None:
    """With `MISSING` for `value`, remove the entry."""
    if isinstance(box, v.Attributes) and type(key) is not str:
        raise Unsupported("an instance's `__dict__` can have only strings as keys in compiled code")
    box = v.holder_of(box)
    if box.is_on_heap:
        return records.put(t, box, key, value)
    changed = dict(t.read(box).as_dict())
    t.budget.spend(len(changed) // ENTRIES_PER_STEP)
    if value is MISSING:
        t.outside.note_keys(box)  # The order of the keys is written back too.
        del changed[key]
    elif isinstance(held := changed.get(key, MISSING), v.Cell):
        return columns.write_item(t, effects.list_set, held.parts[0], 0, value)
    elif t.inputs.is_loaded_as(held, value):  # As after `self.array += 1`.
        return
    elif (hint := columns.cell_hint(box, key)) and t.hints.wants(hint):
        changed[key] = v.Cell(None, (columns.grown(t, v.Items(hint, (value,))),))
    else:
        changed[key] = value
    if box.source is not None:
        t.outside.accesses.note_write(box, key, value)
        t.outside.note_overwritten(box, key, changed)
    t.assign(box, v.Entries.of(changed))


def new_record(t: Tracer, kind: type, attributes: Mapping[str, Any]) -> v.Object:
    made = t.new_object(kind, v.Entries((), ()))
    for name, value in attributes.items():
        set_entry(t, made, name, value)
    return made
