"""Strings with run-time parts, and `print`. The interpreter does the formatting, so it cannot differ."""

from __future__ import annotations

import functools
import math
import operator
from typing import Any

import numpy as np

from oarlock import static
from oarlock.frontend.boundary import callbacks, formatting, making_text
from oarlock.frontend.control import columns, flow
from oarlock.frontend.intrinsics import format_strings, plain_formats
from oarlock.frontend.model import values as v
from oarlock.frontend.model.diagnostics import USE_OUTSIDE
from oarlock.frontend.model.hints import FixText
from oarlock.frontend.model.table import implements, intrinsic, primitive
from oarlock.frontend.objects import operands
from oarlock.frontend.state.inputs import STREAMS
from oarlock.frontend.state.tracer import Tracer
from oarlock.frontend.strings.views import is_int
from oarlock.runtime.templates import TEXT_METHODS, TEXT_OPERATIONS
from oarlock.tensor import core as tensor
from oarlock_dialect.schema import Unsupported

_METHODS = {"str": "__str__", "repr": "__repr__", "ascii": "__repr__", "format": "__format__"}


def _text(operation: str, t: Tracer, *parts: Any) -> v.Text:
    """Text for which the interpreter needs only a copy of `parts`."""
    if operation in ("format", "percent", "method"):
        _check_format(t, operation, parts)
    if operation == "percent" and isinstance(parts[0], str):
        _check_whole_numbers(t, *parts)
    return v.Text(operation, formatting.snapshot(t, parts, None))


def _converted(operation: str, t: Tracer, value: Any, /, *specification: Any) -> Any:
    """`str`, `repr`, `ascii` or `format`."""
    if operation == "str" and specification:
        return t.call(_decoded, value, *specification)
    if isinstance(value, v.Choice) and formatting.runs_own_text(t, value):
        return flow.split(t, value, lambda option: _converted(operation, t, option, *specification))
    is_as_format = (
        operation == "format"
        or v.python_type(value) in (int, float)
        or (operation == "str" and is_int(value))
    )
    if is_as_format and len(specification) <= (operation == "format") and making_text.is_wanted_now(t):
        if (plain := plain_formats.formatted(t, value, (*specification, "")[0])) is not None:
            return plain
    if (
        operation == "repr"
        and isinstance(value, v.String)
        and value.key is str
        and making_text.is_wanted_now(t)
    ):
        return t.call(_quoted, value)
    method = _METHODS[operation]
    if (
        operation != "ascii"
        and (text := formatting.own_text(t, value, method, *specification[:1])) is not None
    ):
        return text
    if operation == "format" and specification and isinstance(value, v.Object | tuple):
        _require_no_specification(t, value, *specification)
    if operation == "format":
        _check_format(t, operation, (value, *specification))
    return v.Text(operation, (formatting.snapshot(t, value, method, (), *specification[:1]), *specification))


def _quoted(text: str) -> str:
    is_plain = text.isprintable() & ("'" not in text) & ("\\" not in text)
    return "'" + text + "'" if is_plain else _escaped(text)


@primitive
def _escaped(t: Tracer, text: v.String) -> v.Text:
    return v.Text("repr", (text,))


def _decoded(value: Any, *how: str) -> str:
    if isinstance(value, str):
        raise TypeError("decoding str is not supported")
    return bytes.decode(value, *how)


def _require_no_specification(t: Tracer, value: Any, specification: Any) -> None:
    if (kind := v.public_type(value)).__format__ is object.__format__:
        error = TypeError(f"unsupported format string passed to {kind.__name__}.__format__")
        flow.when(t, t.truth(specification), lambda: t.throw(error))


def _needs_fields(t: Tracer, values: Any) -> bool:
    """Whether a format string must be taken apart, because its fields may run the user's code."""
    is_instance = (isinstance(x, v.Object | v.Opaque) for x in v.contained(values))
    return any(is_instance) or formatting.runs_own_text(t, values)


@intrinsic(str.__mod__, keeps_choices=True)
def _percent(t: Tracer, pattern: Any, values: Any) -> Any:
    if making_text.is_wanted_now(t) and (plain := plain_formats.percent(t, pattern, values)) is not None:
        return plain
    if not _needs_fields(t, values):
        return _text("percent", t, pattern, values)
    if isinstance(values, v.Choice) or isinstance(pattern, v.Choice):
        return flow.split(t, values, lambda x: flow.split(t, pattern, lambda text: _percent(t, text, x)))
    if v.public_type(values) is tuple and not isinstance(
        values, tuple
    ):  # Its length is known only at run time.
        if t.hints.heap.is_on and formatting.runs_own_text(t, values):
            raise Unsupported(
                "`%` cannot format a tuple of run-time length that holds such objects", "use `join`"
            )
        return v.Text("percent", (pattern, formatting.snapshot(t, values, "__repr__")))
    parts = format_strings.for_percent(t, t.constant(pattern, "a pattern that formats objects"), values)
    _check_format(t, "percent", parts)
    _check_whole_numbers(t, *parts)
    return v.Text(
        "percent",
        (
            parts[0],
            tuple(
                formatting.snapshot(t, x, None) if isinstance(x, v.Array | v.Encoded) else x for x in parts[1]
            ),
        ),
    )


