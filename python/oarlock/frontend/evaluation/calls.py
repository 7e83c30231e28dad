"""Calls: deciding whether to inline, to compute now, to use the table or to refuse."""

from __future__ import annotations

import enum
import functools
import inspect
import types
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from oarlock.frontend.boundary import making_text
from oarlock.frontend.control import flow, tabulation
from oarlock.frontend.evaluation import generators, inlining, outlining, recursion, splicing
from oarlock.frontend.model import admission, table
from oarlock.frontend.model import values as v
from oarlock.frontend.model.diagnostics import USE_OUTSIDE, name_of, unknown, unusable
from oarlock.frontend.model.hints import ConvertList
from oarlock.frontend.objects import (
    classes,
    instances,
    numpy_hooks,
    overrides,
    protocols,
    tensor_results,
    text_calls,
)
from oarlock.frontend.objects.operands import SplitNeeded
from oarlock.frontend.provenance import is_library, is_ours
from oarlock.frontend.state.call_context import Callee
from oarlock.frontend.state.tracer import Tracer
from oarlock.runtime.dispatch import Dispatcher
from oarlock.runtime.signatures import Source
from oarlock_dialect.ops import effects
from oarlock_dialect.schema import Unsupported

_FOLDABLE = {*map(id, (min, max, sum, any, all))}
_COMPARING = ("__eq__", "__ne__", "__lt__", "__le__", "__gt__", "__ge__")
Keywords = Mapping[str, Any]


@functools.cache
def _check_arguments(handler: Any, positional: int, *keywords: str) -> None:
    inspect.signature(handler).bind(*range(1 + positional), **dict.fromkeys(keywords))


def _entry_of_any_ufunc(function: Any) -> table.Entry | None:
    """The table has one entry for a method of all the ufuncs that it does not list."""
    if isinstance(function, np.ufunc):
        return _bound_to_ufunc(np.ufunc.__call__, function)
    if isinstance(function, types.BuiltinMethodType) and isinstance(function.__self__, np.ufunc):
        return _bound_to_ufunc(getattr(np.ufunc, function.__name__), function.__self__)
    return None


@functools.cache
def _bound_to_ufunc(method: Any, ufunc: np.ufunc) -> table.Entry | None:
    entry = table.lookup(method)
    return entry and table.Entry(lambda t, /, *args, **kwargs: t.call(method, ufunc, *args, **kwargs), True)


def _classified(function: Any) -> Callee:
    entry = table.lookup(function) or _entry_of_any_ufunc(function)
    if entry is None and isinstance(function, types.FunctionType) and is_ours(function):
        entry = table.Entry(function, is_intrinsic=False)
    is_numpys = entry is not None and not entry.is_intrinsic and _is_numpys(function)
    has_numpys_hooks = entry is not None and numpy_hooks.belongs_to_numpy(function)
    return Callee(function, entry, table.is_pure(function), is_numpys, has_numpys_hooks)


def call(t: Tracer, function: Any, args: Sequence[Any], kwargs: Keywords) -> Any:
    result = _call(t, function, args, kwargs)
    if type(result) is v.Text and t.hints.heap.is_on:
        return making_text.settled(t, result)
    is_scalar_tensor = isinstance(result, v.Array) and result.tensor_info.tensor and not result.type.ref
    if is_scalar_tensor and t.frame.is_users:
        return v.Array(
            t.emit(effects.new, result.value), result.hints, result.tensor_info
        )  # Tensors have memory.
    if function is np.asarray and isinstance(result, v.Choice) and args and isinstance(args[0], v.Object):
        t.hints.restart_with(t.calls.array_likes.get(args[0], frozenset()))
    return result


