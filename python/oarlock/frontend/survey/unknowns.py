"""Values that a survey does not know, because they come from code that was refused."""

from __future__ import annotations

import copy
import types
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from oarlock.frontend.model import table
from oarlock.frontend.model import values as v
from oarlock.frontend.model.forms import Form, Fresh, OneOf, Parts, Same
from oarlock.frontend.model.hints import Hint, Hints, InlineHelper
from oarlock.frontend.provenance import is_ours
from oarlock.frontend.state.heap_types import HeapTypes
from oarlock.frontend.state.restarts import AppliedHints
from oarlock.frontend.state.tracer import Tracer
from oarlock.runtime.dispatch import Dispatcher

UNKNOWN = v.DEAD
"""Where paths meet, this marker wins over any other value, as an unknown one must. No trace reads it otherwise."""

_CHANGING = frozenset(
    """add append appendleft clear delitem difference_update discard extend extendleft heapify heappop heappush
    heappushpop heapreplace iadd iand imul insert insort insort_left insort_right intersection_update ior isub ixor
    move_to_end pop popitem popleft remove reverse rotate setdefault setitem shuffle sort subtract update""".split()
)
"""The functions and methods that change the container which they are given first."""


class NeedsUnknown(Exception):
    """The tracer cannot go on without a value that is unknown. That is no fault of the line at which it stops."""


@dataclass(frozen=True)
class Guessed(Hint):
    """On a value that depends on an unknown branch or loop. For all that a survey can tell, it is a constant."""


GUESSED: Hints = frozenset([Guessed()])


class SurveyHints(AppliedHints):
    @classmethod
    def after(cls, hints: AppliedHints) -> SurveyHints:
        """What a survey learns must not change how the function is compiled later."""
        made = cls(**vars(hints.copy()))
        made._history = {key: copy.copy(seen) for key, seen in made._history.items()}
        made.heap = HeapTypes(is_allowed=hints.heap.is_allowed)
        if hints.heap.is_on or hints.heap.refusal is not None:
            made.forget_heap_hints()
        return made

    def wants(self, hint: Hint) -> bool:
        # A callee refuses some code that an inlined call takes.
        return isinstance(hint, InlineHelper) or super().wants(hint)

    def restart_with(self, hints: Hints) -> None:
        super().restart_with(hints - GUESSED)
        if hints & GUESSED:
            raise NeedsUnknown

    def prefer(self, hints: Hints) -> None:
        super().prefer(hints - GUESSED)


def is_unknown(t: Tracer, value: Any) -> bool:
    """Whether it is unknown, or is a tuple, an exception or a container that cannot be used without what is."""
    if isinstance(value, v.Object):
        return t.path.state.get(v.holder_of(value)) is UNKNOWN
    if isinstance(value, tuple | slice | v.Choice | v.Raised):
        return any(is_unknown(t, part) for part in v.parts_of(value))
    return value is UNKNOWN


def leads_to_unknown(t: Tracer, values: Iterable[Any]) -> bool:
    """As `is_unknown`, through any depth of objects."""
    pending, seen = list(values), set()
    while pending:
        for part in v.contained(pending.pop()):
            if part is UNKNOWN:
                return True
            if isinstance(part, v.Box) and part not in seen:
                seen.add(part)
                pending.append(t.path.state.get(v.holder_of(part)))
            elif isinstance(part, v.Growing):
                pending += _constants_in(part.key[1])
    return False


def _constants_in(form: Form) -> list[Any]:
    """What the items of a run-time list hold outside its columns."""
    match form:
        case Same():
            return [form.value]
        case Fresh():
            return _constants_in(form.contents)
        case Parts(model=v.Growing() as inner_list):
            return [inner_list]
        case Parts(parts=inner) | OneOf(options=inner):
            return [value for part in inner for value in _constants_in(part)]
    return []


def is_modelled(function: Any) -> bool:
    """Whether the front end has code of its own for it, which takes no unknown argument."""
    if isinstance(function, types.FunctionType) and is_ours(function):
        return table.knows(function) or function.__module__.startswith("oarlock.frontend")
    if isinstance(function, type) and function in table.STAND_INS:
        return True
    return table.knows(function) or isinstance(function, Dispatcher)


def forget_changed(t: Tracer, function: Any, args: tuple[Any, ...]) -> None:
    """After a call that was not traced, the contents of the container that it changes are unknown.

    Any other function is taken to change nothing. To log a dict of settings must not open the branches that they close.
    """
    name = getattr(function, "__name__", None) if is_modelled(function) or v.is_constant(function) else None
    if name in _CHANGING and args and isinstance(args[0], v.Object):
        if v.public_type(args[0]).__module__ in ("builtins", "collections"):
            t.path.set(v.holder_of(args[0]), UNKNOWN)


def only_stores(t: Tracer, function: Any, args: tuple[Any, ...]) -> bool:
    """Whether the call sets an attribute of a known object, which it can do with any value."""
    return (function is setattr or function is object.__setattr__) and not is_unknown(t, args[:-1])
