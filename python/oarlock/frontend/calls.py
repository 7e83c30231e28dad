"""Calls: inlining Python functions, making instances, and looking the rest up in the table."""

from __future__ import annotations

import dataclasses
import functools
import inspect
import types
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from oarlock.frontend import classes, flow, splicing, statements, table
from oarlock.frontend import values as v
from oarlock.frontend.frames import Frame
from oarlock.frontend.inputs import is_library, is_plain_class
from oarlock.frontend.operands import SplitNeeded
from oarlock.frontend.source import is_ours
from oarlock.runtime.dispatch import Dispatcher
from oarlock.runtime.signatures import Source
from oarlock_dialect.ops import effects
from oarlock_dialect.schema import Unsupported

if TYPE_CHECKING:
    from oarlock.frontend.tracer import Tracer

MAX_CALL_DEPTH = 200
_PURE_MODULES = ("builtins", "cmath", "collections", "functools", "itertools", "_operator", "statistics")
_IMPURE_BUILTINS = ("breakpoint", "eval", "exec", "globals", "hash", "id", "input", "locals", "open")
Keywords = Mapping[str, Any]



@functools.cache
def _check_arguments(handler: Any, positional: int, *keywords: str) -> None:
    inspect.signature(handler).bind(*range(1 + positional), **dict.fromkeys(keywords))


def call(t: Tracer, function: Any, args: Sequence[Any], kwargs: Keywords) -> Any:
    result = _call(t, function, args, kwargs)
    is_scalar_tensor = isinstance(result, v.Array) and result.mark.tensor and not result.type.ref
    if is_scalar_tensor and t.frame.is_users:
        return v.Array(t.emit(effects.new, result.value), result.hints, result.mark)  # Tensors have memory.
    return result


def _call(t: Tracer, function: Any, args: Sequence[Any], kwargs: Keywords) -> Any:
    match function:
        case v.Choice():
            return flow.split(t, function, lambda option: call(t, option, args, kwargs))
        case v.Method(parts=(unbound, instance)):
            return call(t, unbound, (instance, *args), kwargs)
        case v.Partial(parts=(inner, given, keywords)):
            return call(t, inner, (*given, *args), {**classes.entries(t, keywords), **kwargs})
        case v.Function():
            return _inline(t, function, args, kwargs)
        case v.Object() if (method := classes.special(t, function, "__call__")) is not None:
            return call(t, method, args, kwargs)
    if not (callable(function) or table.knows(function)):
        t.throw(TypeError(f"'{v.python_type(function).__name__}' object is not callable"))

    entry, everything = table.lookup(function), (*args, *kwargs.values())
    if entry is None and isinstance(function, types.FunctionType) and is_ours(function):
        entry = table.Entry(function, is_intrinsic=False)
    if table.is_pure(function) and v.is_constant(everything):
        return evaluate_now(t, function, *args, **kwargs)
    if entry is not None and not entry.is_intrinsic:
        result = _inline(
            t, t.inputs.function(Source.root(entry.function), entry.function), args, kwargs, function
        )
        return _marked(t, result, _mark_of(t, everything), everything) if _is_numpys(function) else result
    if isinstance(function, type) and entry is None and not table.is_pure(function):
        return instantiate(t, table.STAND_INS.get(function, function), args, kwargs)

    def again(arguments: tuple[Any, ...]) -> Any:
        return call(
            t, function, arguments[: len(args)], dict(zip(kwargs, arguments[len(args) :], strict=True))
        )

    if any(isinstance(argument, _MAY_HOLD_CHOICES) for argument in everything):
        deep, receivers = entry is None or not entry.keeps_choices, hasattr(function, "__objclass__")
        if (narrowed := _split_first(t, everything, again, deep, receivers)) is not _NO_CHOICE:
            return narrowed
    if entry is not None:
        try:
            _check_arguments(entry.function, len(args), *kwargs)
        except TypeError as error:
            raise _unsupported_arguments(function, error) from None
        try:
            return entry.function(t, *args, **kwargs)
        except SplitNeeded as needed:
            listed, options = needed.value, needed.converted
        return flow.split(t, options, lambda array: again(_replaced(everything, listed, array)))
    if table.is_pure(function):
        known = functools.partial(t.constant, what=f"an argument of {name_of(function)}")
        return evaluate_now(t, function, *map(known, args), **{key: known(x) for key, x in kwargs.items()})
    if isinstance(function, Dispatcher):
        return splicing.call(t, function, args, kwargs)
    raise unknown(function)