def _call(t: Tracer, function: Any, args: Sequence[Any], kwargs: Keywords) -> Any:
    if id(function) in table.SUBSTITUTES:
        function = _substituted(t, function)
    if (callee := t.calls.callees.get(id(function))) is None:
        match function:
            case v.Function():
                return _inline(t, function, args, kwargs)
            case v.Method(parts=(unbound, instance)):
                return call(t, unbound, (instance, *args), kwargs)
            case v.Choice():
                return flow.split(t, function, lambda option: call(t, option, args, kwargs))
            case v.Partial(parts=(inner, given, keywords)):
                return call(t, inner, (*given, *args), {**classes.entries(t, keywords), **kwargs})
            case v.Object() if (method := classes.special(t, function, "__call__")) is not None:
                return call(t, method, args, kwargs)
            case tuple() | enum.Enum() if classes.defines(t, type(function), "__call__"):
                return call(t, classes.special(t, function, "__call__"), args, kwargs)
            case v.Opaque() if (handler := table.handler_for("call", function.target)) is not None:
                return call(t, handler, (function, *args), kwargs)
            case v.Opaque() if callable(function.target):
                is_function = hasattr(function.target, "__name__") and not isinstance(function.target, type)
                raise unknown(function.target) if is_function else unusable(function.source, function.target)
        if not (callable(function) or table.knows(function)):
            t.throw(TypeError(f"'{v.python_type(function).__name__}' object is not callable"))
        t.calls.remember(callee := _classified(function))

    _, entry, is_pure, is_numpys, has_numpys_hooks = callee
    everything = (*args, *kwargs.values()) if kwargs else tuple(args)
    is_foldable = is_pure or (id(function) in _FOLDABLE and not kwargs and range not in map(type, args))
    if is_foldable and v.is_constant(everything) and not _runs_users_code(t, function, everything):
        return evaluate_now(t, function, *args, **kwargs)
    entry = overrides.entry_for(t, function, args, kwargs) or text_calls.entry_for(t, function, args, entry)
    if entry is None and isinstance(function, type) and not is_pure:
        return instances.instantiate(t, table.STAND_INS.get(function, function), args, kwargs)

    again = functools.partial(_again, t, function, len(args), tuple(kwargs))
    may_split = is_numpys or entry is None or entry.is_intrinsic
    if may_split and not _NEVER_SPLIT.issuperset(map(type, everything)):
        if v.Choice in map(type, args) and (is_pure or id(function) in tabulation.PURE_ON_SYMBOLS):
            if (result := tabulation.call(t, function, args, kwargs)) is not NotImplemented:
                return result
        deep, receivers = entry is None or entry.splits(args), hasattr(function, "__objclass__")
        if (narrowed := _split_first(t, everything, again, deep, receivers)) is not _NO_CHOICE:
            return narrowed
        if has_numpys_hooks:
            if (converted := numpy_hooks.converted(t, function, everything)) is not everything:
                return again(converted)
    if entry is None:
        return _call_unlisted(t, function, args, kwargs)
    if entry.is_intrinsic:
        try:
            _check_arguments(entry.function, len(args), *kwargs)
        except TypeError as error:
            raise _unsupported_arguments(function, error) from None
        try:
            return entry.function(t, *args, **kwargs)
        except SplitNeeded as needed:
            listed, options = needed.value, needed.converted
        return flow.split(t, options, lambda array: again(_replaced(everything, listed, array)))
    inline = functools.partial(_inline, t, t.inputs.own_function(entry.function), args, kwargs, function)
    return call_numpy(t, function, args, kwargs, inline) if is_numpys else inline()


def _substituted(t: Tracer, target: Any) -> Any:
    """The user's function in place of `target`. Inside that one, and in our library's own calls, it is itself."""
    _, substitute = table.SUBSTITUTES[id(target)]
    function = t.inputs.load(Source.root(substitute), substitute)
    definition = function.key.definition if isinstance(function, v.Function) else None
    is_inside = any(frame.code.definition is definition for frame in t.frame.users_frames())
    is_listed = table.knows(target)
    if not is_inside and not (is_listed and t.frame.depth and not t.frame.is_users):
        return function
    is_users = type(target) is types.FunctionType and not (is_listed or is_library(target))
    return t.inputs.function(Source.root(target), target) if is_users else target


def _runs_users_code(t: Tracer, function: Any, arguments: tuple[Any, ...]) -> bool:
    """Whether a pure function would call a method of a named tuple or an enum among its constant arguments."""
    if isinstance(function, enum.EnumType) and classes.defines(t, function, "_missing_"):
        members: Any = function.__members__.values()
        return not any(v.identical(member.value, x) for member in members for x in arguments)
    if not any(isinstance(x, tuple | frozenset | enum.Enum) for x in arguments):
        return False
    name, owner = function.__name__, getattr(function, "__objclass__", None)
    if function in (str, repr, ascii, format, str.format, str.format_map, str.__mod__):
        return classes.any_overrides(t, arguments, (*admission.FORMATTING,))
    if owner is not None:
        is_search = owner in (tuple, frozenset) and name not in (
            "__len__",
            "__getitem__",
            "__add__",
            "__mul__",
        )
        return is_search and classes.any_overrides(t, [*arguments[0], *arguments[1:]], _COMPARING)
    if id(function) in _FOLDABLE:
        return classes.any_overrides(t, arguments, (*_COMPARING, "__add__", "__radd__", "__bool__"))
    own = [x for x in arguments if isinstance(x, tuple | enum.Enum) and type(x) is not tuple]
    return any(classes.defines(t, type(x), f"__{name}__", f"__r{name}__", "__float__") for x in own)


