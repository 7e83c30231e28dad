"""Attributes whose values are known only once a pattern has matched, and conditions on them."""

from __future__ import annotations

import contextlib
import contextvars
import operator
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, Protocol, TypeVar

import numpy as np

from oarlock.rewrite.errors import Declined, RewriteError

Key = TypeVar("Key", contravariant=True)


class Match(Protocol[Key]):
    """What one match gives each node of a rule."""

    def read(self, node: Key, name: str) -> Any: ...
    def result_type(self, node: Key) -> Any: ...


@dataclass
class Conditions:
    """Those that the running pattern or replacement has stated."""

    specified: Match[Any]
    """The types that `input_specs` gives."""
    required: list[Attr] = field(default_factory=list)


STATED: contextvars.ContextVar[Conditions] = contextvars.ContextVar("conditions")


def stated() -> Conditions:
    if (conditions := STATED.get(None)) is None:
        raise RewriteError("ops and conditions can be written only inside a pattern or a replacement")
    return conditions


def _is_array(operand: Any) -> bool:
    """An attribute that meets an array of the pattern becomes a constant operand of an op."""
    return hasattr(operand, "__oarlock_function__")


def _arithmetic(function: Callable[[Any, Any], Any], symbol: str) -> tuple[Callable[..., Attr], ...]:
    def forward(a: Any, b: Any) -> Attr:
        if _is_array(b):
            return NotImplemented
        return Attr(lambda x, y: function(known(x, a), known(y, b)), (a, b), f"({a} {symbol} {b})")

    return forward, lambda b, a: forward(a, b)


def _condition(test: Callable[[Any, Any], Any], symbol: str) -> Callable[[Attr, Any], None]:
    def require(a: Attr, b: Any) -> None:
        def holds(x: Any, y: Any) -> bool:
            if not np.all(test(known(x, a), known(y, b))):
                raise Declined(f"the condition {a} {symbol} {b} fails, with {x} and {y}")
            return True

        stated().required.append(Attr(holds, (a, b), f"{a} {symbol} {b}"))

    return require


def _at_once(function: Callable[..., Any]) -> Any:
    """For where Python wants a real value, and not an `Attr`."""

    def method(*operands: Any) -> Any:
        if any(map(_is_array, operands)):
            return NotImplemented
        return function(*(x.now() if isinstance(x, Attr) else x for x in operands))

    return method


class Attr:
    """`function` of `parts`, which may be or hold other `Attr`s."""

    def __init__(self, function: Callable[..., Any], parts: tuple[Any, ...], text: str) -> None:
        self.function, self.parts, self.text = function, parts, text

    def evaluate(self, binding: Match[Any]) -> Any:
        return self.function(*(evaluate(part, binding) for part in self.parts))

    def __getitem__(self, index: Any) -> Attr:
        if isinstance(index, slice):
            bounds = (index.start, index.stop, index.step)
            return Attr(lambda items, given: items[slice(*given)], (self, bounds), f"{self}[{index}]")
        return Attr(operator.getitem, (self, index), f"{self}[{index}]")

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *operands: Any, **options: Any) -> Any:
        if method != "__call__" or options or any(map(_is_array, operands)):
            return NotImplemented
        return Attr(
            lambda *values: ufunc(*map(known, values, operands)), operands, _call_text(ufunc, operands)
        )

    def Size(self) -> Attr:
        return Attr(len, (self,), f"{self}.Size()")

    __add__, __radd__ = _arithmetic(operator.add, "+")
    __sub__, __rsub__ = _arithmetic(operator.sub, "-")
    __mul__, __rmul__ = _arithmetic(operator.mul, "*")
    __truediv__, __rtruediv__ = _arithmetic(operator.truediv, "/")
    __floordiv__, __rfloordiv__ = _arithmetic(operator.floordiv, "//")
    __mod__, __rmod__ = _arithmetic(operator.mod, "%")
    __pow__, __rpow__ = _arithmetic(operator.pow, "**")
    Mod = __mod__

    def __neg__(self) -> Attr:
        return self * -1

    EQ, NE = _condition(operator.eq, "=="), _condition(operator.ne, "!=")
    LT, LE = _condition(operator.lt, "<"), _condition(operator.le, "<=")
    GT, GE = _condition(operator.gt, ">"), _condition(operator.ge, ">=")

    def now(self) -> Any:
        """The value while the pass is being registered, which only `input_specs` can give."""
        with contextlib.suppress(Declined, KeyError):
            return known(self.evaluate(stated().specified), self)
        raise RewriteError(
            f"{self} has no value until the pattern matches: use `.EQ()`, `.LT()` and the like for a "
            "condition and `ir.derive(function, ...)` to compute with it, or fix it in `input_specs`"
        )

    def __iter__(self) -> Iterator[Attr]:
        return (self[position] for position in range(len(self)))

    def __len__(self) -> int:
        return self.Size().now()

    __bool__, __index__, __float__ = _at_once(bool), _at_once(operator.index), _at_once(float)
    __eq__, __ne__ = _at_once(operator.eq), _at_once(operator.ne)
    __lt__, __le__ = _at_once(operator.lt), _at_once(operator.le)
    __gt__, __ge__ = _at_once(operator.gt), _at_once(operator.ge)

    def __repr__(self) -> str:
        return self.text


def derive(function: Callable[..., Any], *attributes: Any) -> Attr:
    """An attribute that `function` computes from others at each match. It sees an open size as `None`."""
    return Attr(function, attributes, _call_text(function, attributes))


def _call_text(function: Callable[..., Any], operands: tuple[Any, ...]) -> str:
    return f"{getattr(function, '__name__', 'derive')}({', '.join(map(str, operands))})"


def evaluate(value: Any, binding: Match[Any]) -> Any:
    """`value` with each `Attr` in it worked out, and with tuples for lists."""
    if isinstance(value, Attr):
        return value.evaluate(binding)
    if isinstance(value, list | tuple):
        return tuple(evaluate(item, binding) for item in value)
    return value


def attrs_in(value: Any) -> Iterator[Attr]:
    """Each `Attr` that `value` is computed from, at any depth."""
    if isinstance(value, Attr):
        yield value
        value = value.parts
    if isinstance(value, list | tuple):
        for item in value:
            yield from attrs_in(item)


def known(value: Any, source: Any) -> Any:
    """`value`, which came from `source`, unless it is or holds an open size."""
    has_gap = value is None or (isinstance(value, tuple) and any(item is None for item in value))
    if has_gap and any(True for _ in attrs_in(source)):
        raise Declined(f"{source} needs a size that is known only at run time")
    return tuple(value) if isinstance(value, list) else value
