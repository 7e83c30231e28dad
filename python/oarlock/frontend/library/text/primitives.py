"""What the code for run-time strings needs and Python has no spelling for, and how that code is registered."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from oarlock.frontend.boundary import making_text
from oarlock.frontend.control import flow
from oarlock.frontend.heap import slots
from oarlock.frontend.model import table
from oarlock.frontend.model import values as v
from oarlock.frontend.model.diagnostics import USE_OUTSIDE, name_of
from oarlock.frontend.model.shapes import ITEM
from oarlock.frontend.model.table import primitive
from oarlock.frontend.objects import operands
from oarlock.frontend.objects.text_calls import ON_STRINGS, TextEntry
from oarlock.frontend.state.tracer import Tracer
from oarlock.frontend.strings import views
from oarlock.frontend.strings.views import KINDS, kind_of
from oarlock_dialect.ops import elementwise, heap, text
from oarlock_dialect.schema import OPS, Unsupported
from oarlock_dialect.types import INT64

FIRST_CHARACTERS: dict[type, Any] = {str: "".join(map(chr, range(256))), bytes: bytes(range(256))}


def on_strings(*targets: Any, makes_text: bool = False, takes_objects: bool = False) -> Callable[[Any], Any]:
    """Register Python for calls on run-time text. A name stands for that method of both types.

    Unless it `takes_objects`, its arguments are known to have types that CPython accepts.
    """

    def register(function: Any) -> Any:
        methods = (vars(kind).get(x) for x in targets if isinstance(x, str) for kind in KINDS)
        for target in (*filter(None, methods), *(x for x in targets if not isinstance(x, str))):
            handler = functools.partial(_call, function, None if takes_objects else target)
            ON_STRINGS[id(target)] = TextEntry(table.Entry(handler, True, _keeps_choices), makes_text)
        return function

    return register


def _keeps_choices(*args: Any) -> bool:
    return all(kind_of(x) for x in v.contained(args) if isinstance(x, v.Choice))


def _call(function: Any, checked_by: Any, t: Tracer, /, *args: Any, **kwargs: Any) -> Any:
    def taken(value: Any) -> Any:
        value = flow.narrowed(t, t.inputs.resolved(value))
        return views.as_string(t, value) if kind_of(value) and not v.is_constant(value) else value

    args, kwargs = tuple(map(taken, args)), {name: taken(x) for name, x in kwargs.items()}
    if checked_by is None:
        return t.call(function, *args, **kwargs)
    example = functools.partial(_example, checked_by)
    try:
        with contextlib.suppress(ValueError, LookupError, OverflowError, MemoryError):
            checked_by(*map(example, args), **{name: example(x) for name, x in kwargs.items()})
    except TypeError as error:
        t.throw(error)
    with t.calls.never_raising(OverflowError):
        return t.call(function, *args, **kwargs)


def _example(function: Any, value: Any) -> Any:
    """One of the same type. Strings have one character, as some arguments must."""
    if kind := kind_of(value):
        return value if v.is_constant(value) else FIRST_CHARACTERS[kind][48:49]
    if isinstance(value, v.Number | v.Wide) or (isinstance(value, v.Array) and not value.type.ref):
        return v.python_type(value)(1)
    if isinstance(value, tuple | slice):
        return v.with_parts(value, [_example(function, x) for x in v.parts_of(value)])
    if not v.is_constant(value):
        what = v.public_type(value).__name__
        raise Unsupported(f"{name_of(function)} cannot take this {what} in compiled code", USE_OUTSIDE)
    return value


@primitive
def part(t: Tracer, whole: Any, start: Any, length: Any) -> v.String:
    """It must lie within `whole`."""
    return views.part(t, views.as_string(t, whole), start, length)


@primitive
def length_of(t: Tracer, whole: Any) -> Any:
    return views.as_string(t, whole).length


@primitive
def code_at(t: Tracer, whole: Any, position: Any) -> Any:
    """At a position that it is known to have."""
    if v.is_constant((whole, position)):
        return ord(whole[position : position + 1])
    return views.code_at(t, views.as_string(t, whole), position)


@primitive
def position_in(t: Tracer, whole: Any, index: Any) -> Any:
    length, message = views.as_string(t, whole).length, "string " * (_base_of(whole) is str)
    if v.is_long_integer(index):
        t.throw(IndexError("cannot fit 'int' into an index-sized integer"))
    if type(index) is type(length) is int and -length <= index < length:
        return index % length
    checked = t.emit(text.position, t.ssa(index), t.ssa(length), message=f"{message}index out of range")
    return v.Number(checked, v.hints_of(whole, index))


@primitive
def run(t: Tracer, name: str, *given: Any) -> Any:
    """The op `text_<name>`, for strings and ints."""
    op = OPS[f"text_{name}"]
    assert isinstance(op, text.TextOp)
    return views.apply(t, op, *given)


@primitive
def positions(t: Tracer, name: str, whole: Any, *numbers: Any) -> v.Object:
    """As `run`, for an op that gives a list of ints."""
    view, op = views.as_string(t, whole), OPS[f"text_{name}"]
    slots.admit(t, shape := t.hints.heap.shape_at(positions, list), ITEM, 0)
    return v.on_heap(shape, t.emit(op, *map(t.ssa, (*view.parts, *numbers)), size=text.ROW_SIZES[view.key]))


@primitive
def joined(t: Tracer, *pieces: Any) -> v.String:
    return views.joined(t, pieces)


@primitive
def is_one_character(t: Tracer, whole: Any) -> bool:
    """Whether that is known now."""
    return v.identical(len(whole) if v.is_constant(whole) else views.as_string(t, whole).length, 1)


@primitive
def character(t: Tracer, like: Any, code: Any) -> v.String:
    """For a code below 256."""
    return views.part(t, t.literals.view(FIRST_CHARACTERS[_base_of(like)]), code, 1)


@primitive
def of_codes(t: Tracer, like: Any, codes: Any) -> v.String:
    """A new string, for one valid code or an array of rank 1."""
    row = np.dtype(f"u{text.ROW_SIZES[kind := _base_of(like)]}")
    if isinstance(codes, v.Array):
        vector = t.emit(heap.vector_of, operands.tensor(t, t.call(np.asarray, codes, row)))
    else:
        vector = t.emit(heap.vector_new, **views.layout(kind))
        t.emit(heap.vector_insert, vector, t.ssa(0), t.ssa(1), **views.layout(kind))
        code = t.emit(elementwise.cast, t.emit(elementwise.cast, t.ssa(codes), dtype=INT64), dtype=row)
        t.emit(heap.vector_set, vector, t.ssa(0), code, **views.layout(kind), offset=0)
    return views.whole(t, kind, vector, v.hints_of(codes))


@primitive
def array_of(t: Tracer, given: Any) -> v.Array:
    """A copy of some bytes."""
    vector = views.apply(t, text.repeat, given, 1).handle.value
    return operands.result(t, t.emit(heap.vector_elements, vector, dtype=np.dtype(np.uint8)), [])


@primitive
def mapped(t: Tracer, function: Any, like: Any, code: Any, *args: Any) -> Any:
    """`function(character, *args)`, an int or a bool, from a table. Each code above 255 gives what 255 does."""
    every = FIRST_CHARACTERS[_base_of(like)]
    return views.looked_up(t, [function(every[k : k + 1], *args) for k in range(len(every))], code)


@primitive
def ask(t: Tracer, gives: type, errors: Any, name: str, *args: Any) -> Any:
    """What the interpreter gets from one of `TEXT_FUNCTIONS`. A name that begins with a dot is a method."""
    owner = _base_of(args[0]).__name__ if name.startswith(".") else ""
    with t.calls.never_raising():
        return making_text.interpreted(t, gives, v.Text("call", (owner + name, *args)), errors)


def _base_of(whole: Any) -> type:
    return str if issubclass(v.python_type(whole), str) else bytes
