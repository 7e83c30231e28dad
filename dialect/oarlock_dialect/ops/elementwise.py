"""Elementwise ops. Each is its NumPy function plus the code for one element."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import Any

import numpy as np

from oarlock_dialect.lanes import Lanes, greater, instruction, lesser, select
from oarlock_dialect.ops.approximation import copysign
from oarlock_dialect.ops.division import divide_and_remainder, fmod
from oarlock_dialect.schema import (
    Errors,
    Invalid,
    Op,
    Unsupported,
    broadcast_shapes,
    errors_if,
    may_not_broadcast,
    register,
    require,
    sized,
    supported,
)
from oarlock_dialect.types import BOOL, FLOAT16, FLOAT32, INT64, PY_INT, UINT64, Array, Number, working_dtype

Operand = Array | Number


class Elementwise(Op):
    """Broadcasts and promotes its operands as `like` does, then applies `lower` to each element."""

    costly = True
    """Whether an element takes more than a few instructions, so that computing it twice matters."""
    on_complex: Callable[..., Lanes] | None = None
    rounds_float16 = True
    """`lower` gets float32 for float16. An op that works on the bits turns this off."""

    def __init__(self, name: str, lower: Callable[..., Lanes], like: np.ufunc | None, spelling: str) -> None:
        self.name, self.lower, self.like, self.spelling = name, lower, like, spelling
        self.operands = tuple(inspect.signature(lower).parameters)

    def emit(self, *operands: Lanes) -> Lanes:
        """One result, from operands that have the dtypes of the op's loop."""
        dtypes = [operand.dtype for operand in operands]
        if FLOAT16 in dtypes and self.rounds_float16:
            widened = [
                Lanes(x.astype(working_dtype(x.dtype)).value, working_dtype(x.dtype), x.width, x.known)
                for x in operands
            ]
            result = self.lower(*widened)
            return result.astype(FLOAT16) if result.dtype == FLOAT32 else result
        is_complex = any(dtype.kind == "c" for dtype in dtypes)
        return (self.on_complex if is_complex and self.on_complex else self.lower)(*operands)

    def loop(self, *operands: Operand) -> tuple[np.dtype, ...]:
        """The dtypes that the operands are converted to, and last the result's."""
        assert self.like is not None
        given = [x.python if isinstance(x, Number) and x.dtype != BOOL else x.dtype for x in operands]
        try:
            dtypes = tuple(map(supported, self.like.resolve_dtypes((*given, None))))
        except TypeError as error:
            raise Invalid(TypeError(str(error))) from None
        if dtypes[0].kind == "c" and self.on_complex is None:
            raise Unsupported(f"`{self.name}` of complex numbers is not supported")
        return dtypes

    def infer(self, *operands: Operand) -> Array:
        require(all(is_value(operand) for operand in operands), "operands must be tensors or numbers")
        return sized(broadcast_shapes(*(operand.shape for operand in operands)), self.loop(*operands)[-1])

    def raises(self, *operands: Operand) -> Errors:
        narrowed = any(map(may_overflow, operands, self.loop(*operands)))
        mismatched = may_not_broadcast(*(operand.shape for operand in operands))
        return errors_if(narrowed, OverflowError) + errors_if(mismatched, ValueError)


class Comparison(Elementwise):
    def loop(self, *operands: Operand) -> tuple[np.dtype, ...]:
        # NumPy compares an integer array with any Python int, however narrow the array is.
        if PY_INT in operands and all(operand.dtype.kind in "biu" for operand in operands):
            return (*(UINT64 if operand.dtype == UINT64 else INT64 for operand in operands), BOOL)
        return super().loop(*operands)


class Where(Elementwise):
    def loop(self, *operands: Operand) -> tuple[np.dtype, ...]:
        dtype = np.result_type(*(x.python() if isinstance(x, Number) else x.dtype for x in operands[1:]))
        return BOOL, dtype, dtype, dtype


def is_value(operand: object) -> bool:
    return isinstance(operand, Number) or (isinstance(operand, Array) and not operand.ref)


def may_overflow(operand: Operand, dtype: np.dtype) -> bool:
    """Whether `operand` is a Python number that `dtype` may be unable to hold."""
    return isinstance(operand, Number) and dtype.kind in "iu" and not np.can_cast(operand.dtype, dtype)


def elementwise(name: str, lower: Callable[..., Lanes], kind: type[Elementwise] = Elementwise) -> Elementwise:
    """Define the op for the NumPy function `name`."""
    function = getattr(np, name)
    return register(kind(name, lower, function if isinstance(function, np.ufunc) else None, f"numpy.{name}"))


def _quick(name: str, lower: Callable[..., Lanes], kind: type[Elementwise] = Elementwise) -> Elementwise:
    op = elementwise(name, lower, kind)
    op.costly = False
    return op


def _compare(test: Callable[[Lanes, Any], Lanes]) -> Callable[[Lanes, Lanes], Lanes]:
    def lower(a: Lanes, b: Lanes) -> Lanes:
        if a.dtype == b.dtype:
            return test(a, b)
        # One is int64 and one uint64. A negative one is the smaller, whatever its bits say.
        signed, other = (a, b) if a.dtype == INT64 else (b, a)
        by_sign = test(signed, 0) if signed is a else test(signed.like(0), signed)
        return select(signed < 0, by_sign, test(a.bitcast(UINT64), b.bitcast(other.dtype)))

    return lower


