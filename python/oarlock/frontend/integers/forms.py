"""The forms of wide ints, where paths meet. There are few, so that a loop settles soon."""

from __future__ import annotations

from typing import Any

import numpy as np

from oarlock.frontend.integers import expressions
from oarlock.frontend.integers.exact import Exact, truth
from oarlock.frontend.model import values as v
from oarlock.frontend.model.bounds import ONE_WORD, SIGNED_WORD, WIDEST, Bounds
from oarlock.frontend.model.forms import Form, Hole, Parts, Same
from oarlock.frontend.model.hints import Hints
from oarlock.frontend.state.tracer import Tracer
from oarlock_dialect import types


def is_wide(value: Any) -> bool:
    """Whether it needs a wide form. A constant of more than a word is more likely a stand-in for infinity."""
    return type(value) is v.Wide or (type(value) is int and SIGNED_WORD.most < value <= ONE_WORD.most)


def is_wide_form(form: Form) -> bool:
    return isinstance(form, Parts) and type(form.model) is v.Wide


def form_for(bounds: Bounds, hints: Hints = frozenset()) -> Parts:
    is_widest = bounds.words >= WIDEST.words
    bounds = WIDEST if is_widest else Bounds.of_words(bounds.words, bounds.is_signed)
    dtypes = [np.uint64] * (bounds.words - 1) + [np.int64 if bounds.is_signed else np.uint64]
    words = (Hole(v.Array, types.Array((), np.dtype(x)), hints=hints) for x in dtypes)
    lost = Hole(v.Number, types.PY_BOOL, hints=hints) if is_widest else Same(False)
    return Parts(v.Wide(bounds, ()), (lost, *words))


def opened(value: Any, hints: Hints) -> Parts:
    return form_for(_bounds_of(Same(value)), hints | v.hints_of(value))


def _bounds_of(form: Form) -> Bounds:
    held = form.value if isinstance(form, Same) else getattr(form, "model", None)
    if isinstance(held, v.Number):
        return expressions.read(held.value).bounds_once_checked
    return held.key if isinstance(held, v.Wide) else Bounds(held, held) if type(held) is int else SIGNED_WORD


def _hints_of(form: Form) -> Hints:
    if isinstance(form, Parts):
        return _hints_of(form.parts[-1])
    return v.hints_of(form.value) if isinstance(form, Same) else getattr(form, "hints", frozenset())


def united(a: Form, b: Form, hints: Hints) -> Parts:
    """For two forms of ints, of which at least one is wide."""
    return form_for(_bounds_of(a).joined(_bounds_of(b)), hints | _hints_of(a) | _hints_of(b))


def prefer_unsigned(t: Tracer, first: Any, form: Any) -> None:
    """A loop carries an int from `first` on. If that is an input, such as a seed, its sign may cost a word."""
    if form.model.key == Bounds.of_words(2, True) and isinstance(first := t.inputs.resolved(first), v.Number):
        if (given := t.inputs.numbers.get(first.value)) and given.target >= 0:
            t.hints.take_unsigned(given.source)


def in_form(t: Tracer, value: Any, form: Parts) -> v.Wide:
    """Any int that fits the form, with its parts."""
    if isinstance(value, v.Wide) and value.key == form.model.key:
        return value
    exact, bounds = Exact.of(t, value), form.model.key
    words = exact.assuming(bounds).as_wide().parts[1:]
    return v.Wide(bounds, (truth(exact.lost, frozenset()), *words))
