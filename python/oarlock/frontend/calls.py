"""Calls: deciding whether to inline, to compute now, to use the table or to refuse."""

from __future__ import annotations

import functools
import inspect
import types
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from oarlock.frontend import classes, flow, inlining, instances, splicing, table
from oarlock.frontend import values as v
from oarlock.frontend.diagnostics import name_of, unknown
from oarlock.frontend.operands import SplitNeeded
from oarlock.frontend.source import is_ours
from oarlock.runtime.dispatch import Dispatcher
from oarlock.runtime.signatures import Source
from oarlock_dialect.ops import effects
from oarlock_dialect.schema import Unsupported

if TYPE_CHECKING:
    from oarlock.frontend.tracer import Tracer

_FOLDABLE = {*map(id, (min, max, sum, any, all))}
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
    is_foldable = table.is_pure(function) or (id(function) in _FOLDABLE and not kwargs)
    if is_foldable and v.is_constant(everything):
        return evaluate_now(t, function, *args, **kwargs)
    if isinstance(function, type) and entry is None and not table.is_pure(function):
        return instances.instantiate(t, table.STAND_INS.get(function, function), args, kwargs)

    def again(arguments: tuple[Any, ...]) -> Any:
        return call(
            t, function, arguments[: len(args)], dict(zip(kwargs, arguments[len(args) :], strict=True))
        )

    is_python = entry is not None and not entry.is_intrinsic
    is_numpys = is_python and _is_numpys(function)
    if (is_numpys or not is_python) and any(isinstance(x, _MAY_HOLD_CHOICES) for x in everything):
        deep, receivers = entry is None or not entry.keeps_choices, hasattr(function, "__objclass__")
        if (narrowed := _split_first(t, everything, again, deep, receivers)) is not _NO_CHOICE:
            return narrowed
    if entry is not None and is_python:
        inlined = t.inputs.function(Source.root(entry.function), entry.function)
        result = _inline(t, inlined, args, kwargs, function)
        return _marked(t, result, _mark_of(t, everything), everything) if is_numpys else result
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

    for position, argument in enumerate(arguments):

        def replaced(option: Any, position: int = position) -> Any:
            return again((*arguments[:position], option, *arguments[position + 1 :]))

        if isinstance(argument, v.Object) and isinstance(t.state.get(argument), v.Choice):
            return flow.split_contents(t, argument, lambda: again(arguments))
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
    try:
        arguments = inlining.bind(t, function, args, kwargs)
    except TypeError as error:
        if stands_for is not None:
            raise _unsupported_arguments(stands_for, error) from None
        t.throw(TypeError(f"{function.key.definition.name}() {error}"))
    return inlining.inline(t, function.key, arguments)
