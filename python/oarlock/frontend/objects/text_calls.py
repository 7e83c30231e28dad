"""Sends a call on text to the code for run-time strings, and turns the heap on for a program that needs those."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from oarlock.frontend.control import flow
from oarlock.frontend.limits import MANY_MODES
from oarlock.frontend.model import table
from oarlock.frontend.model import values as v
from oarlock.frontend.model.hints import FixText, SelectMode
from oarlock.frontend.state.tracer import Tracer
from oarlock.frontend.strings.views import KINDS, as_string, code_at, kind_of, looked_up


class TextEntry(NamedTuple):
    entry: table.Entry
    makes_text: bool
    """Whether it serves calls whose first argument is not text, as `chr` does."""


ON_STRINGS: dict[int, TextEntry] = {}
"""By `id`, what takes the place of the table's entries while the heap is on."""

_MATHS = ("math", "cmath")


def entry_for(t: Tracer, function: Any, args: Sequence[Any], usual: table.Entry | None) -> table.Entry | None:
    if (found := ON_STRINGS.get(id(function))) is None or not args:
        if v.String in map(type, args) and (
            function is round or getattr(function, "__module__", None) in _MATHS
        ):
            t.constant(tuple(args), f"text that `{function.__name__}` gets")  # It would be read as a numeral.
        return usual
    if not (found.makes_text or kind_of(args[0]) or isinstance(args[0], KINDS)):
        return usual
    if usual is not None and isinstance(args[0], v.Wide):  # Native code spells only ints of one word.
        return usual
    if t.frame.library_part:  # NumPy's functions take text only to choose what they do.
        t.hints.restart_with(frozenset(x for x in v.hints_of(*args) if isinstance(x, FixText)))
        if not any(isinstance(x, v.String) for x in v.contained(tuple(args))):
            return usual
    if (
        not t.hints.heap.is_on
        and v.Choice not in map(type, args)
        and (usual is None or _is_read(function, args))
    ):
        t.hints.turn_heap_on()
    return found.entry if t.hints.heap.is_on else usual


def _is_read(function: Any, args: Sequence[Any]) -> bool:
    """Without the heap, text can be formatted later, and a table can give one character of a constant."""
    if function in (str.__getitem__, bytes.__getitem__):
        return not v.is_constant(args[0]) or isinstance(args[1], slice)
    return isinstance(function, type)


def specialise_on_mode(t: Tracer, value: Any, most: int = MANY_MODES) -> None:
    """For a value that is compared with constants, or looked up among them."""
    for given in v.contained(value):
        if isinstance(given, v.Opaque) and (hint := SelectMode(given.source, most)) in t.inputs.mode_hints:
            t.hints.apply(hint)


def prepare_key(t: Tracer, key: Any) -> None:
    """A key that is text and no mode must be a run-time string."""
    specialise_on_mode(t, key)
    if any(isinstance(x, v.Text | v.Opaque) and kind_of(x) for x in v.contained(key)):
        t.hints.turn_heap_on()


def place_among(t: Tracer, key: v.String, keys: Sequence[Any]) -> Any:
    """The position of `key` among `keys` or -1, if those are single characters that a table can hold. Else `None`."""
    if len(keys) < 2 or not all(type(x) is key.key and len(x) == 1 and ord(x) < 256 for x in keys):
        return None
    places = {ord(x): place for place, x in enumerate(keys)}
    by_code = [places.get(code, -1) for code in range(max(places) + 2)]
    return flow.branch(
        t, t.equals(key.length, 1), lambda: looked_up(t, by_code, code_at(t, key, 0)), lambda: -1
    )


def operands(t: Tracer, args: tuple[Any, ...], is_sum: bool) -> tuple[Any, ...]:
    """A choice of constants becomes a run-time string beside one, or where a loop may be building it up."""
    grows = is_sum and t.hints.heap.is_on and t.loops.enclosing
    if not (grows or v.String in map(type, args)):
        return args
    return tuple(as_string(t, x) if type(x) is v.Choice and kind_of(x) else x for x in args)
