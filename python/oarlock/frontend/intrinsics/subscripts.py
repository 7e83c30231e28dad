"""Subscripts, `in` and `len`, each of which calls one special method of a container."""

from __future__ import annotations

import enum
import functools
import operator
from typing import Any

import numpy as np

from oarlock.frontend.evaluation.calls import evaluate_now
from oarlock.frontend.model import table
from oarlock.frontend.model import values as v
from oarlock.frontend.objects import classes
from oarlock.frontend.state.tracer import Tracer


def _by_special_method(name: str, complaint: str, t: Tracer, receiver: Any, *args: Any) -> Any:
    is_plain = isinstance(receiver, (*table.IMMUTABLE, np.generic, enum.Flag)) and v.is_constant(
        (receiver, *args)
    )
    if is_plain and not (name == "__contains__" and classes.any_overrides(t, (receiver, *args), ["__eq__"])):
        return evaluate_now(t, getattr(operator, name, len), receiver, *args)
    if isinstance(receiver, type):  # A member of an enum, or a generic such as `list[int]`.
        if name == "__getitem__" and classes.defines(t, receiver, "__class_getitem__"):
            return t.call(t.call(getattr, receiver, "__class_getitem__"), *args)
        return evaluate_now(
            t, getattr(operator, name, len), receiver, *t.constant(args, "what is in the brackets")
        )
    method = classes.special(t, receiver, name)
    if method is None and name == "__contains__" and isinstance(receiver, v.Object | v.Iteration):
        return t.call(list.__contains__, receiver, *args)  # It searches any iterable.
    if method is None:
        t.throw(TypeError(complaint.format(v.public_type(receiver).__name__)))
    outcome = t.call(method, *args)
    if name == "__len__" and isinstance(method, v.Method) and isinstance(method.parts[0], v.Function):
        return t.call(_checked_length, outcome)
    return t.truth(outcome) if name == "__contains__" else outcome


def _checked_length(given: Any) -> int:
    if (length := operator.index(given)) < 0:
        raise ValueError("__len__() should return >= 0")
    return length


def _takes_choices(receiver: Any = None, *_: Any) -> bool:
    """An instance's method is inlined once for all the options of a key, and a tuple's items need not be split."""
    if isinstance(receiver, v.Object):
        return receiver.is_on_heap or receiver.kind not in (list, dict)
    return isinstance(receiver, tuple | v.String)


for _builtin, _name, _complaint in (
    (operator.getitem, "__getitem__", "'{}' object is not subscriptable"),
    (operator.setitem, "__setitem__", "'{}' object does not support item assignment"),
    (operator.delitem, "__delitem__", "'{}' object doesn't support item deletion"),
    (operator.contains, "__contains__", "argument of type '{}' is not iterable"),
    (len, "__len__", "object of type '{}' has no len()"),
):
    table.intrinsic(_builtin, keeps_choices=_takes_choices)(
        functools.partial(_by_special_method, _name, _complaint)
    )
