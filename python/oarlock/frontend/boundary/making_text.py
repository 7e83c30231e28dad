"""Makes text at this point of the program: with ops for the commonest kinds, and else by asking the interpreter."""

from __future__ import annotations

import functools
from typing import Any

from oarlock.frontend.boundary import callbacks
from oarlock.frontend.control import flow
from oarlock.frontend.model import values as v
from oarlock.frontend.state.tracer import Tracer
from oarlock.frontend.strings import views
from oarlock.runtime.templates import TEXT_ERRORS
from oarlock_dialect.ops import text
from oarlock_dialect.schema import Errors

_FORMAT_ERRORS = (ValueError, TypeError, OverflowError, KeyError, IndexError)


def made(t: Tracer, value: Any, errors: Errors = ()) -> v.String:
    """Without `errors` to look for, it does not branch."""
    if isinstance(value, v.Text):
        match value.key, value.parts:
            case "join", pieces if all(views.kind_of(x) is str for x in pieces):
                return views.joined(t, pieces or [""])
            case "str" | "format", (only,) | (only, "" | "s") if views.kind_of(only) is str:
                return views.as_string(t, only)
            case "str" | "repr" | "format", (v.Verbatim(parts=(own,)),) | (v.Verbatim(parts=(own,)), ""):
                return views.as_string(t, own)
    return interpreted(t, views.kind_of(value) or str, value, errors)


def is_wanted_now(t: Tracer) -> bool:
    """With the heap on, only the message of an error waits."""
    return t.hints.heap.is_on and t.frame.node not in t.frame.code.definition.in_messages


def settled(t: Tracer, deferred: v.Text) -> Any:
    """Text that shows an object on the heap cannot wait, as that may change."""
    if not (is_wanted_now(t) or any(map(v.is_on_heap, v.contained(deferred)))):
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
