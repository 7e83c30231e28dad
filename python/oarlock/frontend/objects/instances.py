"""Calls of classes: making instances, named tuples and exceptions."""

from __future__ import annotations

import dataclasses
import enum
import inspect
import types
from collections.abc import Mapping, Sequence
from typing import Any

from oarlock.frontend.control import flow
from oarlock.frontend.model import admission, table
from oarlock.frontend.model import values as v
from oarlock.frontend.model.diagnostics import USE_OUTSIDE, name_of, unknown
from oarlock.frontend.model.hints import HashDict
from oarlock.frontend.objects import classes
from oarlock.frontend.state.tracer import Tracer
from oarlock.runtime.signatures import Source
from oarlock_dialect.schema import Unsupported

Keywords = Mapping[str, Any]


def instantiate(t: Tracer, kind: type, args: Sequence[Any], kwargs: Keywords) -> Any:
    t.inputs.note_class(kind)
    if classes.defines(t, type(kind), "__call__"):
        raise _cannot_make(kind, f"the metaclass `{type(kind).__name__}` defines `__call__`")
    if issubclass(kind, BaseException):
        return _exception(t, kind, args, kwargs)
    if kind is types.SimpleNamespace and not args:
        return classes.new_record(t, kind, kwargs)
    if kind is not object and admission.obstacle(kind):
        raise unknown(kind)
    if issubclass(kind, tuple):
        return _named_tuple(t, kind, args, kwargs)
    if not classes.defines(t, kind, "__new__"):
        initialise(t, kind.__mro__, instance := _allocate(t, kind), args, kwargs)
        return instance

    def initialised(made: Any) -> Any:
        if issubclass(v.python_type(made), kind):
            initialise(t, classes.bases_of(made), made, args, kwargs)
        return made

    return flow.split(t, t.call(t.call(getattr, kind, "__new__"), kind, *args, **kwargs), initialised)


def new_mapping(t: Tracer) -> v.Object:
    """An empty dict of the user's, which may get run-time keys."""
    if t.hints.wants(HashDict(t.site())):
        if t.hints.heap.is_on:
            t.hints.heap.sites.add((t.site(), table.STAND_INS[dict]))
        return instantiate(t, table.STAND_INS[dict], (), {})
    made = t.new_dict({})
    made.site = t.site()
    return made


def _cannot_make(kind: type, why: str) -> Unsupported:
    return Unsupported(f"an instance of {name_of(kind)} cannot be made in compiled code: {why}", USE_OUTSIDE)


@table.intrinsic(object.__new__)
def _allocate(t: Tracer, kind: type, /) -> v.Object:
    if kind is not object and (admission.obstacle(kind) or issubclass(kind, tuple | enum.Enum)):
        raise unknown(kind)
    if inspect.isabstract(kind):
        t.throw(TypeError(f"Can't instantiate abstract class {kind.__name__}"))
    if classes.defines(t, kind, "__del__"):
        raise _cannot_make(kind, "compiled code would never run its `__del__`")
    return t.new_object(kind, v.Entries((), ()))


def _named_tuple(t: Tracer, kind: type, args: Sequence[Any], kwargs: Keywords) -> Any:
    owner = _first_with(t, kind.__mro__, "__new__")
    if not classes.is_generated(t, owner, "__new__") or classes.defines(t, kind, "__init__"):
        raise _cannot_make(kind, "it is a tuple with its own `__new__` or `__init__`")
    return tuple.__new__(kind, _bind_generated(t, kind, owner.__new__, args, kwargs).values())


def _first_with(t: Tracer, bases: Sequence[type], name: str) -> Any:
    """The first of `bases` that defines a method. Those before it get a guard against defining one."""
    for base in bases:
        # A protocol's stand-in for `__init__` only finds the next one, and then puts that in its place.
        if name in vars(base) and getattr(vars(base)[name], "__module__", None) != "typing":
            return base
        classes.own_attribute(t, base, name)
    raise AssertionError(name)


def _exception(t: Tracer, kind: type, args: Sequence[Any], kwargs: Keywords) -> v.Raised:
    if name := classes.defines(t, kind, "__new__", "__getattribute__", "__del__"):
        raise _cannot_make(kind, f"it is an exception with its own `{name}`")
    if kind is OSError and len(args) > 1:  # The error number picks a subclass.
        kind = type(OSError(t.constant(args[0], "the number of an `OSError`"), ""))
    key, attributes = (kind, tuple(t.emitter.call_stack()), None), None
    if classes.defines(t, kind, "__init__"):
        instance = t.new_object(kind, v.Entries.of({"args": tuple(args)}))
        initialise(t, kind.__mro__, instance, args, kwargs)
        args, attributes = t.call(getattr, instance, "args"), t.call(_attributes_of, instance)
    elif kwargs:
        raise unknown(kind)
    return v.Raised(key, (tuple(args), False, attributes))


@table.primitive
def _attributes_of(t: Tracer, instance: v.Object) -> v.Entries:
    return v.Entries.of({name: x for name, x in classes.entries(t, instance).items() if name != "args"})


def initialise(
    t: Tracer, bases: Sequence[type], instance: v.Object, args: Sequence[Any], kwargs: Keywords
) -> None:
    """Run the first `__init__` in `bases`. A dataclass's has no source, so it is followed by its fields."""
    owner = _first_with(t, bases, "__init__")
    if owner.__init__ is object.__init__:
        is_for_new = bases[0] is instance.kind and classes.defines(t, instance.kind, "__new__")
        if (args or kwargs) and not is_for_new:
            t.throw(TypeError(f"{instance.kind.__name__}() takes no arguments"))
    elif issubclass(owner, BaseException) and not isinstance(owner.__init__, types.FunctionType):
        classes.set_entry(t, instance, "args", tuple(args))
    elif classes.is_generated(t, owner, "__init__"):
        given = _bind_generated(t, owner, owner.__init__, args, kwargs)
        for field in dataclasses.fields(owner):
            value, factory = given.pop(field.name, classes.MISSING), field.default_factory
            is_left_out = not field.init or (isinstance(value, v.Opaque) and value.source.step == "root")
            if is_left_out and factory is not dataclasses.MISSING:
                value = t.call(classes.function_in(t, factory))
            elif not field.init and field.default is not dataclasses.MISSING and "__slots__" in vars(owner):
                value = t.inputs.load(Source.root(field.default), field.default)
            if value is not classes.MISSING:
                is_frozen = owner.__dataclass_params__.frozen
                t.call(object.__setattr__ if is_frozen else setattr, instance, field.name, value)
        if "__post_init__" in owner.__init__.__code__.co_names:
            t.call(t.call(getattr, instance, "__post_init__"), *given.values())
    else:
        method = classes.bound(t, classes.own_attribute(t, owner, "__init__"), instance, instance.kind)
        if (result := t.call(method, *args, **kwargs)) is not None and not isinstance(result, v.Choice):
            t.throw(TypeError(f"__init__() should return None, not '{v.public_type(result).__name__}'"))


def _bind_generated(
    t: Tracer, kind: Any, method: Any, args: Sequence[Any], kwargs: Keywords
) -> dict[str, Any]:
    signature = inspect.signature(types.MethodType(method, kind))
    t.outside.guard("identical", Source.root(method).attribute("__defaults__"), method.__defaults__)
    try:
        given = signature.bind(*args, **kwargs).arguments
    except TypeError as error:
        t.throw(TypeError(f"{kind.__name__}() {error}"))
    parameters = signature.parameters.items()
    return {
        name: given[name] if name in given else t.inputs.load(Source.root(p.default), p.default)
        for name, p in parameters
    }
