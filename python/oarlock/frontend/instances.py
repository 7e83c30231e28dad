"""Calls of classes: making instances, named tuples and exceptions."""

from __future__ import annotations

import dataclasses
import inspect
import types
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from oarlock.frontend import classes, table
from oarlock.frontend import values as v
from oarlock.frontend.diagnostics import unknown
from oarlock.frontend.provenance import is_library, is_plain_class
from oarlock.runtime.signatures import Source
from oarlock_dialect.schema import Unsupported

if TYPE_CHECKING:
    from oarlock.frontend.tracer import Tracer

Keywords = Mapping[str, Any]


def instantiate(t: Tracer, kind: type, args: Sequence[Any], kwargs: Keywords) -> Any:
    if issubclass(kind, BaseException):
        return _exception(t, kind, args, kwargs)
    if inspect.isabstract(kind):
        t.throw(TypeError(f"Can't instantiate abstract class {kind.__name__}"))
    if (
        issubclass(kind, tuple)
        and hasattr(kind, "_fields")
        and kind.__new__.__code__.co_filename == "<string>"
    ):
        return tuple.__new__(kind, _bind_generated(t, kind, args, kwargs).values())
    if kind is types.SimpleNamespace and not args:
        return classes.new_record(t, kind, kwargs)
    if not (kind is object or is_plain_class(kind)) or type(kind).__call__ is not type.__call__:
        raise unknown(kind)
    if hasattr(kind, "__del__"):
        raise Unsupported(
            f"compiled code would never run the `__del__` of this {kind.__name__}",
            "make it outside, or give it `__enter__` and `__exit__`",
        )
    instance = t.new_object(kind, v.Entries((), ()))
    initialise(t, kind.__mro__, instance, args, kwargs)
    return instance


def _exception(t: Tracer, kind: type, args: Sequence[Any], kwargs: Keywords) -> v.Raised:
    key, attributes = (kind, tuple(t.calls()), None), None
    if isinstance(init := kind.__init__, types.FunctionType) and not is_library(init):  # type: ignore[misc]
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
    owner: Any = next(base for base in bases if "__init__" in vars(base))
    if owner is object:
        if args or kwargs:
            t.throw(TypeError(f"{instance.kind.__name__}() takes no arguments"))
    elif issubclass(owner, BaseException) and not isinstance(owner.__init__, types.FunctionType):
        classes.set_entry(t, instance, "args", tuple(args))
    elif dataclasses.is_dataclass(owner) and owner.__init__.__code__.co_filename == "<string>":  # type: ignore[misc]
        given = _bind_generated(t, owner, args, kwargs)
        for field in dataclasses.fields(owner):
            value, factory = given.pop(field.name, classes.MISSING), field.default_factory
            is_left_out = not field.init or (isinstance(value, v.Opaque) and value.source.step == "root")
            if is_left_out and factory is not dataclasses.MISSING:
                value = t.call(classes.function_in(t, factory))
            elif not field.init and field.default is not dataclasses.MISSING and "__slots__" in vars(owner):
                value = t.inputs.load(Source.root(field.default), field.default)
            if value is not classes.MISSING:
                is_frozen = owner.__dataclass_params__.frozen  # type: ignore[union-attr]
                t.call(object.__setattr__ if is_frozen else setattr, instance, field.name, value)
        if (finish := classes.special(t, instance, "__post_init__")) is not None:
            t.call(finish, *given.values())
    else:
        t.call(classes.class_attribute(t, [owner], "__init__"), instance, *args, **kwargs)


def _bind_generated(t: Tracer, kind: Any, args: Sequence[Any], kwargs: Keywords) -> dict[str, Any]:
    signature = inspect.signature(kind)
    try:
        given = signature.bind(*args, **kwargs).arguments
    except TypeError as error:
        t.throw(TypeError(f"{kind.__name__}() {error}"))
    parameters = signature.parameters.items()
    return {
        name: given[name] if name in given else t.inputs.load(Source.root(p.default), p.default)
        for name, p in parameters
    }
