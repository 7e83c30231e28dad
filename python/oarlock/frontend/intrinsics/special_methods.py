"""An operator on objects: Python's order of trying the methods of its operands, and its errors if none answers."""

from __future__ import annotations

import enum
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from oarlock.frontend.control import flow
from oarlock.frontend.intrinsics.identity_tests import are_identical
from oarlock.frontend.model import table
from oarlock.frontend.model import values as v
from oarlock.frontend.objects import classes
from oarlock.frontend.objects.operands import is_number, is_numpy
from oarlock.frontend.releases import BEFORE_2_3
from oarlock.frontend.state.tracer import Tracer
from oarlock_dialect.schema import Unsupported

MIRRORED = {"eq": "eq", "ne": "ne", "lt": "gt", "gt": "lt", "le": "ge", "ge": "le"}

_SYMBOLS = dict(
    zip(
        "add sub mul truediv floordiv mod matmul lshift rshift and or xor lt le gt ge".split(),
        "+ - * / // % @ << >> & | ^ < <= > >=".split(),
        strict=True,
    ),
    divmod="divmod()",
    pow="** or pow()",
    neg="unary -",
    pos="unary +",
    invert="unary ~",
    abs="abs()",
)


def through_methods(t: Tracer, name: str, args: tuple[Any, ...]) -> Any:
    attempts = [(f"__{name}__", args)]
    left, right = v.public_type(args[0]), v.public_type(args[-1])
    if len(args) == 2 and (name in MIRRORED or v.python_type(args[0]) is not v.python_type(args[1])):
        attempts.append((reflected := f"__{MIRRORED.get(name, 'r' + name)}__", args[::-1]))
        overrides = name in MIRRORED or getattr(right, reflected, None) is not getattr(left, reflected, None)
        if left is not right and issubclass(right, left) and overrides:
            attempts.reverse()
    if name in ("add", "mul") and len(attempts) == 2 and _is_built_in(left, f"__{name}__"):
        attempts.reverse()  # Joining and repeating a sequence are tried last.
    return first_answer(t, attempts, lambda: _without_method(t, name, args))


def _is_built_in(kind: type, method: str) -> bool:
    return any(getattr(kind, method, None) is getattr(base, method) for base in (list, tuple))


def _declines(method: str, receiver: Any, other: Any = None, *_: Any) -> bool:
    """Whether a built-in method is sure to give `NotImplemented`. Numbers with numbers never get here."""
    kind = v.python_type(receiver)
    if kind in (str, bytes) and method.strip("_") in MIRRORED:
        return not issubclass(v.python_type(other), kind)
    return is_number(receiver) or type(receiver) is v.Wide or is_numpy(receiver)


def first_answer(t: Tracer, attempts: Sequence[tuple[str, tuple[Any, ...]]], otherwise: flow.Body) -> Any:
    """Call each method, with the receiver and arguments beside it, until one gives more than `NotImplemented`."""
    if not attempts:
        return otherwise()
    (name, (receiver, *others)), *rest = attempts
    method = None if _declines(name, receiver, *others) else classes.special(t, receiver, name)
    outcome = NotImplemented if method is None else t.call(method, *others)

    def unless_declined(option: Any) -> Any:
        return first_answer(t, rest, otherwise) if option is NotImplemented else option

    may_decline = isinstance(outcome, v.Choice) and any(x is NotImplemented for x in outcome.options.values())
    return flow.split(t, outcome, unless_declined) if may_decline else unless_declined(outcome)


def _without_method(t: Tracer, name: str, args: tuple[Any, ...]) -> Any:
    if name == "ne" and any(isinstance(x, v.Object | tuple | enum.Enum) for x in args):
        return t.call(operator.xor, t.truth(t.call(operator.eq, *args)), True)
    if name in ("eq", "ne"):
        kinds = [*map(v.python_type, args)]
        if {str, bytes} & {*kinds} and any(issubclass(kind, np.number | np.bool_) for kind in kinds):
            return name == "ne" if BEFORE_2_3 else np.bool_(name == "ne")
        if any(isinstance(x, v.Text) for x in args) and not all(v.python_type(x) is str for x in args):
            return name == "ne"
        if any(isinstance(x, v.Text) or (isinstance(x, v.Array) and x.type.ref) for x in args):
            raise Unsupported("these two values cannot be compared in compiled code")
        has_identity = all(isinstance(x, v.Object | v.Function | v.Raised | v.Partial) for x in args)
        return t.call(
            operator.xor, are_identical(t, *args) if has_identity else args[0] is args[1], name == "ne"
        )
    names, symbol = [repr(v.public_type(x).__name__) for x in args], _SYMBOLS[name]
    if len(args) == 1:
        t.throw(TypeError(f"bad operand type for {symbol}: {names[0]}"))
    if name in MIRRORED:
        t.throw(TypeError(f"'{symbol}' not supported between instances of {' and '.join(names)}"))
    t.throw(TypeError(f"unsupported operand type(s) for {symbol}: {' and '.join(names)}"))


@table.primitive
def by_methods(t: Tracer, name: str, *args: Any) -> Any:
    """An operation that only the special methods of its operands can give."""
    if len(args) == 3:
        return first_answer(t, [(f"__{name}__", args)], lambda: _without_method(t, name, args))
    return through_methods(t, name, args)
