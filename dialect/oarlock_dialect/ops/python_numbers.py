"""Arithmetic on Python's own `bool`, `int` and `float`, which raises where NumPy wraps or warns."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from mlir import ir
from mlir.dialects import llvm

from oarlock_dialect.lanes import Lanes, instruction, machine_type
from oarlock_dialect.ops import elementwise as ew
from oarlock_dialect.ops.math_functions.powers import power
from oarlock_dialect.schema import Errors, Invalid, Op, errors_if, register, require
from oarlock_dialect.types import (
    BOOL,
    FLOAT64,
    INT64,
    PY_BOOL,
    PY_COMPLEX,
    PY_FLOAT,
    PY_INT,
    PYTHON_NUMBERS,
    UINT64,
    Array,
    Number,
)

TOO_LARGE = "a Python int in compiled code has 64 bits, and this one needs more"

SUPERSEDED = "oar.superseded"
"""While tracing, marks an op on ints that need not be checked for overflow if its result is not used."""


@dataclass(frozen=True)
class Failure:
    """Python raises `error` when the operands, converted to a dtype of this `kind`, pass `test`."""

    kind: str
    test: Callable[..., Lanes]
    error: type[Exception]
    message: str = TOO_LARGE
    takes_result: bool = False
    """Whether `test` gets the result after the operands."""


class PythonArithmetic(Op):
    """Gives what `computed_by` gives, unless one of `failures` holds."""

    def __init__(self, function: Callable[..., Any], computed_by: ew.Elementwise, *failures: Failure) -> None:
        self.name = f"py_{function.__name__.rstrip('_')}"
        self.function, self.computed_by, self._failures = function, computed_by, failures
        self.operands = computed_by.operands

    def infer(self, *operands: Number) -> Number:
        require(all(x in PYTHON_NUMBERS.values() for x in operands), "operands must be Python numbers")
        try:
            sample = self.function(*(operand.python(1) for operand in operands))
        except TypeError as error:
            raise Invalid(error) from None
        return Number(np.dtype(type(sample)))

    def working_dtype(self, *operands: Number) -> np.dtype:
        return np.result_type(self.infer(*operands).dtype, *(operand.dtype for operand in operands))

    def failures(self, *operands: Number) -> list[Failure]:
        return [failure for failure in self._failures if failure.kind == self.working_dtype(*operands).kind]

    def raises(self, *operands: Number) -> Errors:
        return tuple(dict.fromkeys(failure.error for failure in self.failures(*operands)))


class PythonComparison(PythonArithmetic):
    """Exact, even between an int and a float."""

    def raises(self, *operands: Number) -> Errors:
        return errors_if(
            {*operands} == {PY_INT, PY_FLOAT}, OverflowError
        )  # Declared by the format, never raised.


def overflows(intrinsic: str, a: Lanes, b: Lanes) -> Lanes:
    flags = machine_type(BOOL, a.width)
    pair = llvm.StructType.get_literal([machine_type(INT64, a.width), flags])
    outcome = ir.Operation.create(f"llvm.intr.{intrinsic}.with.overflow", [pair], [a.value, b.value])
    return Lanes(llvm.extractvalue(flags, outcome.result, [1]), BOOL, a.width)


def _overflows(intrinsic: str) -> Failure:
    return Failure("i", functools.partial(overflows, intrinsic), OverflowError)


def _by_zero(function: Callable[..., Any]) -> list[Failure]:
    """Division by zero, in this interpreter's words."""
    failures = []
    for kind, zero in (("i", 0), ("f", 0.0), ("c", 0j)):
        try:
            function(zero, zero)
        except ZeroDivisionError as error:
            failures.append(Failure(kind, lambda a, b: ~b.astype(BOOL), ZeroDivisionError, str(error)))
        except TypeError:
            continue
    return failures


def _is_finite(x: Lanes) -> Lanes:
    return abs(x) < math.inf


def _becomes_infinite(kind: str, message: str) -> Failure:
    def test(*values: Lanes) -> Lanes:
        finite = functools.reduce(operator.and_, map(ew.isfinite.emit, values[:-1]))
        return finite & ew.isinf.emit(values[-1])

    return Failure(kind, test, OverflowError, message, takes_result=True)