def _replaced(value: Any, old: Any, new: Any) -> Any:
    return (
        new
        if value is old
        else tuple(_replaced(part, old, new) for part in value)
        if type(value) is tuple
        else value
    )


def _is_numpys(function: Any) -> bool:
    owner = getattr(function, "__objclass__", None) or getattr(function, "__self__", None)
    return (
        owner is np.ndarray or isinstance(owner or function, np.ufunc) or hasattr(function, "_implementation")
    )


def _mark_of(t: Tracer, values: Sequence[Any]) -> v.Mark:
    marks = []
    for value in v.contained(tuple(values)):
        if isinstance(value, v.Array):
            marks.append(value.mark)
        elif isinstance(value, v.Object) and value.kind is list:
            marks.append(_mark_of(t, [t.inputs.resolved(part) for part in v.parts_of(t.read(value))]))
    return v.Mark.combined(*marks)


def _marked(t: Tracer, result: Any, mark: v.Mark, arguments: Sequence[Any]) -> Any:
    """What NumPy computes from a `Tensor` is a `Tensor`."""
    if isinstance(result, v.Array) and not any(result is argument for argument in arguments):
        return v.Array(result.value, result.hints, mark, result.born)
    if isinstance(result, v.Choice):
        return v.Choice(
            result.tag, {tag: _marked(t, option, mark, arguments) for tag, option in result.options.items()}
        )
    if (
        isinstance(result, v.Object)
        and result.source is None
        and isinstance(items := t.read(result), v.Items)
    ):
        t.state[result] = v.with_parts(items, _marked(t, items.parts, mark, arguments))
    return tuple(_marked(t, item, mark, arguments) for item in result) if type(result) is tuple else result


def unknown(function: Any) -> Unsupported:
    owner = getattr(function, "__objclass__", None) or type(getattr(function, "__self__", None))
    module = getattr(function, "__module__", None) or owner.__module__
    if isinstance(function, np.ufunc) or (module.startswith(("numpy", "scipy")) and "random" not in module):
        return Unsupported(
            f"{name_of(function)} is not supported yet", "write it with the functions in docs/functions.md"
        )
    if hasattr(function, "cache_info"):
        return Unsupported(
            f"{name_of(function)} has a cache, which compiled code cannot keep up to date",
            "call it outside the compiled function, or remove the cache",
        )
    if module in _PURE_MODULES and getattr(function, "__name__", "") not in _IMPURE_BUILTINS:
        return Unsupported(f"{name_of(function)} is not supported yet", "see docs/language.md for what is")
    return Unsupported(
        f"{name_of(function)} cannot be compiled: it may have effects, or give another result on each call",
        "call it outside the compiled function, and pass its result in",
    )


def name_of(function: Any) -> str:
    return f"`{getattr(function, '__qualname__', None) or getattr(function, '__name__', type(function).__name__)}`"


def _unsupported_arguments(function: Any, error: TypeError) -> Unsupported:
    return Unsupported(f"{name_of(function)} is not supported with these arguments: {error}")


