"""Makes text at this point of the program: with ops for the commonest kinds, and else by asking the interpreter."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from oarlock.frontend.boundary import callbacks
from oarlock.frontend.control import flow
from oarlock.frontend.model import values as v
from oarlock.frontend.state.tracer import Tracer
from oarlock.frontend.strings import views
from oarlock.runtime.templates import TEXT_ERRORS
from oarlock_dialect.ops import text
from oarlock_dialect.schema import Errors

_BASES = {"": 10, "d": 10, "b": 2, "o": 8, "x": 16}
_FORMAT_ERRORS = (ValueError, TypeError, OverflowError, KeyError, IndexError)


def made(t: Tracer, value: Any, errors: Errors = ()) -> v.String:
    """Without `errors` to look for, it does not branch."""
    if isinstance(value, v.Text):
        match value.key, value.parts:
            case "join", pieces if all(views.kind_of(x) is str for x in pieces):
                return views.joined(t, pieces or [""])
            case "str" | "format", (only,) | (only, "" | "s") if views.kind_of(only) is str:
                return views.as_string(t, only)
            case "str" | "repr" | "format", (number, *rest) if _is_int(number, value.key):
                if isinstance(letter := (*rest, "")[0], str) and letter in _BASES:
                    return views.apply(t, text.of_int, t.call(int, number), _BASES[letter])
    return interpreted(t, views.kind_of(value) or str, value, errors)


def _is_int(number: Any, operation: str) -> bool:
    if isinstance(number, v.Array) and operation != "repr" and v.python_type(number) is number.dtype.type:
        return number.dtype.kind in "iu" and np.can_cast(number.dtype, np.int64)
    return isinstance(number, v.Number) and number.type.python is int


def settled(t: Tracer, deferred: v.Text) -> Any:
    """With the heap on, only the message of an error waits, and only if nothing in it can change."""
    parts = v.contained(deferred)
    if t.frame.node in t.frame.code.definition.in_messages and not any(map(v.is_on_heap, parts)):
        return deferred
    can_fail = deferred.key in ("percent", "method") or (
        deferred.key == "format" and deferred.parts[1:] != ("",)
    )
    return made(t, deferred, _FORMAT_ERRORS * can_fail)


def interpreted(t: Tracer, gives: type, value: Any, errors: Errors) -> Any:
    """`value` as the interpreter would get it, which is a `str`, `bytes`, an `int` or a `float`."""
    ask = functools.partial(callbacks.send, t, text.interpret, lambda encode: encode(value))
    if caught := [error for error in errors if t.catches(error)]:
        code = v.Number(ask(gives="error", slot=(slot := t.new_slot(text.interpret))))
        for error in caught:
            is_raised = t.equals(code, 1 + TEXT_ERRORS.index(error))
            flow.when(t, is_raised, functools.partial(t.throw_kept, error, slot))
    if errors and t.fits_checkpoint():
        t.update_checkpoint()
    answer, hints = ask(gives=gives.__name__, slot=0), v.hints_of(value)
    return views.whole(t, gives, answer, hints) if gives in views.KINDS else v.Number(answer, hints)