def _zero_to_negative_power(a: Lanes, b: Lanes) -> Lanes:
    return ~a.astype(BOOL) & ((b.parts[0] < 0) | b.parts[1].ne(0))


def _integer_power_overflows(a: Lanes, b: Lanes) -> Lanes:
    # The estimate is close enough to tell whether the wrapped product is the true one.
    estimate = power.lower(a.astype(FLOAT64), b.astype(FLOAT64))
    return ((a > 1) | (a < -1)) & ~(abs(estimate - power.lower(a, b).astype(FLOAT64)) < 2.0**62)


_IS_LEAST = Failure("i", lambda x: x.eq(-(2**63)), OverflowError)
_NEGATIVE_SHIFT = Failure("i", lambda a, b: b < 0, ValueError, "negative shift count")

PYTHON_OPERATORS = {
    op.function: register(op)
    for op in (
        PythonArithmetic(operator.add, ew.add, _overflows("sadd")),
        PythonArithmetic(operator.sub, ew.subtract, _overflows("ssub")),
        PythonArithmetic(operator.mul, ew.multiply, _overflows("smul")),
        PythonArithmetic(operator.truediv, ew.divide, *_by_zero(operator.truediv)),
        PythonArithmetic(
            operator.floordiv,
            ew.floor_divide,
            *_by_zero(operator.floordiv),
            Failure("i", lambda a, b: a.eq(-(2**63)) & b.eq(-1), OverflowError),
        ),
        PythonArithmetic(operator.mod, ew.remainder, *_by_zero(operator.mod)),
        PythonArithmetic(
            operator.pow,
            power,
            Failure("i", lambda a, b: b < 0, ValueError, "an int to a negative power is not an int"),
            Failure("i", _integer_power_overflows, OverflowError),
            Failure(
                "f",
                lambda a, b: a.eq(0) & (b < 0) & _is_finite(b),
                ZeroDivisionError,
                "0.0 cannot be raised to a negative power",
            ),
            Failure(
                "f",
                lambda a, b: (a < 0) & _is_finite(a) & _is_finite(b) & instruction("math.floor", b).ne(b),
                NotImplementedError,
                "this power is a complex number, which compiled code cannot hold",
            ),
            Failure("c", _zero_to_negative_power, ZeroDivisionError, "0.0 to a negative or complex power"),
            _becomes_infinite("c", "complex exponentiation"),
            _becomes_infinite("f", "(34, 'Numerical result out of range')"),
        ),
        PythonArithmetic(operator.neg, ew.negative, _IS_LEAST),
        PythonArithmetic(operator.pos, ew.positive),
        PythonArithmetic(
            operator.abs,
            ew.absolute,
            _IS_LEAST,
            _becomes_infinite("c", "absolute value too large"),
        ),
        PythonArithmetic(operator.invert, ew.invert),
        PythonArithmetic(operator.and_, ew.bitwise_and),
        PythonArithmetic(operator.or_, ew.bitwise_or),
        PythonArithmetic(operator.xor, ew.bitwise_xor),
        PythonArithmetic(
            operator.lshift,
            ew.left_shift,
            _NEGATIVE_SHIFT,
            Failure(
                "i", lambda a, b: ew.right_shift.lower(ew.left_shift.lower(a, b), b).ne(a), OverflowError
            ),
        ),
        PythonArithmetic(operator.rshift, ew.right_shift, _NEGATIVE_SHIFT),
        PythonComparison(operator.eq, ew.equal),
        PythonComparison(operator.ne, ew.not_equal),
        PythonComparison(operator.lt, ew.less),
        PythonComparison(operator.le, ew.less_equal),
        PythonComparison(operator.gt, ew.greater_than),
        PythonComparison(operator.ge, ew.greater_equal),
    )
}


class Item(Op):
    """The Python number that a tensor of rank 0 holds."""

    name = "item"
    operands = ("x",)

    def infer(self, x: Array) -> Number:
        require(isinstance(x, Array) and not x.ref and x.rank == 0, "the operand must be a tensor of rank 0")
        return {"b": PY_BOOL, "f": PY_FLOAT, "c": PY_COMPLEX}.get(x.dtype.kind, PY_INT)

    def raises(self, x: Array) -> Errors:
        return errors_if(x.dtype == UINT64, OverflowError)


item = register(Item())