def _check_format(t: Tracer, operation: str, parts: tuple[Any, ...]) -> None:
    """Formatting waits until the text is used, so a format that does not suit the types must raise now."""
    is_join = operation == "method" and parts[0] == "join"

    def example(value: Any) -> Any:
        match value := flow.narrowed(t, value):
            case v.Text() if is_join:
                return ""
            case v.Opaque(target=str()) if is_join or _takes_any_string(operation, parts[0], value):
                return ""
            case v.Opaque():
                t.hints.restart_with(frozenset([FixText(value.source)]) & t.inputs.if_refused)
            case v.Text() if t.path.handlers and operation == "format" and value is not parts[0]:
                t.hints.turn_heap_on()
                t.hints.restart_with(frozenset(t.inputs.if_refused))
            case v.Choice() if t.path.handlers or (operation == "format" and not v.identical(parts[-1], "")):
                raise _NoExample(value)
            case v.Object() if is_join and isinstance(items := t.read(value), v.Items):
                return [*example(items.parts)]
            case v.Number() | v.Wide():
                return v.python_type(value)(1)
            case v.Array() if not value.tensor_info.tensor and None not in value.shape:
                return np.broadcast_to(np.ones((), value.dtype), value.type.shape)[()]
            case v.Encoded():
                return value.sample()
            case v.Entries():
                return {key: example(part) for key, part in value.as_dict().items()}
            case tuple() if type(value) is tuple:
                return v.with_parts(value, map(example, value))
        if not v.is_constant(value) or formatting.runs_own_text(t, value):
            raise _NoExample
        return value

    try:
        TEXT_OPERATIONS[operation](*example(parts))
    except _NoExample as lacking:
        for choice in lacking.args:
            flow.split(t, choice, lambda option: _check_format(t, operation, parts))
    except (TypeError, ValueError, LookupError) as error:
        t.throw(error)


def _takes_any_string(operation: str, first: Any, string: v.Opaque) -> bool:
    """Whether formatting fails for all strings in this place or for none. `first` is the first operand."""
    if operation == "percent" and isinstance(first, str):
        return all(conversion != "c" for _, conversion in format_strings.PERCENT_FIELD.findall(first))
    return operation == "format" and string is first


def _check_whole_numbers(t: Tracer, pattern: str, values: Any) -> None:
    """`%d` of a NaN or an infinity must raise here too, where a handler may be waiting for it."""
    given = iter(values if isinstance(values, tuple) else (values,))
    for options, conversion in format_strings.PERCENT_FIELD.findall(pattern):
        if "(" in options or options + conversion == "%":
            continue
        *_, value = (next(given, None) for _ in range(1 + options.count("*")))
        if conversion in "diu" and isinstance(value, v.Number | v.Array) and value.type.dtype.kind == "f":
            t.call(_require_finite, value)


def _require_finite(number: float) -> None:
    if not math.isfinite(number):
        int(number)


class _NoExample(Exception):
    """With a `Choice`, there is one for each of its options."""


def joined_at_run_time(t: Tracer, *texts: Any) -> v.Text:
    """Text whose pieces are in a run-time list, so that its type stays the same as it grows."""
    pieces = t.new_list()
    for text in texts:
        match text:
            case v.Text(key="method", parts=("join", "", (v.Frozen() as held,), _)):
                t.call(list.extend, pieces, t.new_object(list, held.parts[0]))
            case _:
                t.call(list.append, pieces, text)
    items = t.read(pieces)
    items = items if isinstance(items, v.Growing) else columns.grown(t, items)
    return v.Text("method", ("join", "", (v.Frozen(list, (items,)),), v.Entries((), ())))


def surely_differ(a: Any, b: Any) -> bool:
    """Whether one is a string that does not begin as the other, a `Text`, does."""
    for text, other in ((a, b), (b, a)):
        match text, other:
            case v.Text(key="join", parts=(str(prefix), *_)), str():
                return not other.startswith(prefix)
    return False


def has_characters(t: Tracer, text: v.Text) -> Any:
    match text.key, text.parts:
        case "join", parts:
            return t.call(any, parts)
        case "repeat", (part, times):
            return t.call(all, (part, t.call(operator.gt, times, 0)))
        case "str" | "format", (v.Runtime() | v.Frozen() | tuple(), *_) if not _is_instance(text.parts[0]):
            return True
        case "str" | "format", (v.Text() as part,) | (v.Text() as part, ""):
            return has_characters(t, part)
        case "method", ("join", separator, (v.Frozen(parts=(items,)),), _):
            return t.call(_joins_to_something, separator, t.new_object(list, items))
        case ("percent", (str(pattern), *_)) | ("method", ("format", str(pattern), *_)) if (
            pattern[:1] not in "%{"
        ):
            return True
    t.hints.turn_heap_on()
    if t.hints.heap.is_on:
        return t.truth(t.make_text(text))
    return bool(t.constant(text, "text that is tested"))