def _shift(a: Lanes, count: Lanes, left: bool) -> Lanes:
    within = count.bitcast(f"u{count.dtype.itemsize}") < a.bits
    if left:
        return select(within, a << count, 0)
    return select(within, a >> count, a >> a.bits - 1 >> 1)


def _rounding(name: str) -> Callable[[Lanes], Lanes]:
    return lambda x: instruction(name, x) if x.dtype.kind == "f" else x


def _is_nan(x: Lanes) -> Lanes:
    return x.ne(x)


def _is_infinite(x: Lanes) -> Lanes:
    return abs(x).eq(np.inf) if x.dtype.kind == "f" else x.ne(x)


def _reciprocal(x: Lanes) -> Lanes:
    return 1 / x if x.dtype.kind == "f" else (1 / x.astype(np.float64)).astype(x.dtype)


add = _quick("add", lambda a, b: a | b if a.dtype == BOOL else a + b)
subtract = _quick("subtract", lambda a, b: a - b)
multiply = _quick("multiply", lambda a, b: a * b)
divide = elementwise("divide", lambda a, b: a / b)
floor_divide = elementwise("floor_divide", lambda a, b: divide_and_remainder(a, b)[0])
remainder = elementwise("remainder", lambda a, b: divide_and_remainder(a, b)[1])
elementwise("fmod", fmod)
negative = _quick("negative", lambda x: -x)
positive = _quick("positive", lambda x: x)
absolute = _quick("absolute", lambda x: abs(x))
_quick("fabs", lambda x: abs(x))
_quick("sign", lambda x: select(x.eq(0) | _is_nan(x), abs(x), select(x > 0, x.like(1), -x.like(1))))
_quick("copysign", copysign)
_quick("square", lambda x: x * x)
elementwise("reciprocal", _reciprocal)
sqrt = elementwise("sqrt", lambda x: instruction("math.sqrt", x))

# A NaN in either operand wins, except in fmax and fmin, where it loses. `a + a` is that NaN, spelt so
# that LLVM keeps the machine's one-step maximum, and does not merge the two selects.
maximum = _quick("maximum", lambda a, b: select(_is_nan(a), a + a, greater(a, b)))
minimum = _quick("minimum", lambda a, b: select(_is_nan(a), a + a, lesser(a, b)))
_quick("fmax", lambda a, b: select(_is_nan(b), a, greater(a, b)))
_quick("fmin", lambda a, b: select(_is_nan(b), a, lesser(a, b)))

_quick("floor", _rounding("math.floor"))
_quick("ceil", _rounding("math.ceil"))
trunc = _quick("trunc", _rounding("math.trunc"))
_quick("rint", _rounding("math.roundeven"))

isnan = _quick("isnan", _is_nan)
isinf = _quick("isinf", _is_infinite)
isfinite = _quick("isfinite", lambda x: ~(_is_nan(x) | _is_infinite(x)))
_quick("signbit", lambda x: x.bitcast(f"i{x.dtype.itemsize}") < 0)

equal = _quick("equal", _compare(Lanes.eq), Comparison)
not_equal = _quick("not_equal", _compare(Lanes.ne), Comparison)
less = _quick("less", _compare(Lanes.__lt__), Comparison)
less_equal = _quick("less_equal", _compare(Lanes.__le__), Comparison)
greater_than = _quick("greater", _compare(Lanes.__gt__), Comparison)
greater_equal = _quick("greater_equal", _compare(Lanes.__ge__), Comparison)
where = _quick("where", lambda condition, a, b: select(condition, a, b), Where)

logical_and = _quick("logical_and", lambda a, b: a.astype(BOOL) & b.astype(BOOL))
logical_or = _quick("logical_or", lambda a, b: a.astype(BOOL) | b.astype(BOOL))
_quick("logical_xor", lambda a, b: a.astype(BOOL) ^ b.astype(BOOL))
logical_not = _quick("logical_not", lambda x: ~x.astype(BOOL))
bitwise_and = _quick("bitwise_and", lambda a, b: a & b)
bitwise_or = _quick("bitwise_or", lambda a, b: a | b)
bitwise_xor = _quick("bitwise_xor", lambda a, b: a ^ b)
invert = _quick("invert", lambda x: ~x)
left_shift = _quick("left_shift", lambda a, count: _shift(a, count, left=True))
right_shift = _quick("right_shift", lambda a, count: _shift(a, count, left=False))


class Cast(Op):
    """A tensor of `dtype`. A tensor converts as `astype` does; a Python number must fit."""

    name = "cast"
    operands = ("x",)
    attributes = {"dtype": np.dtype}

    def infer(self, x: Operand, dtype: np.dtype) -> Array:
        require(is_value(x), "the operand must be a tensor or a number")
        if isinstance(x, Number) and x.dtype.kind == "c" and dtype.kind not in "cb":
            raise Invalid(TypeError(f"a complex number cannot be converted to {dtype}"))
        return sized(x.shape, supported(dtype))

    def raises(self, x: Operand, dtype: np.dtype) -> Errors:
        return errors_if(may_overflow(x, dtype), OverflowError, *errors_if(x.dtype.kind == "f", ValueError))


cast = register(Cast())