def _again(t: Tracer, function: Any, positional: int, keywords: Sequence[str], given: Sequence[Any]) -> Any:
    return call(t, function, given[:positional], dict(zip(keywords, given[positional:], strict=True)))


def _call_unlisted(t: Tracer, function: Any, args: Sequence[Any], kwargs: Keywords) -> Any:
    if isinstance(function, enum.EnumType) and len(args) == 1 and isinstance(args[0], v.Runtime | v.String):
        if inspect.getattr_static(function, "_missing_") is vars(enum.Enum)["_missing_"]:
            return t.call(protocols.member_with_value, function, *args)
    if table.is_pure(function):
        known = functools.partial(t.constant, what=f"an argument of {name_of(function)}")
        args, kwargs = [*map(known, args)], {key: known(x) for key, x in kwargs.items()}
        if _runs_users_code(t, function, (*args, *kwargs.values())):
            raise Unsupported(
                f"{name_of(function)} cannot run a method of yours in compiled code", USE_OUTSIDE
            )
        return evaluate_now(t, function, *args, **kwargs)
    if isinstance(function, Dispatcher):
        return splicing.call(t, function, args, kwargs)
    if (handler := table.handler_for("method", getattr(function, "__self__", None))) is not None:
        return call(t, handler, (function, *args), kwargs)
    raise unknown(function)


def call_numpy(t: Tracer, function: Any, args: Sequence[Any], kwargs: Keywords, inline: flow.Body) -> Any:
    """The library needs one rank and dtype for each array, but a run-time list gives another when it is empty.

    So a list that the function turns out to make an array of is converted first, and the call is split.
    """
    array_likes, given = {}, (*args, *kwargs.values())

    def with_array(listed: v.Object, array: v.Array) -> Any:
        plain = t.new_object(list, v.Items(None, ())) if array.shape == (0,) else array  # `[]` has no dtype.
        return _again(t, function, len(args), tuple(kwargs), _replaced(given, listed, plain))

    for position, argument in enumerate(given):
        if isinstance(argument, v.Object):
            hint = ConvertList(t.site(), position)
            if t.hints.wants(hint) and v.parts_of(t.read(argument)):
                return flow.split(t, t.call(np.array, argument), functools.partial(with_array, argument))
            array_likes[argument] = frozenset([hint])
    with t.calls.in_numpy_function(array_likes):
        return tensor_results.like_arguments(t, inline(), given)


def _replaced(value: Any, old: Any, new: Any) -> Any:
    if type(value) is tuple:
        return tuple(_replaced(part, old, new) for part in value)
    return new if value is old else value


def _is_numpys(function: Any) -> bool:
    owner = getattr(function, "__objclass__", None) or getattr(function, "__self__", None)
    return (
        owner is np.ndarray or isinstance(owner or function, np.ufunc) or hasattr(function, "_implementation")
    )


def _unsupported_arguments(function: Any, error: TypeError) -> Unsupported:
    return Unsupported(f"{name_of(function)} is not supported with these arguments: {error}")


def evaluate_now(t: Tracer, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """Make a pure call on constants. If it raises, so will the program, when it gets here."""
    assert callable(function), function
    try:
        result = function(*args, **kwargs)
    except Exception as error:
        t.throw(error)
    return t.adopt(result)


_NO_CHOICE, _MAY_HOLD_CHOICES = object(), (v.Choice, v.Object, tuple, slice)
_NEVER_SPLIT = frozenset([v.Array, v.Number, bool, int, float, str, type(None)])


def _split_first(
    t: Tracer, arguments: tuple[Any, ...], again: Callable[[Any], Any], deep: bool, receivers: int = 0
) -> Any:
    """Call `again` for each option of the first `Choice` in `arguments`, or in an object among them."""

    for position, argument in enumerate(arguments):
        if not isinstance(argument, _MAY_HOLD_CHOICES):
            continue

        def replaced(option: Any, position: int = position) -> Any:
            with t.calls.with_option(option):
                return again((*arguments[:position], option, *arguments[position + 1 :]))

        if isinstance(argument, v.Object) and isinstance(t.path.state.get(v.holder_of(argument)), v.Choice):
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
        t.inputs.note_defaults(function)
        t.throw(TypeError(f"{function.key.definition.name}() {error}"))
    if not function.key.trusted:
        t.hints.restart_with(t.calls.for_users_code)
    if function.key.definition.yields:
        return generators.new_generator(t, function.key, arguments)
    if function.key.definition in t.hints.heap.recursive:
        return recursion.call(t, function.key, arguments)
    return outlining.call(t, function.key, arguments)