def _is_instance(value: Any) -> bool:
    return isinstance(value, v.Frozen) and value.key not in (list, dict)


def _joins_to_something(separator: str, pieces: list[str]) -> bool:
    return any(pieces) or (len(pieces) > 1 and bool(separator))


@intrinsic(np.array2string)
def _array_to_string(t: Tracer, a: Any, **options: Any) -> v.Text:
    return _text("array", t, a, v.Entries.of(options))


for _function in (str, repr, ascii, format):
    intrinsic(_function, keeps_choices=True)(functools.partial(_converted, _function.__name__))


@intrinsic(str.__add__)
def _concatenate(t: Tracer, left: Any, right: Any) -> Any:
    return v.Text("join", (left, right)) if v.python_type(right) is str else NotImplemented


@intrinsic(str.__mul__, str.__rmul__)
def _repeat(t: Tracer, text: Any, times: Any) -> v.Text:
    return v.Text("repeat", (text, t.call(operator.index, times)))


def _method(name: str, t: Tracer, text: Any, /, *args: Any, **kwargs: Any) -> Any:
    is_made_now = making_text.is_wanted_now(t) and isinstance(text, str)
    if name == "format" and (is_made_now or _needs_fields(t, (*args, *kwargs.values()))):
        known = functools.partial(t.constant, what="a pattern that formats objects")
        return flow.split(t, text, lambda pattern: format_strings.formatted(t, known(pattern), args, kwargs))
    return _text("method", t, name, text, args, v.Entries.of(kwargs))


for _name in TEXT_METHODS:
    intrinsic(getattr(str, _name), keeps_choices=True)(functools.partial(_method, _name))


@intrinsic(str.join, keeps_choices=True)
def _join(t: Tracer, separator: Any, pieces: Any) -> Any:
    if v.identical(separator, "") and isinstance(pieces, tuple):
        return v.Text("join", pieces)
    items = t.call(list, pieces)
    known = tuple(map(t.inputs.resolved, held.parts)) if isinstance(held := t.read(items), v.Items) else held
    return (
        t.call(str.join, separator, known)
        if v.is_constant((separator, known))
        else _method("join", t, separator, items)
    )


@intrinsic(print, keeps_choices=True)
def _print(t: Tracer, *values: Any, **options: Any) -> None:
    for name in options.keys() - {"sep", "end", "file", "flush"}:
        t.throw(TypeError(f"'{name}' is an invalid keyword argument for print()"))
    _print_all(t, values, **options)


@implements("spread.print")
def _print_spread(values: list[Any], **options: Any) -> None:
    _print_list(values, **options)


def _print_all(
    t: Tracer, values: Any, sep: Any = None, end: Any = None, file: Any = None, flush: Any = False
) -> None:
    if file is not None and getattr(file, "source", None) not in STREAMS:
        raise Unsupported(
            "`print` can write only to `sys.stdout` or `sys.stderr` in compiled code",
            USE_OUTSIDE,
        )
    if not isinstance(values, tuple) and formatting.is_copied_to_print(t, values):
        if t.hints.heap.is_on:
            return t.call(_print_each, values, sep, end, file, flush)
        values = t.call(_all_printed, values)
    for position, value in enumerate(values) if isinstance(values, tuple) else ():
        if position and formatting.runs_own_text(
            t, value
        ):  # What stands before it is out before its method runs.
            _print_all(t, values[:position], sep, " " if sep is None else sep, file)
            return _print_all(t, values[position:], sep, end, file, flush)
    values = tuple(formatting.printed(t, x) for x in values) if isinstance(values, tuple) else values
    options = {"sep": sep, "end": end, "file": file, "flush": flush}
    given = v.Entries.of(
        {name: value for name, value in options.items() if value is not None and value is not False}
    )
    callbacks.output(t, lambda encode: ["print", encode(values), encode(given)])


_print_list, _printed = primitive(_print_all), primitive(formatting.printed)


def _print_each(values: list[Any], sep: Any, end: Any, file: Any, flush: Any) -> None:
    for position, value in enumerate(tuple(values)):
        print("" if position == 0 else " " if sep is None else sep, end="", file=file)
        print(value, end="", file=file)
    print(end=end, file=file, flush=flush)


def _all_printed(values: list[Any]) -> list[Any]:
    return [_printed(value) for value in values]


@intrinsic(static.print_tensor)
def _print_tensor(t: Tracer, *arguments: Any) -> None:
    place = next(reversed(t.emitter.call_stack()), None)
    line = (place.file, place.line) if place else ("", 0)
    callbacks.output(t, lambda encode: ["print_tensor", *map(encode, (*arguments, line))])


@intrinsic(tensor.tensor_over)
def _tensor_over(t: Tracer, array: Any, name: Any = None, lod: Any = None) -> v.Array:
    levels = lod and tuple(t.constant(level, "`lod`") for level in t.items(lod))
    held = operands.array(t, array)
    return v.Array(
        held.value,
        held.hints,
        v.TensorInfo(True, True, frozenset(), t.constant(name, "a tensor's name"), levels),
        held.born,
    )