def evaluate_now(t: Tracer, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """Make a pure call on constants. If it raises, so will the program, when it gets here."""
    try:
        with np.errstate(all="ignore"):
            result = function(*args, **kwargs)
    except Exception as error:
        t.throw(error)
    return t.adopt(result)


_NO_CHOICE, _MAY_HOLD_CHOICES = object(), (v.Choice, v.Object, tuple, slice)


def _split_first(
    t: Tracer, arguments: tuple[Any, ...], again: Callable[[Any], Any], deep: bool, receivers: int = 0
) -> Any:
    """Call `again` for each option of the first `Choice` in `arguments`, or in an object among them."""

    def holding(box: v.Object, contents: Any) -> Any:
        t.state[box] = contents
        return again(arguments)

    for position, argument in enumerate(arguments):

        def replaced(option: Any, position: int = position) -> Any:
            return again((*arguments[:position], option, *arguments[position + 1 :]))

        if isinstance(argument, v.Object) and isinstance(contents := t.state.get(argument), v.Choice):
            return flow.split(t, contents, functools.partial(holding, argument))
        if (deep or position < receivers) and isinstance(argument, v.Choice):
            return flow.split(t, argument, replaced)
        if deep and isinstance(argument, tuple | slice):
            rebuilt = functools.partial(
                lambda model, use, parts: use(v.with_parts(model, parts)), argument, replaced
            )
            if (result := _split_first(t, v.parts_of(argument), rebuilt, deep)) is not _NO_CHOICE:
                return result
    return _NO_CHOICE


def _inline(
    t: Tracer, function: v.Function, args: Sequence[Any], kwargs: Keywords, stands_for: Any = None
) -> Any:
    code: v.Code = function.key
    definition = code.definition
    try:
        bound = definition.bind(args, kwargs)
    except TypeError as error:
        if stands_for is not None:
            raise _unsupported_arguments(stands_for, error) from None
        t.throw(TypeError(f"{definition.name}() {error}"))
    defaults = dict(zip(definition.defaulted, function.parts, strict=True))
    for name, parameter in definition.signature.parameters.items():
        if parameter.kind is parameter.VAR_KEYWORD:
            bound[name] = t.new_dict(bound.get(name, {}))
        elif name not in bound:
            bound[name] = (
                () if parameter.kind is parameter.VAR_POSITIONAL else t.inputs.resolved(defaults[name])
            )
    if definition.yields:
        return t.new_iteration(_Generator(code, tuple(bound)), tuple(bound.values()))
    return _run(t, code, bound)


@dataclasses.dataclass
class _Generator:
    code: v.Code
    names: tuple[str, ...]

    @property
    def scope(self) -> v.Scope | None:
        return self.code.scope

    def __call__(self, t: Tracer, arguments: Sequence[Any], turn: Callable[[Any], Any]) -> None:
        _run(t, self.code, dict(zip(self.names, arguments, strict=True)), turn)


def _run(
    t: Tracer, code: v.Code, arguments: dict[str, Any], on_yield: Callable[[Any], Any] | None = None
) -> Any:
    caller, definition = t.frame, code.definition
    if caller.depth >= MAX_CALL_DEPTH:
        t.restart_with(v.hints_of(*arguments.values()))
        raise Unsupported(
            f"calls are nested more than {MAX_CALL_DEPTH} deep: the recursion must end at a depth known at compile time",
            "count the depth down from a constant, or write a loop",
        )
    scope = v.Scope({name: v.Variable(name) for name in definition.locals}, code.scope)
    frame = Frame(code, scope, caller, definition.node, t.new_label("return"), on_yield=on_yield)
    frame.first_argument = next(iter(arguments.values()), None)
    t.state |= {scope.variables[name]: value for name, value in arguments.items()}

    def body() -> None:
        t.frame = frame
        statements.run(t, definition.body)
        statements.forget_all_but(t, definition.liveness.captured)

    result = flow.catch(t, frame.on_return, body)
    for name, variable in scope.variables.items():
        if name not in definition.liveness.captured:
            t.state.pop(variable, None)
    return result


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
        return t.new_object(kind, v.Entries.of(dict(kwargs)))
    if not is_plain_class(kind) or type(kind).__call__ is not type.__call__:
        raise unknown(kind)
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
    return v.Raised(key, (classes.snapshot(t, tuple(args)), False, attributes))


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
        call(t, classes.class_attribute(t, [owner], "__init__"), (instance, *args), kwargs)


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
