"""Strings with run-time parts, and `print`. The interpreter does the formatting, so it cannot differ."""

from __future__ import annotations

import functools
import operator
from typing import TYPE_CHECKING, Any

from oarlock import static, tensor
from oarlock.frontend import operands, templates
from oarlock.frontend import values as v
from oarlock.frontend.classes import snapshot
from oarlock.frontend.inputs import STREAMS
from oarlock.frontend.table import intrinsic
from oarlock.runtime.templates import TEXT_METHODS
from oarlock_dialect.ops import effects
from oarlock_dialect.schema import Unsupported

if TYPE_CHECKING:
    from oarlock.frontend.tracer import Tracer


def _text(operation: str, t: Tracer, *parts: Any) -> v.Text:
    return v.Text(operation, snapshot(t, parts))


for _function in (str, repr, ascii, format):
    intrinsic(_function, keeps_choices=True)(functools.partial(_text, _function.__name__))
intrinsic(str.__mod__, keeps_choices=True)(functools.partial(_text, "percent"))


@intrinsic(str.__add__)
def _concatenate(t: Tracer, left: Any, right: Any) -> Any:
    return v.Text("join", (left, right)) if v.python_type(right) is str else NotImplemented


@intrinsic(str.__mul__, str.__rmul__)
def _repeat(t: Tracer, text: Any, times: Any) -> v.Text:
    return v.Text("repeat", (text, t.call(operator.index, times)))


def _method(name: str, t: Tracer, text: Any, /, *args: Any, **kwargs: Any) -> v.Text:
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
def _print(
    t: Tracer, *values: Any, sep: Any = None, end: Any = None, file: Any = None, flush: Any = False
) -> None:
    if file is not None and getattr(file, "source", None) not in STREAMS:
        raise Unsupported(
            "`print` can write only to `sys.stdout` or `sys.stderr` in compiled code",
            "redirect `sys.stdout` around the call",
        )
    options = {"sep": sep, "end": end, "file": file, "flush": flush}
    given = v.Entries.of(
        {name: value for name, value in options.items() if value is not None and value is not False}
    )
    templates.send(t, effects.host, lambda encode: ["print", encode(values), encode(given)])


@intrinsic(static.print_tensor)
def _print_tensor(t: Tracer, *arguments: Any) -> None:
    place = next(reversed(t.calls()), None)
    line = (place.file, place.line) if place else ("", 0)
    templates.send(t, effects.host, lambda encode: ["print_tensor", *map(encode, (*arguments, line))])


@intrinsic(tensor.tensor_over)
def _tensor_over(t: Tracer, array: Any, name: Any = None, lod: Any = None) -> v.Array:
    levels = lod and tuple(t.constant(level, "`lod`") for level in t.items(lod))
    held = operands.array(t, array)
    return v.Array(
        held.value,
        held.hints,
        v.Mark(True, True, frozenset(), t.constant(name, "a tensor's name"), levels),
        held.born,
    )
